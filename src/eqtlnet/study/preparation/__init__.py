"""Cleans bulk data by SIGNET's recipes, and cuts genotypes into regions for imputation."""
