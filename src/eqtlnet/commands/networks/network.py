"""``eqtlnet network``: a causal network from a finished scan."""

from collections import Counter
from dataclasses import asdict
from typing import Any, cast

import numpy as np
import pyarrow as pa

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.networks.calibrated_methods import iv_network, two_stage_network
from eqtlnet.commands.networks.options import NetworkOptions
from eqtlnet.commands.networks.published_methods import airqtl_network, signet_network
from eqtlnet.execute.checkpoints import RemoteWorkers
from eqtlnet.input_types import GenotypesLike
from eqtlnet.networks.edges import Edges
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import NetworkCounts, NetworkRecord
from eqtlnet.results.tables import Tables
from eqtlnet.settings import Settings
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import StoredGroup

_BYTES_PER_GENE_AND_DONOR = 80  # an allowance for ten matrices of float64
_N_TOP_REGULATORS = 5
# Strongest first, by whichever statistic the method gives.
_EDGE_ORDER = [
    ("mlog10p", "descending"),
    ("frequency", "descending"),
    ("regulator", "ascending"),
    ("target", "ascending"),
]


def build_network(
    results: ResultsLike,
    options: NetworkOptions,
    genotypes: GenotypesLike | None,
    settings: Settings,
    cluster: RemoteWorkers | None = None,
) -> Results:
    """Find each group's network, and write ``edges.parquet`` and ``hotspots.parquet``."""
    Results.coerce(results).require(FolderKind.MAP, "a network")
    with (
        later_step(results) as step,
        step.resumable(settings, "network", asdict(options), genotypes, cluster) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        edge_tables = []
        hotspot_rows = []
        counts: dict[str, NetworkCounts] = {}
        for group in study.groups():
            edges, hotspots = _group_network(group, options)
            edge_tables.append(_edge_table(group, edges))
            hotspot_rows += hotspots
            counts[group.name] = _network_counts(group, edges, hotspots)
        step.save_rows(Tables.hotspots, hotspot_rows)
        step.save(Tables.edges, edge_tables)
        record: NetworkRecord = {
            "method": options.method,
            "fdr": options.fdr,
            "bootstrap": options.bootstrap,
            "seed": options.seed,
            "groups": counts,
            "seconds": job.progress.seconds,
        }
        return step.finish("network", record)


def _group_network(
    group: StoredGroup, options: NetworkOptions
) -> tuple[Edges, list[dict[str, Any]]]:
    """Return one group's edges, and its rows of ``hotspots``, which only ``iv`` looks for."""
    n_donors = len(group.donor_columns)
    n_bytes = _BYTES_PER_GENE_AND_DONOR * n_donors * len(group.fitted_genes)
    group.study.job.memory.require(n_bytes, "one group's network")
    rng = np.random.default_rng([options.seed, group.number])
    resamples = list(rng.integers(n_donors, size=(options.bootstrap, n_donors)))
    if options.method == "airqtl":
        return airqtl_network(group), []
    if options.method == "signet":
        return signet_network(group, resamples, np.random.default_rng(options.seed)), []
    fdr = cast(float, options.fdr)  # only the published methods have none
    if options.method == "2spls":
        return two_stage_network(group, fdr, resamples), []
    return iv_network(group, fdr)


def _edge_table(group: StoredGroup, edges: Edges) -> "pa.Table":
    """Return a group's part of ``edges``. A column that the method does not give is null."""
    gene_ids = group.fitted_genes["gene_id"].to_numpy(object)
    n_edges = len(edges.target)
    alternatives = edges.alternatives or [(np.empty(0, int), np.empty(0))] * n_edges
    columns: dict[str, Any] = {
        "group": [group.name] * n_edges,
        "regulator": gene_ids[edges.regulator],
        "target": gene_ids[edges.target],
        "alternatives": [",".join(gene_ids[genes]) for genes, _ in alternatives],
        "alternative_probabilities": [probabilities for _, probabilities in alternatives],
        **edges.columns,
    }
    schema = Tables.edges.schema()
    nulls = [None] * n_edges
    arrays = [
        pa.array(columns.get(field.name, nulls), field.type, from_pandas=True) for field in schema
    ]
    return pa.table(arrays, schema=schema).sort_by(_EDGE_ORDER)


def _network_counts(
    group: StoredGroup, edges: Edges, hotspots: list[dict[str, Any]]
) -> NetworkCounts:
    """Return a group's entry in ``run.json``: the method's own counts, then those of any method."""
    gene_names = group.fitted_genes["gene_name"].to_numpy(object)
    counts = {
        **edges.record,
        "n_edges": len(edges.target),
        "n_regulators": len(np.unique(edges.regulator)),
        "top_regulators": Counter(gene_names[edges.regulator]).most_common(_N_TOP_REGULATORS),
        "n_targets": len(np.unique(edges.target)),
        "n_hotspots": len({row["variant"] for row in hotspots}),
    }
    return cast(NetworkCounts, counts)
