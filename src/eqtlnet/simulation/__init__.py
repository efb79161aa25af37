"""Cohorts with known cis effects and a known network."""
