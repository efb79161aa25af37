"""Genotypes in any format, as numbered variants that can be read in any order."""
