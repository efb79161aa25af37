"""Causal variants and their uses: ``finemap``, ``signals``, ``coloc`` and ``enrich``."""
