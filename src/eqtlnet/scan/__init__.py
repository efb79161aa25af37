"""Tests of variants against genes' donor scores. Nothing here knows of cells or of a model."""
