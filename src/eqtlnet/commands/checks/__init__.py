"""Checks of whether results can be believed: ``calibrate`` and ``simulate``."""
