"""Tests of eqtlnet.io.genotypes."""
