"""Genes reduced to donors with a slope per state, and the published tests of interactions."""
