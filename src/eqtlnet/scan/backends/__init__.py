"""Backends for fast, rounded products of dosages and scores. Only these depend on the hardware."""
