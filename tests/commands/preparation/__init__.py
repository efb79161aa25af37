"""Tests of eqtlnet.commands.preparation."""
