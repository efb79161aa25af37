"""Estimates how much a scan will write, and refuses to start it if the disk is too full."""

import shutil
from pathlib import Path
from typing import NamedTuple

from eqtlnet.arrays import evenly_spaced_indices
from eqtlnet.execute.files import size_of
from eqtlnet.results.record import ExpectedOutput
from eqtlnet.results.summary import format_bytes
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.settings import InteractionSettings, Settings
from eqtlnet.study.design import max_design_width
from eqtlnet.study.study import Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

_N_SAMPLED_VARIANTS = 2000  # more would be slower and more exact; chosen by judgement
# The sizes of rows on disk, as measured. A trans row is larger than a cis row because it names its
# variant anew, whereas the cis rows of a variant share that.
_BYTES_PER_CIS_ROW = 54
_BYTES_PER_TRANS_ROW = 85
_BYTES_PER_INTERACTION_ROW = 75
_BYTES_PER_GENE_ROW = 130
_DOMINANCE_BYTES_PER_ROW = 24  # the columns that --dominance adds
# `interact` stores each cell's states as float64, and its id, whose length is a guess.
_BYTES_PER_STATE = 8
_BYTES_PER_CELL_ID = 20


class _OutputEstimate(NamedTuple):
    """The expected numbers of pairs that a scan writes, and the sizes of what it stores."""

    n_cis_pairs: float
    n_trans_pairs: float
    pair_bytes: float  # the tables of pairs
    individual_bytes: float  # the individual-level data


def require_disk_space(
    inputs: OpenedInputs, study: Study, panel: GenotypePanel, out: Path, job: Job
) -> ExpectedOutput:
    """Return the size of output to expect, and raise OSError if the disk of ``out`` lacks space.

    A dry run is never refused, since it reports the shortage.
    """
    settings = job.settings
    estimate = _estimate_map_output(inputs, study, panel, settings)
    if isinstance(settings, InteractionSettings):
        estimate = _estimate_interact_output(inputs, study, estimate, settings)
    gene_table_bytes = _BYTES_PER_GENE_ROW * len(inputs.genes) * len(study.groups)
    final_bytes = estimate.pair_bytes + (estimate.individual_bytes + gene_table_bytes)

    # Trans pairs and scores are also held in checkpoints until the run ends.
    trans_bytes = estimate.n_trans_pairs * _BYTES_PER_TRANS_ROW
    peak_bytes = final_bytes + trans_bytes + estimate.individual_bytes
    needed_bytes = peak_bytes - size_of(out)  # a stopped run may have written some
    free_bytes = shutil.disk_usage(out).free
    if needed_bytes > free_bytes and not settings.dry_run:
        raise OSError(
            f"the results would take about {format_bytes(needed_bytes)}, and their disk has "
            f"{format_bytes(free_bytes)} free; choose another --out, or a smaller --window or "
            "--trans-p"
        )
    return {
        "cis_pairs": int(estimate.n_cis_pairs),
        "trans_pairs": int(estimate.n_trans_pairs),
        "bytes": int(final_bytes),
    }


def _estimate_map_output(
    inputs: OpenedInputs, study: Study, panel: GenotypePanel, settings: Settings
) -> _OutputEstimate:
    """Count each group's pairs in an even sample of the variants, and scale up to all of them."""
    n_variants = panel.genotypes.n_variants
    sample = evenly_spaced_indices(n_variants, _N_SAMPLED_VARIANTS)
    dosages = panel.genotypes.dosages(sample)
    loci = panel.loci(sample)
    variant_filter = VariantFilter(settings.maf, settings.max_missing)
    has_position = (inputs.genes["status"] == "ok").to_numpy()

    n_cis_pairs = 0.0
    n_trans_tests = 0.0
    score_bytes = 0.0
    for group in study.groups:
        is_gene_tested = (group.quality.gene_status == "ok") & has_position
        n_genes = is_gene_tested.sum()
        donors = study.donor_indices(group)
        statuses = variant_filter.apply(dosages, panel.donor_columns[donors]).statuses
        tested_loci = loci[statuses == TESTED]
        windows = panel.windows(settings.window).take(is_gene_tested)
        n_sampled_cis = windows.count_cis_genes(tested_loci).sum()
        n_sampled_trans = len(tested_loci) * n_genes - n_sampled_cis
        n_cis_pairs += n_sampled_cis * n_variants / len(sample)
        n_trans_tests += n_sampled_trans * n_variants / len(sample)
        score_bytes += n_genes * len(donors) * study.model.bytes_per_gene_and_donor

    # Nearly all trans tests are null, so the fraction that is kept is the p-value threshold.
    n_trans_pairs = 0.0 if settings.cis_only else n_trans_tests * settings.trans_p
    pair_bytes = n_cis_pairs * _BYTES_PER_CIS_ROW + n_trans_pairs * _BYTES_PER_TRANS_ROW
    if settings.dominance:
        pair_bytes += (n_cis_pairs + n_trans_pairs) * _DOMINANCE_BYTES_PER_ROW
    return _OutputEstimate(n_cis_pairs, n_trans_pairs, pair_bytes, score_bytes)


def _estimate_interact_output(
    inputs: OpenedInputs, study: Study, map_estimate: _OutputEstimate, settings: InteractionSettings
) -> _OutputEstimate:
    """Adapt the estimate for `map` to `interact`, which writes a row per pair and state."""
    n_cis_pairs = map_estimate.n_cis_pairs
    if inputs.pairs is not None:
        n_cis_pairs = len(inputs.pairs.table)
    elif settings.method == "nathan":  # it tests only each gene's lead
        n_cis_pairs = (inputs.genes["status"] == "ok").sum() * len(study.groups)
    n_trans_pairs = map_estimate.n_trans_pairs if settings.trans else 0.0

    metadata = study.metadata
    rows_per_pair = max_design_width(metadata.cell_covariates[metadata.state_names])
    pair_bytes = (n_cis_pairs + n_trans_pairs) * rows_per_pair * _BYTES_PER_INTERACTION_ROW
    bytes_per_cell = _BYTES_PER_STATE * rows_per_pair + _BYTES_PER_CELL_ID
    state_bytes = len(metadata.group_index) * bytes_per_cell
    return _OutputEstimate(n_cis_pairs, n_trans_pairs, pair_bytes, state_bytes)
