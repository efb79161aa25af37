"""Tests of eqtlnet.commands."""
