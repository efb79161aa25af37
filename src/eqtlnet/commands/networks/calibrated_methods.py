"""Runs the two methods that control their error rate, ``iv`` and ``2spls``, on a stored group."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.commands.networks.instruments import find_instruments
from eqtlnet.networks.direct_effects.network import find_direct_effects
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.total_effects.colocalisation import Colocaliser
from eqtlnet.networks.total_effects.hotspots import significant_trans_pairs, unexplained_hotspots
from eqtlnet.networks.total_effects.network import find_total_effects
from eqtlnet.networks.total_effects.trans_scan import TransScanner
from eqtlnet.results.tables import Tables
from eqtlnet.scan.backends.choice import choose_backend
from eqtlnet.workflow.reopening.stored_study import StoredGroup

# Hotspots are sought among at most this many evenly spread variants, and as many of the scan's best
# trans variants. It trades coverage of the genome against time, and was chosen by judgement.
_MAX_HOTSPOT_CANDIDATES = 4000


def iv_network(group: StoredGroup, fdr: float) -> tuple[Edges, list[dict[str, Any]]]:
    """Find total effects by Mendelian randomisation. Return them, and the rows of ``hotspots``."""
    study = group.study
    job = study.job
    instruments = find_instruments(group)
    colocaliser = Colocaliser(
        instruments=instruments,
        variant_index=study.variant_index,
        read_dosages=study.genotypes.dosages_in_any_order,
        donors=group.donor_columns,
        variant_filter=study.variant_filter,
        workers=job.workers,
    )
    with job.progress.step("Testing regulators"):
        backend = choose_backend("cpu", len(group.donor_columns))
        scanner = TransScanner(instruments.genes, backend, job.workers)
        edges, better_variants = find_total_effects(instruments, scanner, colocaliser, fdr)
    with job.progress.step("Finding hotspots"):
        candidates = _hotspot_candidates(group, better_variants, fdr)
        hotspots = _hotspot_rows(group, candidates, scanner, edges, instruments, fdr)
    return _with_instrument_columns(edges, instruments, group), hotspots


def two_stage_network(group: StoredGroup, fdr: float, resamples: list[Indices]) -> Edges:
    """Find direct effects by two-stage least squares, and their frequencies in any resamples."""
    job = group.study.job
    instruments = find_instruments(group)
    with job.progress.step("Fitting targets", max(len(resamples), 1)) as advance:
        edges = find_direct_effects(instruments, fdr, resamples, job.workers, advance)
    return _with_instrument_columns(edges, instruments, group)


def _with_instrument_columns(edges: Edges, instruments: Instruments, group: StoredGroup) -> Edges:
    """Add the columns that describe each edge's instrument, and the counts of instruments."""
    n_signals = np.ones(len(instruments.regulator), int)
    for index, dosages in instruments.signal_dosages.items():
        n_signals[index] = len(dosages)
    edge_instrument = instruments.index_of_gene[edges.regulator]
    columns = {
        "variant_id": group.fitted_genes["variant_id"].to_numpy(object)[edges.regulator],
        "instrument_f": (instruments.beta / instruments.se)[edge_instrument] ** 2,
        "n_instruments": n_signals[edge_instrument],
    }
    record = {
        "n_instruments": len(instruments.regulator),
        "n_with_several": len(instruments.signal_dosages),
    }
    return replace(edges, columns=edges.columns | columns, record=edges.record | record)


def _hotspot_candidates(group: StoredGroup, better_variants: Indices, fdr: float) -> Indices:
    """Return the variants among which hotspots are sought, in genomic order.

    They are an even spread over the genome, those with most trans targets in the scan, and the
    ``better_variants`` that fit some target better than any gene's eQTL does.
    """
    study = group.study
    is_significant = [("group", "=", group.name), ("qvalue", "<=", fdr)]
    trans_pairs = study.results.read(Tables.trans, columns=["variant_id"], filters=is_significant)
    n_targets = trans_pairs["variant_id"].value_counts().sort_index()  # so that ids break ties
    best_ids = n_targets.nlargest(_MAX_HOTSPOT_CANDIDATES).index.to_numpy(object)
    best_in_scan, _ = study.genotypes.find_by_id(best_ids)

    genomic_order = study.variant_index.order
    stride = math.ceil(len(genomic_order) / _MAX_HOTSPOT_CANDIDATES)
    variants = np.unique(np.concatenate([genomic_order[::stride], better_variants, best_in_scan]))
    return variants[np.argsort(study.variant_index.loci[variants], kind="stable")]


def _hotspot_rows(
    group: StoredGroup,
    candidates: Indices,
    scanner: TransScanner,
    edges: Edges,
    instruments: Instruments,
    fdr: float,
) -> list[dict[str, Any]]:
    """Test the candidate variants, and return a row for each target of each hotspot."""
    study = group.study
    dosages = study.genotypes.dosages_in_any_order(candidates).take(group.donor_columns, axis=1)
    loci = study.variant_index.loci[candidates]
    n_tests = len(study.variant_index.order) * len(group.fitted_genes)
    pairs = significant_trans_pairs(
        scanner, dosages, loci, variant_filter=study.variant_filter, n_tests=n_tests, fdr=fdr
    )
    pairs = unexplained_hotspots(pairs, dosages, loci, edges, instruments)
    columns = pairs.columns | {
        "group": group.name,
        "variant": candidates[pairs.variant],
        "target": group.fitted_genes["gene_id"].to_numpy(object)[pairs.gene],
        "n_targets": np.bincount(pairs.variant)[pairs.variant],
    }
    return study.with_variant_labels(pd.DataFrame(columns).to_dict("records"))
