"""The two methods that control their error rate."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.commands.networks.instruments import instruments_of
from eqtlnet.networks.direct_effects.network import find_direct_effects
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.total_effects.colocalisation import Colocaliser
from eqtlnet.networks.total_effects.hotspots import unexplained_hotspots
from eqtlnet.networks.total_effects.network import find_total_effects
from eqtlnet.networks.total_effects.trans_scan import TransScanner
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.backends.choice import choose_backend
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.workflow.reopening.stored_study import StoredGroup

_HOTSPOT_VARIANTS = 4000


def iv_network(group: StoredGroup, fdr: float) -> tuple[Edges, list[dict[str, Any]]]:
    """Return the edges, and the rows of hotspots."""
    instruments, job = instruments_of(group), group.study.job
    study = group.study
    colocaliser = Colocaliser(
        instruments,
        study.variant_index,
        study.genotypes.dosages,
        group.donor_columns,
        study.variant_filter,
        job.workers,
    )
    with job.progress.step("Testing regulators"):
        tests = TransScanner(
            instruments.genes, choose_backend("cpu", len(group.donor_columns)), job.workers
        )
        edges, better = find_total_effects(instruments, tests, colocaliser, fdr)
    with job.progress.step("Finding hotspots"):
        hotspots = _hotspots(group, tests, (edges, instruments), better, fdr)
    return _with_instruments(edges, instruments, group), hotspots


def two_stage_network(group: StoredGroup, fdr: float, resamples: list[Indices]) -> Edges:
    instruments, job = instruments_of(group), group.study.job
    with job.progress.step("Fitting targets", max(len(resamples), 1)) as advance:
        edges = find_direct_effects(instruments, fdr, resamples, job.workers, advance)
    return _with_instruments(edges, instruments, group)


def _with_instruments(edges: Edges, instruments: Instruments, group: StoredGroup) -> Edges:
    row = pd.Index(instruments.regulator).get_indexer(edges.regulator)
    columns = {
        "variant_id": group.fitted_genes["variant_id"].to_numpy(object)[edges.regulator],
        "instrument_f": (instruments.beta / instruments.se)[row] ** 2,
        "n_instruments": np.array([len(instruments.signal_dosages.get(k, [0])) for k in row], int),
    }
    record = {
        "n_instruments": len(instruments.regulator),
        "n_with_several": len(instruments.signal_dosages),
    }
    return replace(edges, columns=edges.columns | columns, record=edges.record | record)


def _hotspots(
    group: StoredGroup,
    tests: TransScanner,
    network: tuple[Edges, Instruments],
    better: Indices,
    fdr: float,
) -> list[dict[str, Any]]:
    """Test an even spread of variants, and the scan's best, as if all had been tested."""
    study, order = group.study, group.study.variant_index.order
    rows = [("group", "=", group.name), ("qvalue", "<=", fdr)]
    known = study.results.read(Tables.trans, columns=["variant_id"], filters=rows)
    ids = (
        known["variant_id"]
        .value_counts()
        .sort_index()
        .nlargest(_HOTSPOT_VARIANTS)
        .index.to_numpy(object)
    )
    spread = order[:: -(-len(order) // _HOTSPOT_VARIANTS)]
    variants = np.unique(np.concatenate([spread, better, study.genotypes.find_by_id(ids)[0]]))
    variants = variants[np.argsort(study.variant_index.loci[variants], kind="stable")]
    dosages = study.genotypes.dosages(np.sort(variants))[np.argsort(np.argsort(variants))].take(
        group.donor_columns, axis=1
    )
    loci, n_tests = study.variant_index.loci[variants], len(order) * len(group.fitted_genes)
    pairs = tests.pairs_below(min(fdr, 1e-4), dosages, loci, study.variant_filter)
    pairs.columns["qvalue"] = benjamini_hochberg(pairs.columns["pvalue"], n_tests)
    pairs = unexplained_hotspots(
        pairs.take(pairs.columns["qvalue"] <= fdr), (dosages, loci), *network
    )
    columns = pairs.columns | {
        "group": group.name,
        "variant": variants[pairs.variant],
        "target": group.fitted_genes["gene_id"].to_numpy(object)[pairs.gene],
        "n_targets": np.bincount(pairs.variant)[pairs.variant],
    }
    return study.with_variant_labels(pd.DataFrame(columns).to_dict("records"))
