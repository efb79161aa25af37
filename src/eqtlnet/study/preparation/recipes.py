"""Filters and normalises GTEx's and TCGA's bulk expression, as SIGNET (Jiang 2023) does.

Every table of expression is (genes, samples). docs/preparing.md describes the two recipes.
"""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.vst import VarianceStabiliser
from eqtlnet.io.chromosomes import match_chromosomes

# The thresholds are those of SIGNET's released program.
_GTEX_MIN_TPM = 0.1
_GTEX_MIN_READS = 6
_GTEX_MIN_SAMPLE_FRACTION = 0.2  # must reach each of the two minima
_GTEX_MAX_GENE_LENGTH = 2_300_000
_TCGA_MIN_LIBRARY_SIZE = 2_500_000
_TCGA_SAMPLES_PER_READ = 5  # a gene needs more than one read for every so many samples


class FilteredTable(NamedTuple):
    """A table, and the number of genes or samples removed from it, by reason."""

    values: pd.DataFrame
    n_removed: dict[str, int]


def donor_id_of_sample(sample_id: str) -> str:
    """Cut a GTEx sample id or a TCGA barcode down to its donor. Other ids stay as they are."""
    match = re.match(r"(GTEX-\w+|TCGA-\w\w-\w{4})(?=-|$)", sample_id)
    return match[1] if match else sample_id


def one_sample_per_donor(samples: pd.Index, source: str, *, is_tumour_study: bool) -> pd.Index:
    """Return one sample per donor: each patient's first tumour, or else the only sample."""
    if is_tumour_study:
        # The field after the patient is the sample type, which is 01 to 09 for tumours.
        is_not_tumour = samples.str.match(r"TCGA-\w\w-\w{4}-[1-9]")
        tumour_samples = samples[~is_not_tumour].sort_values()
        return tumour_samples[~tumour_samples.map(donor_id_of_sample).duplicated()]
    repeated = samples[samples.map(donor_id_of_sample).duplicated(keep=False)].sort_values()
    if len(repeated):
        raise InputError(
            f"{source}: has several samples of a donor ({quote_examples(repeated, 2)}); give one "
            "tissue"
        )
    return samples


def gtex_recipe(counts: pd.DataFrame, tpm: pd.DataFrame, workers: Workers) -> FilteredTable:
    """Return log2(1 + counts per million) of the expressed genes.

    Library sizes and TMM factors come from all genes, before the filter.
    """
    library_sizes = counts.sum().to_numpy()
    factors = tmm_factors(counts.to_numpy().T, library_sizes, workers)
    has_enough_tpm = (tpm >= _GTEX_MIN_TPM).mean(axis=1) >= _GTEX_MIN_SAMPLE_FRACTION
    has_enough_reads = (counts >= _GTEX_MIN_READS).mean(axis=1) >= _GTEX_MIN_SAMPLE_FRACTION
    is_expressed = has_enough_tpm & has_enough_reads
    log_cpm = np.log2(1 + 1e6 * counts[is_expressed] / (library_sizes * factors))
    return FilteredTable(log_cpm, {"weakly_expressed": int((~is_expressed).sum())})


def tcga_counts(log_counts: pd.DataFrame) -> FilteredTable:
    """Undo Xena's log2(count + 1), and drop HTSeq's summary rows and the shallow samples."""
    is_summary_row = log_counts.index.str.startswith("__")
    counts = (2 ** log_counts[~is_summary_row] - 1).round()
    is_deep = counts.sum() >= _TCGA_MIN_LIBRARY_SIZE
    return FilteredTable(counts.loc[:, is_deep], {"few_reads": int((~is_deep).sum())})


def tcga_recipe(counts: pd.DataFrame) -> FilteredTable:
    """Return DESeq2's variance-stabilising transform of the genes that are expressed and vary."""
    median_absolute_deviation = counts.sub(counts.median(axis=1), axis=0).abs().median(axis=1)
    has_enough_reads = counts.sum(axis=1) > counts.shape[1] / _TCGA_SAMPLES_PER_READ
    expressed = counts[has_enough_reads & (median_absolute_deviation > 0)]
    by_sample = expressed.to_numpy().T
    stabilised = VarianceStabiliser.fit(by_sample).transform(by_sample)
    values = pd.DataFrame(stabilised.T, expressed.index, expressed.columns)
    return FilteredTable(values, {"weakly_expressed": len(counts) - len(expressed)})


def filter_annotated_genes(
    genes: pd.DataFrame,
    n_removed_earlier: dict[str, int],
    *,
    limit_length: bool,
    chromosomes: list[str] | None,
) -> FilteredTable:
    """Keep the protein-coding genes that have a position, on any or the given ``chromosomes``.

    ``genes`` is a table from `annotate_genes`. ``limit_length`` also drops very long genes, as
    GTEx's recipe does. Each gene is counted under the first filter that it fails, and the counts
    returned include the earlier ones.
    """
    failures = {"no_position": genes["status"] != "ok"}
    if "gene_type" in genes:
        failures["not_protein_coding"] = genes["gene_type"] != "protein_coding"
    if limit_length:
        is_too_long = genes["end"] - genes["start"] >= _GTEX_MAX_GENE_LENGTH
        failures["too_long"] = is_too_long.fillna(False).astype(bool)
    if chromosomes:
        gene_chromosomes = genes["chrom"].fillna("").tolist()
        chromosome_names = [str(name) for name in chromosomes]
        failures["other_chromosome"] = match_chromosomes(gene_chromosomes, chromosome_names) < 0

    n_removed = dict(n_removed_earlier)
    is_kept = np.ones(len(genes), bool)
    for reason, is_failing in failures.items():
        n_removed[reason] = int((is_kept & is_failing).sum())
        is_kept = is_kept & ~is_failing
    if not is_kept.any():
        main_reason = max(n_removed, key=lambda reason: n_removed[reason])
        raise InputError(f"no gene is left; most were removed as {main_reason}")
    return FilteredTable(genes[is_kept], n_removed)
