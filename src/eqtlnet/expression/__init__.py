"""Normalisation of expression, from sparse counts per cell to sums per donor.

The normalised matrix would be dense, so it is never built. ``normalise.Normaliser`` passes over the
non-zero values of a ``matrix.CellMatrix``, and returns the few sums that a model needs.
"""
