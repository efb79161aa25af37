"""Normalisation: from sparse cells to sums per donor."""
