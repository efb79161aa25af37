"""Total effects of genes on genes, by Mendelian randomisation (``--method iv``)."""
