"""The exact test of Hardy-Weinberg equilibrium (Wigginton et al. 2005)."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import kernel


def hardy_weinberg(calls: Array) -> Floats:
    """Return a p-value per row of calls; a negative one is missing."""
    return _exact(np.column_stack([(calls == copies).sum(axis=1) for copies in range(3)]))


@kernel
def _exact(counts: Indices) -> Floats:
    pvalues = np.ones(len(counts))
    for variant in range(len(counts)):
        seen, total = counts[variant, 1], counts[variant].sum()
        rare = seen + 2 * min(counts[variant, 0], counts[variant, 2])
        # Chances relative to the commonest number of heterozygotes, so that none overflows.
        chances, mode = np.zeros(rare + 1), rare * (2 * total - rare) // max(2 * total, 1)
        mode += (rare - mode) % 2
        chances[mode] = 1
        for h in range(mode, 1, -2):
            chances[h - 2] = (
                chances[h] * h * (h - 1) / ((rare - h + 2) * (2 * total - rare - h + 2))
            )
        for h in range(mode, rare - 1, 2):
            chances[h + 2] = chances[h] * (rare - h) * (2 * total - rare - h) / ((h + 2) * (h + 1))
        pvalues[variant] = chances[chances <= chances[seen] * (1 + 1e-9)].sum() / chances.sum()
    return pvalues
