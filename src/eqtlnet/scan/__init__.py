"""Tests of variants against donor scores. Nothing here knows of cells or of a model."""
