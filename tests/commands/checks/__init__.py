"""Tests of eqtlnet.commands.checks."""
