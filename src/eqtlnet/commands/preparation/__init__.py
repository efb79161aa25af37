"""Bulk data made ready for a scan: ``prepare`` and ``impute``."""
