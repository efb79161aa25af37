"""Tests of eqtlnet.workflow."""
