"""Batch correction of cell states.

A data set is corrected by Harmony (Korsunsky et al. 2019), and cells that are projected on it by
Symphony's method (Kang et al. 2021).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from eqtlnet.arrays import Floats

# The usual settings of Harmony, not tuned here.
_CLUSTER_BANDWIDTH = 0.1  # σ, of the soft clustering
_DIVERSITY_PENALTY = 2  # θ
_RIDGE = 1  # λ, on the batches' effects
_MAX_ROUNDS = 20


@dataclass(frozen=True)
class ReferenceClusters:
    """The soft clusters of a corrected reference, which are all that Symphony needs of it.

    The fields' names are keys in the files that `states` writes.
    """

    sizes: Floats  # (clusters,): the sums of the cells' memberships
    sums: Floats  # (clusters, states): the sums of their states, weighted by membership

    def correct_batches(self, scores: Floats, batches: pd.DataFrame) -> Floats:
        """Return new cells' ``scores`` (cells, states), less the effects of their batches.

        The effects are fitted in each cluster by a ridge regression, weighted by membership.
        """
        cosines = _unit_rows(scores) @ _unit_rows(self.sums).T
        memberships = special.softmax(2 * cosines / _CLUSTER_BANDWIDTH, axis=1)
        design = _batch_design(batches)
        ridges = np.full(design.shape[1] - 1, _RIDGE, float)
        corrected = scores.copy()
        for membership, size, state_sums in zip(memberships.T, self.sizes, self.sums, strict=True):
            weighted_design = (sparse.diags_array(membership) @ design).tocsr()
            # The reference's cells count towards the intercept, and so hold it in place.
            information = (design.T @ weighted_design).toarray() + np.diag([size, *ridges])
            right_sides = weighted_design.T @ scores
            right_sides[0] += state_sums
            batch_effects = np.linalg.solve(information, right_sides)[1:]
            corrected -= weighted_design[:, 1:] @ batch_effects
        return corrected


def correct_with_harmony(
    scores: Floats, batches: pd.DataFrame, seed: int, threads: int
) -> tuple[Floats, ReferenceClusters]:
    """Remove the effects of each column of ``batches`` from ``scores`` (cells, states).

    Returns the corrected scores, and the clusters with which later cells can be corrected.
    """
    import harmonypy

    harmony = harmonypy.run_harmony(
        scores,
        batches,
        list(batches.columns),
        theta=_DIVERSITY_PENALTY,
        lamb=_RIDGE,
        sigma=_CLUSTER_BANDWIDTH,
        max_iter_harmony=_MAX_ROUNDS,
        verbose=False,
        random_state=seed % 2**31,
        ncores=threads,
    )
    corrected = np.asarray(harmony.Z_corr, float)
    memberships = np.asarray(harmony.R)
    return corrected, ReferenceClusters(
        memberships.sum(axis=0, dtype=float), memberships.T @ corrected
    )


def _batch_design(batches: pd.DataFrame) -> sparse.csr_array:
    """Return an intercept and an indicator per batch. With no columns, all cells are one batch."""
    if batches.columns.empty:
        batches = batches.assign(everyone="")
    indicators = pd.get_dummies(batches, sparse=True, dtype=float)
    return sparse.hstack([np.ones((len(batches), 1)), indicators.sparse.to_coo()], "csr")


def _unit_rows(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
