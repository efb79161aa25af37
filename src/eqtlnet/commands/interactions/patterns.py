"""``eqtlnet patterns``: genes whose eQTLs change with the states in the same way."""

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Progress
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.stats.clustering import neighbour_clusters
from eqtlnet.stats.tail import chi2_log_pvalues
from eqtlnet.workflow.reopening.steps import later_step


def find_patterns(
    results: ResultsLike, settings: Settings, *, min_states: int, resolution: float
) -> Results:
    """Write ``patterns.parquet``."""
    seed = settings.seed
    with later_step(results) as step, Progress(settings.quiet).step("Finding patterns"):
        leads = step.scan.lead_effects("patterns")
        if leads["effects"].str.len().max() < 3:
            raise InputError(f"{step.scan.path}: has one state, and a pattern needs several")
        clusters = [
            _cluster(rows, min_states, resolution, seed) for _, rows in leads.groupby("group")
        ]
        table = step.save(Tables.patterns, list(filter(None, clusters)))
        count = len(table.group_by(["group", "pattern"]).aggregate([]))
        options = {"min_states": min_states, "resolution": resolution, "seed": seed}
        return step.finish("patterns", options | {"n_genes": len(table), "n_patterns": count})


def _cluster(
    leads: pd.DataFrame, min_states: int, resolution: float, seed: int
) -> "pa.Table | None":
    effects = np.stack(leads["effects"].tolist())
    variances = np.stack(leads["covariance"].tolist())[:, :: effects.shape[1] + 1]
    log_p = chi2_log_pvalues((effects**2 / variances)[:, 1:], 1)
    kept = (log_p < np.log(0.05 / log_p.size)).sum(axis=1) >= min_states
    kept &= leads["qvalue"].to_numpy() <= REPORTED_FDR
    if not kept.any():
        return None
    # Signs then say whether a state strengthens the eQTL, whichever allele is alt.
    profiles = effects[kept, 1:] * np.copysign(1, effects[kept, :1])
    profiles /= np.abs(profiles).max(axis=1, keepdims=True)
    columns = {name: leads[name][kept].tolist() for name in ("group", "gene_id", "variant_id")}
    columns |= {
        "pattern": neighbour_clusters(profiles, resolution, seed).tolist(),
        "profile": list(profiles),
    }
    return pa.table(columns, Tables.patterns.schema())
