"""Tests of eqtlnet.networks."""
