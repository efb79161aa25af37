"""Tests of eqtlnet.plot."""
