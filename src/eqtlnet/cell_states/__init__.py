"""Continuous cell states from counts: PCs, canonical variates and pseudotime.

The steps follow Nathan et al. (2022). Most of them need the optional dependencies "states".
"""
