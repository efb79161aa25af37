"""Causal gene networks from donor scores and cis instruments."""
