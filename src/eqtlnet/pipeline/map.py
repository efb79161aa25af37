"""``eqtlnet map``: the cis and trans scan."""

from pathlib import Path
from typing import Any

from eqtlnet.io.columns import TableLike
from eqtlnet.io.expression import ExpressionLike
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.pipeline.command import run_command
from eqtlnet.pipeline.inputs import Sources
from eqtlnet.results.results import Results
from eqtlnet.settings import Settings


def map(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None = None,
    genes: TableLike | None = None,
    *,
    out: str | Path | None = None,
    covariates: TableLike | None = None,
    kinship: TableLike = "auto",
    samples: TableLike | None = None,
    **options: Any,
) -> Results:
    """Test every variant against every gene.

    Parameters
    ----------
    expression
        An .h5ad, .h5mu or Zarr store, or its object; a 10x matrix; a phenotype BED; a genes ×
        samples table or data frame; or one of airqtl's folders, which has all other inputs too.
    genotypes
        A PLINK 1 or 2 prefix or file; a VCF, BCF or BGEN; a list of those; a table or data frame
        with ``variant_id``, ``chrom``, ``pos`` and a column per donor.
    genes
        A GTF, GFF3 or BED, or a table or data frame with ``gene_id``, ``chrom``, ``start`` and
        ``end``. A phenotype BED does not need it.
    out
        The results folder. Without it, a temporary one lasts as long as the returned object.
    covariates
        A table or data frame by donor or sample, either way round.
    kinship
        A labelled matrix; "estimate"; "none"; or "auto", which estimates it only if genotype PCs
        cannot remove the donors' structure.
    samples
        A table or data frame of each sample's or cell's donor, and any other cell columns.
    options
        Any field of `eqtlnet.Settings`.
    """
    sources = Sources(expression, genotypes, genes, covariates, kinship, samples=samples)
    return run_command(sources, Settings(**options), out)
