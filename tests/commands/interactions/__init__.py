"""Tests of eqtlnet.commands.interactions."""
