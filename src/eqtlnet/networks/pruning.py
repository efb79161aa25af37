"""Two-stage least squares of each target on its candidates, with an L0 penalty."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel


@kernel
def fit_targets(
    z: Floats,
    y: Floats,
    places: tuple[Indices, Indices],
    candidates: tuple[Indices, Indices, Indices, Floats],
    rank: int,
) -> tuple[Floats, Floats, Floats]:
    """Return each candidate's effect and error, NaN if it is dropped, and the targets' residuals.

    ``places`` are each instrument's gene, and each gene's own instrument or -1. ``candidates`` are
    the targets, where each one's run starts, and those runs of instruments and prices in χ². All
    candidates lend their instruments, and the weakest goes while it is not worth its price.
    """
    (gene_of, own_of), (targets, starts, rows, prices) = places, candidates
    effects, errors = np.full(len(rows), np.nan), np.full(len(rows), np.nan)
    residuals = np.empty((len(targets), y.shape[1]))
    for t in range(len(targets)):
        first, m = starts[t], starts[t + 1] - starts[t]
        data = np.empty((2 * m + 1, y.shape[1]))
        for a in range(m):
            data[a], data[m + a] = z[rows[first + a]], y[gene_of[rows[first + a]]]
        data[2 * m] = y[targets[t]]
        if own_of[targets[t]] >= 0:  # it acts on the target directly, and through any cycle
            own = z[own_of[targets[t]]]
            for a in range(len(data)):
                data[a] -= (data[a] * own).sum() * own
        products = data @ data.T
        cross, plain = products[:m, m:].copy(), products[m:, m:].copy()
        fitted = cross.T @ np.linalg.solve(products[:m, :m] + 1e-6 * np.eye(m), cross)
        kept, weights = np.arange(m), np.zeros(m + 1)
        weights[m] = 1
        while len(kept):
            inverse = np.linalg.inv(fitted[kept][:, kept] + 1e-10 * np.eye(len(kept)))
            gamma = inverse @ fitted[m][kept]
            weights[kept] = -gamma
            noise = max((weights * (plain @ weights)).sum(), 1e-12) / (
                rank - len(kept) - (own_of[targets[t]] >= 0)
            )
            variances = np.diag(inverse) * noise
            worth = gamma**2 / variances / prices[first + kept]
            weakest = np.argmin(worth)
            if worth[weakest] >= 1:
                effects[first + kept], errors[first + kept] = gamma, np.sqrt(variances)
                break
            weights[kept[weakest]] = 0
            kept = np.delete(kept, weakest)
        residuals[t] = weights @ data[m:]
    return effects, errors, residuals
