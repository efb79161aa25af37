"""Tests of eqtlnet.commands.compare."""
