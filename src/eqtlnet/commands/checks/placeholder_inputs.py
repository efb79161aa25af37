"""Made-up genotypes and gene positions, for a simulation from expression alone."""

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.input_types import ExpressionLike, TableLike
from eqtlnet.io.expression import open_expression
from eqtlnet.io.genes import read_genes
from eqtlnet.settings import Settings
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.simulated_cohort import numbered_ids
from eqtlnet.study.joining.metadata import donor_id_per_row
from eqtlnet.workflow.scanning.inputs import InputSources

_VARIANTS_PER_GENE, _REACH = 20, 200_000
_GENE_SPACING = 2_500_000


def with_stand_ins(
    expression: ExpressionLike,
    genotypes: TableLike | None,
    genes: TableLike | None,
    *,
    settings: Settings,
    rng: np.random.Generator,
) -> InputSources:
    if genotypes is not None:
        return InputSources(expression, genotypes, genes)
    opened = open_expression(expression, settings.layer, pd.Index([]))
    placed = opened.gene_positions if genes is None else read_genes(genes)
    if placed is None:
        rank, chromosome = np.divmod(np.arange(opened.gene_ids.nunique()), 22)
        columns = {"chrom": 1 + chromosome, "start": (1 + rank) * _GENE_SPACING}
        genes = placed = pd.DataFrame({"gene_id": opened.gene_ids.unique(), **columns})
    placed = placed[placed["gene_id"].isin(opened.gene_ids) & (placed["start"] >= 0)]
    if placed.empty:
        raise InputError(f"{opened.source}: none of its gene ids is in --genes")
    near = placed.iloc[np.arange(len(placed)).repeat(_VARIANTS_PER_GENE)]
    position = near["start"].to_numpy(int) + rng.integers(-_REACH, _REACH, len(near))
    variants = pd.DataFrame({"chrom": near["chrom"].to_numpy(), "pos": position.clip(1)})
    variants = variants.sort_values(["chrom", "pos"], ignore_index=True)
    variants = variants.assign(variant_id=numbered_ids("snp", len(near)), ref="A", alt="G")
    donors = donor_id_per_row(opened, pd.Index([]), settings).unique().drop("", errors="ignore")
    calls = simulate_dosages(len(near), np.zeros(len(donors), int), ld_length=10, fst=0, rng=rng)
    return InputSources(
        expression, pd.concat([variants, pd.DataFrame(calls, columns=donors)], axis=1), genes
    )
