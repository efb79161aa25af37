"""Reads GWAS summary statistics, as the common programs write them."""
