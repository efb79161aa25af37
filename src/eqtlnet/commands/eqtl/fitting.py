"""Fits a group's null model, which has no genotype term, and stores it for the scan."""

import numpy as np

from eqtlnet.execute.progress import Advance
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.workflow.scanning.groups import GroupOutcome, PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel

# Variance between donors past these limits is more often a batch effect than biology.
_BATCH_SUSPECT_LIMITS = {
    # Donor variance over cell variance. The airqtl paper drops the genes that exceed this.
    "variance_ratio": 3,
    # In natural logs, for count models. Chosen by judgement, not tuned.
    "donor_variance": 2,
}


def fit_group(
    group: PreparedGroup, advance: Advance, *, panel: GenotypePanel, store: IndividualData
) -> None:
    """Fit every gene, save the model in ``store``, and note the estimates in the outcome."""
    outcome = group.outcome
    attempted_genes = group.measured_genes[group.genes_to_fit]
    model, statuses = group.study.model.fit_type.estimate(group, advance)
    outcome.gene_status[attempted_genes] = statuses
    fitted_genes = np.flatnonzero(outcome.gene_status == "ok")
    if len(fitted_genes) == 0:
        outcome.skip_for_lack_of_genes()
        return

    donor_ids = group.study.metadata.donor_ids[outcome.donors].to_numpy()
    fit = GroupFit(donor_ids, fitted_genes, panel.tss[fitted_genes], model)
    store.save_fit(outcome.number, fit)
    outcome.scores_nbytes = model.scores_nbytes
    outcome.set_columns(fitted_genes, model.gene_columns)
    if group.study.filter_rules.is_single_cell:
        _flag_batch_suspects(outcome)


def _flag_batch_suspects(outcome: GroupOutcome) -> None:
    """Mark the genes that vary too much between donors, by the measure that the model reports."""
    for column, limit in _BATCH_SUSPECT_LIMITS.items():
        if column in outcome.gene_columns:
            outcome.gene_columns["batch_suspect"] = outcome.gene_columns[column] > limit
