"""Tests of eqtlnet.results."""
