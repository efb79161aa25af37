"""Builds a group's rows of ``genes.parquet`` from what its scan has found."""

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.results.tables.shared_columns import VARIANT_KEYS
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import benjamini_hochberg, storey_pi0
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel

_N_TOP_EGENES = 5  # how many a group's record names


def qvalue_columns(pvalues: Floats) -> dict[str, Array]:
    """Return Benjamini and Hochberg's q-values, and Storey's, which are those times pi0."""
    qvalues = benjamini_hochberg(pvalues)
    return {"qvalue": qvalues, "qvalue_storey": storey_pi0(pvalues) * qvalues}


def lead_labels(lead_variants: Indices, panel: GenotypePanel) -> dict[str, Array]:
    """Return the columns that name each gene's lead variant, whose number is -1 if it has none."""
    has_lead = lead_variants >= 0
    distinct_variants, label_rows = np.unique(lead_variants[has_lead], return_inverse=True)
    labels = panel.genotypes.labels(distinct_variants)
    columns = {}
    for name in VARIANT_KEYS:
        column = np.full(len(lead_variants), None, object)
        column[has_lead] = labels[name].take(label_rows).to_pylist()
        columns[name] = column
    return columns


def gene_table(genes: pd.DataFrame, group: GroupOutcome, schema: "pa.Schema") -> "pa.Table":
    """Return a group's row for every input gene. A column that the group lacks is null."""
    columns = {
        "n_donors": len(group.donors),
        "n_variants": 0,
        "batch_suspect": False,
        **group.gene_columns,
    }
    frame = genes.assign(group=group.name, status=group.gene_status, **columns)
    null_columns = {name: None for name in schema.names if name not in frame}
    table = pa.Table.from_pandas(frame.assign(**null_columns), schema, nthreads=1)
    return table.replace_schema_metadata()


def strongest_egenes(genes: pd.DataFrame, group: GroupOutcome) -> list[str]:
    """Return the names of the group's few most significant eGenes, strongest first."""
    egenes = np.flatnonzero(group.gene_columns["qvalue"] <= REPORTED_FDR)
    if len(egenes) == 0:
        return []
    order = np.argsort(-group.gene_columns["mlog10p"][egenes], kind="stable")
    return genes["gene_name"].iloc[egenes[order[:_N_TOP_EGENES]]].tolist()
