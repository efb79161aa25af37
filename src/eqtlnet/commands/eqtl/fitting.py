"""From a group's cells to its stored null model."""

import numpy as np

from eqtlnet.arrays import Array
from eqtlnet.execute.progress import Advance
from eqtlnet.models.count import CountFit
from eqtlnet.models.fit import LinearFit
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.study.roster import FEWEST_DONORS
from eqtlnet.workflow.scanning.groups import ReadyGroup
from eqtlnet.workflow.scanning.inputs import Genome

# Donor variance over cell variance, and in natural logs, past which a batch effect is likely.
_BATCH_LIMITS = {"variance_ratio": 3, "donor_variance": 2}


def fit_group(
    ready: ReadyGroup, advance: Advance, *, genome: Genome, store: IndividualData
) -> None:
    fitted, genes = ready.fitted, ready.measured[ready.wanted]
    estimate = _linear if ready.study.model == "linear" else _count
    model, fitted.status[genes] = estimate(ready, advance)
    genes = np.flatnonzero(fitted.status == "ok")
    if len(genes) == 0:
        fitted.skip_for_lack_of_genes()
        return
    donor_ids = ready.study.roster.donors[fitted.donors].to_numpy()
    store.save_fit(fitted.number, GroupFit(donor_ids, genes, genome.tss[genes], model))
    fitted.scores_nbytes = model.scores_nbytes
    fitted.set_columns(genes, model.gene_columns)
    for name, limit in _BATCH_LIMITS.items():
        if ready.study.rules.are_cells and name in fitted.columns:
            fitted.columns["batch_suspect"] = fitted.columns[name] > limit


def _linear(ready: ReadyGroup, advance: Advance) -> tuple[LinearFit | CountFit, Array]:
    fitted = ready.fitted
    added = ready.donor_covariates
    moments = ready.moments.select(ready.wanted)
    fitted.record["covariates"] = ready.design.names + [name for _, name, _ in added]
    if added:
        moments = moments.with_donor_covariates(np.column_stack([values for *_, values in added]))
    fitted.columns["n_donors"] = np.full(len(fitted.status), len(fitted.donors))
    fitted.columns["n_donors"][ready.measured[ready.wanted]] = (~np.isnan(moments.means)).sum(
        axis=1
    )
    found = LinearFit.estimate(
        moments, ready.structure.kinship, fewest_donors=FEWEST_DONORS, workers=ready.job.workers
    )
    advance(1)
    return found


def _count(ready: ReadyGroup, advance: Advance) -> tuple[LinearFit | CountFit, Array]:
    blocks, _ = ready.mixed_model(ready.design, ready.study.batches(ready.group), with_depth=True)
    return CountFit.estimate(blocks, ready.wanted, ready.structure.kinship, advance)
