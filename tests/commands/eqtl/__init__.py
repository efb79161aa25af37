"""Tests of eqtlnet.commands.eqtl."""
