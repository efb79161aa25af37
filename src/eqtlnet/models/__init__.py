"""Null models: each reduces a gene to one score per donor, and knows nothing of variants."""
