"""Tests of genotype × state interactions, from scores that have a column per effect."""
