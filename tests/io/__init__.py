"""Tests of eqtlnet.io."""
