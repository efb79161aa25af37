"""A group's rows of ``genes.parquet``, from what its scan has tallied."""

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import benjamini_hochberg, storey_pi0
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel


def qvalue_columns(pvalues: Floats) -> dict[str, Array]:
    qvalues = benjamini_hochberg(pvalues)
    return {"qvalue": qvalues, "qvalue_storey": storey_pi0(pvalues) * qvalues}


def lead_labels(lead: Indices, genome: GenotypePanel) -> dict[str, Array]:
    """Return the columns that name each gene's lead variant, whose number is -1 if it has none."""
    variants, place = np.unique(lead[lead >= 0], return_inverse=True)
    labels, columns = genome.genotypes.labels(variants), {}
    for name in ("variant_id", "pos", "ref", "alt"):
        columns[name] = np.full(len(lead), None, object)
        columns[name][lead >= 0] = labels[name].take(place).to_pylist()
    return columns


def gene_table(genes: pd.DataFrame, group: GroupOutcome, schema: "pa.Schema") -> "pa.Table":
    defaults = {"n_donors": len(group.donors), "n_variants": 0, "batch_suspect": False}
    frame = genes.assign(group=group.name, status=group.status, **(defaults | group.columns))
    frame = frame.assign(**{name: None for name in schema.names if name not in frame})
    return pa.Table.from_pandas(frame, schema, nthreads=1).replace_schema_metadata()


def strongest_egenes(genes: pd.DataFrame, group: GroupOutcome) -> list[str]:
    egenes = np.flatnonzero(group.columns["qvalue"] <= REPORTED_FDR)
    if len(egenes) == 0:
        return []
    order = np.argsort(-group.columns["mlog10p"][egenes], kind="stable")
    return genes["gene_name"].iloc[egenes[order[:5]]].tolist()
