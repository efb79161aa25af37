"""Tests of variants against genes' wide scores."""
