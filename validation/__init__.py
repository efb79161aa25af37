"""Slow statistical checks of eqtlnet's results. docs/validation.md says how to run them."""
