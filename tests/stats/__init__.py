"""Tests of eqtlnet.stats."""
