"""Continuous cell states from counts. Most of this needs the extra "states"."""
