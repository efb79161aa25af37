"""P-values and error rates."""
