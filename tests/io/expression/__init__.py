"""Tests of eqtlnet.io.expression."""
