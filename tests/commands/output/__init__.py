"""Tests of eqtlnet.commands.output."""
