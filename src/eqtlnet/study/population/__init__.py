"""Infers the donors' ancestry, kinship and sex from their genotypes."""
