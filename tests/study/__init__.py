"""Tests of eqtlnet.study."""
