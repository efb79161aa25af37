"""Batch correction by Harmony (Korsunsky 2019), and of cells projected on it (Kang 2021)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from eqtlnet.arrays import Floats

_SOFTNESS = 0.1


@dataclass(frozen=True)
class Clusters:
    """A corrected reference's soft clusters: their sizes, and their sums of scores."""

    sizes: Floats
    sums: Floats

    def corrected(self, scores: Floats, batches: pd.DataFrame) -> Floats:
        """Remove from new cells what their batches add to the reference, cluster by cluster."""
        cosines = _unit(scores) @ _unit(self.sums).T
        shares = special.softmax(2 * cosines / _SOFTNESS, axis=1)
        levels = pd.get_dummies(
            batches.assign(everyone="") if batches.columns.empty else batches,
            sparse=True,
            dtype=float,
        )
        design = sparse.hstack([np.ones((len(scores), 1)), levels.sparse.to_coo()], "csr")
        result = scores.copy()
        for share, size, total in zip(shares.T, self.sizes, self.sums, strict=True):
            weighted = (sparse.diags_array(share) @ design).tocsr()
            # The reference holds the intercept in place, and a ridge of 1 the batches' terms.
            products = (design.T @ weighted).toarray() + np.diag([size, *np.ones(levels.shape[1])])
            pulls = weighted.T @ scores
            pulls[0] += total
            result -= weighted[:, 1:] @ np.linalg.solve(products, pulls)[1:]
        return result


def harmonised(
    scores: Floats, batches: pd.DataFrame, seed: int, threads: int
) -> tuple[Floats, Clusters]:
    import harmonypy

    found = harmonypy.run_harmony(
        scores,
        batches,
        list(batches.columns),
        theta=2,
        lamb=1,
        sigma=_SOFTNESS,
        max_iter_harmony=20,
        verbose=False,
        random_state=seed % 2**31,
        ncores=threads,
    )
    corrected, shares = np.asarray(found.Z_corr, float), np.asarray(found.R)
    return corrected, Clusters(shares.sum(axis=0, dtype=float), shares.T @ corrected)


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
