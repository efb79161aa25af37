"""Whether null p-values are uniform, where those of one cluster are correlated."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices

LEVELS = (0.05, 0.001)
# How far a share may be from its level, as a ratio, before that matters.
_ALLOWED = ((0.7, 1.3), (0, 2))
_ERRORS = 2.5


@dataclass(frozen=True)
class Uniformity:
    """For each of LEVELS, the share of p-values under it, and that share's standard error."""

    n_tests: int
    shares: list[float]
    errors: list[float]

    @classmethod
    def of(cls, pvalues: Floats, cluster: Indices) -> "Uniformity":
        sizes, shares, errors = np.bincount(cluster), [], []
        for level in LEVELS:
            under = np.bincount(cluster, pvalues < level)
            shares.append(float(under.sum() / len(pvalues)))
            variance = max(
                ((under - shares[-1] * sizes) ** 2).sum(), level * (1 - level) * len(pvalues)
            )
            errors.append(float(np.sqrt(variance) / len(pvalues)))
        return cls(len(pvalues), shares, errors)

    @property
    def verdict(self) -> str:
        shares = np.array(self.shares)
        margin = _ERRORS * np.array(self.errors)
        levels = np.array(LEVELS)
        low, high = np.array(_ALLOWED).T * levels
        if (shares > np.maximum(high, levels + margin)).any():
            return "inflated"
        if (shares < np.minimum(low, levels - margin)).any():
            return "conservative"
        return "calibrated" if margin[0] < LEVELS[0] else "inconclusive"
