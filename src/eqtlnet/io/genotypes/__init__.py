"""Readers that turn genotypes in any format into numbered variants with random access.

``formats.open_genotypes`` is the entry point. It reads the header and returns a ``GenotypeFile``,
whose ``load`` method reads the variants and returns ``Genotypes``.
"""
