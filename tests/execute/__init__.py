"""Tests of eqtlnet.execute."""
