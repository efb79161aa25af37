"""Matches genes to their annotation, and other files' variants to the genotypes."""
