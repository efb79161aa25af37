"""From a group's cells to its stored null model."""

import numpy as np

from eqtlnet.execute.progress import Advance
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel

# Donor variance over cell variance, and in natural logs, past which a batch effect is likely.
_BATCH_LIMITS = {"variance_ratio": 3, "donor_variance": 2}


def fit_group(
    ready: PreparedGroup, advance: Advance, *, genome: GenotypePanel, store: IndividualData
) -> None:
    fitted, genes = ready.outcome, ready.measured_genes[ready.genes_to_fit]
    model, fitted.status[genes] = ready.study.model.fit_type.estimate(ready, advance)
    genes = np.flatnonzero(fitted.status == "ok")
    if len(genes) == 0:
        fitted.skip_for_lack_of_genes()
        return
    donor_ids = ready.study.metadata.donor_ids[fitted.donors].to_numpy()
    store.save_fit(fitted.number, GroupFit(donor_ids, genes, genome.tss[genes], model))
    fitted.scores_nbytes = model.scores_nbytes
    fitted.set_columns(genes, model.gene_columns)
    for name, limit in _BATCH_LIMITS.items():
        if ready.study.filter_rules.is_single_cell and name in fitted.columns:
            fitted.columns["batch_suspect"] = fitted.columns[name] > limit
