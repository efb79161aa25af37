"""Tests of eqtlnet.commands.finemapping."""
