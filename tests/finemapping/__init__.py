"""Tests of eqtlnet.finemapping."""
