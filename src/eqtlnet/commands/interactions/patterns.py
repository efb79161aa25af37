"""``eqtlnet patterns``: cluster the genes whose eQTLs change with the states in the same way."""

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Progress
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import PatternsRecord
from eqtlnet.results.tables import Tables
from eqtlnet.scan.interactions.lead_effects import count_significant_states, interaction_profiles
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.stats.clustering import neighbour_clusters
from eqtlnet.workflow.reopening.steps import later_step


def find_patterns(
    results: ResultsLike, settings: Settings, *, min_states: int, resolution: float
) -> Results:
    """Cluster each group's interacting genes, and add the table ``patterns`` to the results."""
    with later_step(results) as step, Progress(settings.quiet).step("Finding patterns"):
        leads = step.scan.lead_effects("patterns")
        max_states = leads["effects"].str.len().max() - 1  # the first is the main effect
        if max_states < 2:
            raise InputError(f"{step.scan.path}: has one state, and a pattern needs several")
        group_tables = []
        for _, group_leads in leads.groupby("group"):
            selected_leads = _select_leads(group_leads, min_states)
            if len(selected_leads):
                group_tables.append(_pattern_table(selected_leads, resolution, settings.seed))
        table = step.save(Tables.patterns, group_tables)
        record: PatternsRecord = {
            "min_states": min_states,
            "resolution": resolution,
            "seed": settings.seed,
            "n_genes": len(table),
            "n_patterns": len(table.group_by(["group", "pattern"]).aggregate([])),
        }
        return step.finish("patterns", record)


def _select_leads(leads: pd.DataFrame, min_states: int) -> pd.DataFrame:
    """Keep the genes of one group that interact, and do so with at least ``min_states`` states."""
    effects = np.stack(leads["effects"].tolist())
    n_genes, n_effects = effects.shape
    covariances = np.stack(leads["covariance"].tolist()).reshape(n_genes, n_effects, n_effects)
    variances = covariances.diagonal(axis1=1, axis2=2)
    has_enough_states = count_significant_states(effects, variances) >= min_states
    is_interacting = leads["qvalue"].to_numpy() <= REPORTED_FDR
    return leads[has_enough_states & is_interacting]


def _pattern_table(leads: pd.DataFrame, resolution: float, seed: int) -> "pa.Table":
    """Cluster these genes of one group, and return their rows of ``patterns``."""
    profiles = interaction_profiles(np.stack(leads["effects"].tolist()))
    columns = {
        "group": leads["group"].tolist(),
        "gene_id": leads["gene_id"].tolist(),
        "variant_id": leads["variant_id"].tolist(),
        "pattern": neighbour_clusters(profiles, resolution, seed).tolist(),
        "profile": list(profiles),
    }
    return pa.table(columns, Tables.patterns.schema())
