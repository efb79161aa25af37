"""Reads and checks the expression that `prepare` takes. Every table is (genes, samples)."""

import pandas as pd
from scipy import sparse

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.workers import Workers
from eqtlnet.input_types import TableLike
from eqtlnet.io.expression import open_expression
from eqtlnet.io.genotypes.base import GenotypeFile
from eqtlnet.io.tables.columns import require_unique
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.study.preparation.recipes import (
    FilteredTable,
    donor_id_of_sample,
    gtex_recipe,
    one_sample_per_donor,
    tcga_counts,
    tcga_recipe,
)

_MAX_LOG2_COUNT = 40  # no gene has 2⁴⁰ reads, so larger values cannot be logarithms


def read_counts(table: TableLike, recipe: str, genotype_file: GenotypeFile) -> FilteredTable:
    """Return the read counts of one sample per genotyped donor, and count the other samples."""
    source, values = _read_table(table)
    is_tcga = recipe == "tcga"
    n_removed: dict[str, int] = {}
    if is_tcga:
        if values.max(axis=None) > _MAX_LOG2_COUNT:
            raise InputError(
                f"{source}: --recipe tcga takes log2(count + 1), and these are too large"
            )
        values, n_removed = tcga_counts(values)
    elif not (values % 1 == 0).all(axis=None):
        raise InputError(f"{source}: --recipe gtex takes read counts, and these are not whole")

    samples = one_sample_per_donor(values.columns, source, is_tumour_study=is_tcga)
    genotyped_donors = genotype_file.samples.map(donor_id_of_sample)
    genotyped_samples = samples[samples.map(donor_id_of_sample).isin(genotyped_donors)]
    n_removed["not_a_first_tumour"] = values.shape[1] - len(samples)
    n_removed["no_genotypes"] = len(samples) - len(genotyped_samples)
    if len(genotyped_samples) < MIN_DONORS:
        raise InputError(
            f"{source}: only {len(genotyped_samples)} samples pass the filters and are of donors "
            f"in {genotype_file.source} ({quote_examples(genotype_file.samples)}), and a scan "
            f"needs {MIN_DONORS}"
        )
    return FilteredTable(values[genotyped_samples], n_removed)


def normalise_counts(
    counts: pd.DataFrame, tpm: TableLike | None, workers: Workers
) -> FilteredTable:
    """Filter and normalise the genes by GTEx's recipe, which alone has ``tpm``, or by TCGA's."""
    if tpm is None:
        return tcga_recipe(counts)
    return gtex_recipe(counts, _read_matching_tpm(tpm, counts), workers)


def _read_matching_tpm(table: TableLike, counts: pd.DataFrame) -> pd.DataFrame:
    """Read a table of TPM, with the genes and samples of the counts in their order."""
    source, tpm = _read_table(table)
    for count_labels, tpm_labels in zip(counts.axes, tpm.axes, strict=True):
        absent = count_labels.difference(tpm_labels)
        if len(absent):
            raise InputError(f"{source}: lacks {quote_examples(absent)}, which the counts have")
    return tpm.loc[counts.index, counts.columns]


def _read_table(table: TableLike) -> tuple[str, pd.DataFrame]:
    """Read a whole table of non-negative values. Returns its name for messages, and the values."""
    opened = open_expression(table, None, pd.Index([]))
    require_unique(opened.gene_ids, "gene", opened.source)
    # Blocks are (samples, genes), and a format is cut along one axis or the other.
    blocks = list(opened.blocks())
    is_cut_by_gene = any(block.first_gene > 0 for block in blocks)
    stack = sparse.hstack if is_cut_by_gene else sparse.vstack
    values = stack([block.values for block in blocks]).toarray().T.astype(float)
    if not (values >= 0).all():
        raise InputError(f"{opened.source}: has missing or negative values")
    return opened.source, pd.DataFrame(values, opened.gene_ids, opened.cells.index)
