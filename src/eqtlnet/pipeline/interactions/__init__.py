"""The steps of ``eqtlnet interact``."""
