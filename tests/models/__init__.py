"""Tests of eqtlnet.models."""
