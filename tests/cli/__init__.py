"""Tests of eqtlnet.cli."""
