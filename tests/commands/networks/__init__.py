"""Tests of eqtlnet.commands.networks."""
