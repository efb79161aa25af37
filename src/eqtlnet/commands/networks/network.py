"""``eqtlnet network``: a causal network from a finished scan."""

from collections import Counter
from dataclasses import asdict
from typing import Any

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
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import Settings
from eqtlnet.workflow.reopening.steps import later_step
from eqtlnet.workflow.reopening.stored_study import StoredGroup


def build_network(
    results: ResultsLike,
    options: NetworkOptions,
    genotypes: GenotypesLike | None,
    settings: Settings,
    cluster: RemoteWorkers | None = None,
) -> Results:
    """Write ``edges.parquet`` and ``hotspots.parquet``."""
    method, fdr, bootstrap, seed = options.method, options.fdr or 0, options.bootstrap, options.seed
    Results.coerce(results).require(FolderKind.MAP, "a network")
    with (
        later_step(results) as step,
        step.resumable(settings, "network", asdict(options), genotypes, cluster) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        tables, hotspots, counts = [], list[dict[str, Any]](), {}
        for group in study.groups():
            rng, n_donors = np.random.default_rng([seed, group.number]), len(group.donor_columns)
            job.memory.require(80 * n_donors * len(group.fitted_genes), "one group's network")
            resamples = list(rng.integers(n_donors, size=(bootstrap, n_donors)))
            own = list[dict[str, Any]]()
            if method == "iv":
                edges, own = iv_network(group, fdr)
            elif method == "2spls":
                edges = two_stage_network(group, fdr, resamples)
            elif method == "signet":
                edges = signet_network(group, resamples, np.random.default_rng(seed))
            else:
                edges = airqtl_network(group)
            tables.append(_table(group, edges))
            hotspots += own
            counts[group.name] = _counts(group, edges) | {
                "n_hotspots": len({row["variant"] for row in own})
            }
        step.save_rows(Tables.hotspots, hotspots)
        step.save(Tables.edges, tables)
        return step.finish(
            "network", asdict(options) | {"groups": counts, "seconds": job.progress.seconds}
        )


def _table(group: StoredGroup, edges: Edges) -> "pa.Table":
    ids, count = group.fitted_genes["gene_id"].to_numpy(object), len(edges.target)
    columns: dict[str, Any] = {
        "group": [group.name] * count,
        "regulator": ids[edges.regulator],
        "target": ids[edges.target],
    }
    others = edges.alternatives or [(edges.target[:0], np.empty(0))] * count
    columns["alternatives"] = [",".join(ids[genes]) for genes, _ in others]
    columns["alternative_probabilities"] = [chances for _, chances in others]
    columns |= edges.columns
    arrays = [
        pa.array(columns.get(f.name, [None] * count), f.type, from_pandas=True)
        for f in Tables.edges.schema()
    ]
    order = [
        ("mlog10p", "descending"),
        ("frequency", "descending"),
        ("regulator", "ascending"),
        ("target", "ascending"),
    ]
    return pa.table(arrays, schema=Tables.edges.schema()).sort_by(order)


def _counts(group: StoredGroup, edges: Edges) -> dict[str, Any]:
    names = group.fitted_genes["gene_name"].to_numpy(object)
    return edges.record | {
        "n_edges": len(edges.target),
        "n_regulators": len(np.unique(edges.regulator)),
        "top_regulators": Counter(names[edges.regulator]).most_common(5),
        "n_targets": len(np.unique(edges.target)),
    }
