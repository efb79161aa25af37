"""Tests of eqtlnet.expression."""
