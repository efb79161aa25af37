"""Made-up genotypes and gene positions, for a simulation from expression alone."""

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.input_types import ExpressionLike, GenotypesLike, TableLike
from eqtlnet.io.expression import open_expression
from eqtlnet.io.genes import read_genes
from eqtlnet.settings import Settings
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.simulated_cohort import numbered_ids
from eqtlnet.study.joining.metadata import donor_id_per_row
from eqtlnet.workflow.scanning.inputs import InputSources

# These were chosen by judgement, not fitted to data: few variants, so that a scan is quick.
_VARIANTS_PER_GENE = 20
_MAX_VARIANT_DISTANCE = 200_000  # from the gene's start
_LD_LENGTH = 10  # the mean length of a haplotype's runs, in variants
_GENE_SPACING = 2_500_000  # so that default cis windows, of 1 Mb either way, do not overlap
_N_AUTOSOMES = 22


def with_placeholders(
    expression: ExpressionLike,
    genotypes: GenotypesLike | None,
    genes: TableLike | None,
    *,
    settings: Settings,
    rng: np.random.Generator,
) -> InputSources:
    """Return the inputs, with made-up genotypes if there are none.

    The genes' positions are then made up too, unless ``genes`` or the expression has them.
    """
    if genotypes is not None:
        return InputSources(expression, genotypes, genes)

    no_genotyped_ids = pd.Index([])
    opened = open_expression(expression, settings.layer, no_genotyped_ids)
    positions = opened.gene_positions if genes is None else read_genes(genes)
    if positions is None:
        positions = _evenly_spaced_genes(opened.gene_ids)
        genes = positions
    is_usable = positions["gene_id"].isin(opened.gene_ids) & (positions["start"] >= 0)
    positions = positions[is_usable]
    if positions.empty:
        raise InputError(f"{opened.source}: none of its gene ids is in --genes")

    variants = _variants_near(positions, rng)
    donor_of_row = donor_id_per_row(opened, no_genotyped_ids, settings)
    donors = donor_of_row.unique().drop("", errors="ignore")
    ancestry = np.zeros(len(donors), int)
    calls = simulate_dosages(len(variants), ancestry, ld_length=_LD_LENGTH, fst=0, rng=rng)
    genotype_table = pd.concat([variants, pd.DataFrame(calls, columns=donors)], axis=1)
    return InputSources(expression, genotype_table, genes)


def _evenly_spaced_genes(gene_ids: pd.Index) -> pd.DataFrame:
    """Return a table of genes that deals them out to the autosomes in turn."""
    rank, chromosome_index = np.divmod(np.arange(gene_ids.nunique()), _N_AUTOSOMES)
    return pd.DataFrame(
        {
            "gene_id": gene_ids.unique(),
            "chrom": 1 + chromosome_index,
            "start": (1 + rank) * _GENE_SPACING,
        }
    )


def _variants_near(genes: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Return the labels of variants that lie at random around the genes' starts, in map order."""
    gene_of_variant = genes.iloc[np.arange(len(genes)).repeat(_VARIANTS_PER_GENE)]
    n_variants = len(gene_of_variant)
    offsets = rng.integers(-_MAX_VARIANT_DISTANCE, _MAX_VARIANT_DISTANCE, n_variants)
    positions = (gene_of_variant["start"].to_numpy(int) + offsets).clip(1)
    variants = pd.DataFrame({"chrom": gene_of_variant["chrom"].to_numpy(), "pos": positions})
    variants = variants.sort_values(["chrom", "pos"], ignore_index=True)
    return variants.assign(variant_id=numbered_ids("snp", n_variants), ref="A", alt="G")
