"""Tests of eqtlnet.html_report."""
