"""Slow statistical checks. docs/validation.md says how to run these."""
