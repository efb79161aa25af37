"""``eqtlnet map``: the cis and trans scan."""

from pathlib import Path
from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.pipeline.command import run_command
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.results.results import Results
from eqtlnet.settings import Settings


def map(
    expression: ExpressionLike,
    genotypes: TableLike,
    genes: TableLike | None = None,
    *,
    out: str | Path | None = None,
    covariates: TableLike | None = None,
    kinship: TableLike = "auto",
    **options: Any,
) -> Results:
    """Test every variant against every gene.

    Parameters
    ----------
    expression
        An .h5ad file or AnnData object; a phenotype BED; a genes × samples table or data frame.
    genotypes
        A PLINK 1 or 2 prefix or file; a VCF or BCF; a table or data frame with ``variant_id``,
        ``chrom``, ``pos`` and a column per donor.
    genes
        A GTF, a BED, or a table or data frame with ``gene_id``, ``chrom``, ``start`` and ``end``.
        A phenotype BED does not need it.
    out
        The results folder. Without it, a temporary one lasts as long as the returned object.
    covariates
        A table or data frame by donor or sample, either way round.
    kinship
        A labelled matrix; "estimate"; "none"; or "auto", which estimates it only if genotype PCs
        cannot remove the donors' structure.
    options
        Any field of `eqtlnet.Settings`.
    """
    sources = Sources(expression, genotypes, genes, covariates, kinship)
    return run_command(sources, Settings(**options), out)
