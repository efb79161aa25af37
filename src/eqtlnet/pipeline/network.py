"""``eqtlnet network``: a causal network from a finished scan."""

from collections import Counter
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from eqtlnet.errors import InputError
from eqtlnet.io.genotypes.formats import GenotypesLike
from eqtlnet.networks.edges import Edges
from eqtlnet.options import checked, refuse_unused
from eqtlnet.pipeline.networks.published import airqtl_network, signet_network
from eqtlnet.pipeline.networks.tested import iv_network, two_stage_network
from eqtlnet.pipeline.steps import step_on, table_of
from eqtlnet.pipeline.stored import StoredGroup
from eqtlnet.results import layout
from eqtlnet.results.columns import EDGE_SCHEMA, HOTSPOT_SCHEMA
from eqtlnet.results.results import Results
from eqtlnet.results.summary import REPORTED_FDR
from eqtlnet.settings import NetworkMethod, Settings, require_choice, require_range

_MOST_RESAMPLES = 10_000


@checked
def network(
    results: str | Path | Results,
    *,
    method: NetworkMethod = "iv",
    fdr: float | None = None,
    bootstrap: int = 0,
    genotypes: GenotypesLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    memory: str | None = None,
    scheduler: Any = None,
    quiet: bool = False,
) -> Results:
    """Find which genes regulate which, and write ``edges.parquet``.

    Parameters
    ----------
    results
        A folder that `map` wrote, or the object that it returned.
    method
        "iv" gives total effects and "2spls" direct ones. "airqtl" and "signet" are the published
        procedures, which control no error rate.
    fdr
        For "iv" and "2spls": keep the edges with a q-value up to this. Default: 0.05.
    bootstrap
        For "2spls" and "signet": how many resamples of the donors give each edge's frequency.
    genotypes
        Those of the scan, if they have moved.
    seed, threads, memory, scheduler, quiet
        As in `eqtlnet.Settings`.
    """
    options = network_options(method, fdr, bootstrap, seed)
    fdr = options["fdr"] or 0
    settings = Settings(seed=seed, threads=threads, memory=memory, scheduler=scheduler, quiet=quiet)
    Results.of(results).require("map", "a network")
    with (
        step_on(results) as step,
        step.resumable(settings, "network", options, genotypes) as job,
        step.reopened(genotypes, job) as study,
    ):
        tables, hotspots, counts = [], list[dict[str, Any]](), {}
        for group in study.groups():
            rng, n_donors = np.random.default_rng([seed, group.number]), len(group.columns)
            job.memory.require(80 * n_donors * len(group.fitted), "one group's network")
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
        step.save(layout.HOTSPOTS, HOTSPOT_SCHEMA, [table_of(hotspots, HOTSPOT_SCHEMA)])
        step.save(layout.EDGES, EDGE_SCHEMA, tables)
        return step.finish("network", options | {"groups": counts, "seconds": job.progress.seconds})


def network_options(method: str, fdr: float | None, bootstrap: int, seed: int) -> dict[str, Any]:
    """Check the options, and return them as they are recorded."""
    require_choice("method", method, get_args(NetworkMethod))
    if method not in ("iv", "2spls"):
        refuse_unused(
            f"cannot apply, as --method {method} controls no error rate", fdr=fdr is not None
        )
    elif fdr is None:
        fdr = REPORTED_FDR
    else:
        require_range("fdr", fdr, 1e-300, 1)
    require_range("bootstrap", bootstrap, 0, _MOST_RESAMPLES)
    if bootstrap and method not in ("2spls", "signet"):
        raise InputError("--bootstrap is for --method 2spls or signet")
    return {"method": method, "fdr": fdr, "bootstrap": bootstrap, "seed": seed}


def _table(group: StoredGroup, edges: Edges) -> "pa.Table":
    ids, count = group.fitted["gene_id"].to_numpy(object), len(edges.target)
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
        pa.array(columns.get(f.name, [None] * count), f.type, from_pandas=True) for f in EDGE_SCHEMA
    ]
    order = [
        ("mlog10p", "descending"),
        ("frequency", "descending"),
        ("regulator", "ascending"),
        ("target", "ascending"),
    ]
    return pa.table(arrays, schema=EDGE_SCHEMA).sort_by(order)


def _counts(group: StoredGroup, edges: Edges) -> dict[str, Any]:
    names = group.fitted["gene_name"].to_numpy(object)
    return edges.record | {
        "n_edges": len(edges.target),
        "n_regulators": len(np.unique(edges.regulator)),
        "top_regulators": Counter(names[edges.regulator]).most_common(5),
        "n_targets": len(np.unique(edges.target)),
    }
