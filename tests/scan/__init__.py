"""Tests of eqtlnet.scan."""
