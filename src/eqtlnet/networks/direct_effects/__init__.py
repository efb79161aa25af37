"""Direct effects of genes on genes, by penalised two-stage least squares (``--method 2spls``)."""
