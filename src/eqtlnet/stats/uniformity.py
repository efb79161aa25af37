"""Judges whether null p-values are uniform, allowing for correlation within clusters of them."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices

# All were chosen by judgement, not tuned. A rate of false positives counts as wrong only if it is
# far enough from its level to matter in practice, and too far for chance.
LEVELS = (0.05, 0.001)
_LOWEST_RATIOS = (0.7, 0)  # of the rate to each level
_HIGHEST_RATIOS = (1.3, 2)
_N_STANDARD_ERRORS = 2.5


@dataclass(frozen=True)
class Uniformity:
    """The rates of false positives among null p-values. The fields are keys in ``run.json``.

    Attributes
    ----------
    n_tests
        The number of p-values.
    shares, errors
        For each of `LEVELS`, the proportion of p-values under it, and that proportion's standard
        error.
    """

    n_tests: int
    shares: list[float]
    errors: list[float]

    @classmethod
    def from_pvalues(cls, pvalues: Floats, cluster: Indices) -> "Uniformity":
        """Measure the rates, with cluster-robust errors that are never under the binomial ones."""
        n_tests = len(pvalues)
        cluster_sizes = np.bincount(cluster)
        rates = []
        standard_errors = []
        for level in LEVELS:
            n_positive = np.bincount(cluster, pvalues < level)
            rate = float(n_positive.sum() / n_tests)
            robust_variance = ((n_positive - rate * cluster_sizes) ** 2).sum()
            binomial_variance = level * (1 - level) * n_tests
            rates.append(rate)
            standard_errors.append(
                float(np.sqrt(max(robust_variance, binomial_variance)) / n_tests)
            )
        return cls(n_tests, rates, standard_errors)

    @property
    def verdict(self) -> str:
        """One of ``inflated``, ``conservative``, ``calibrated`` and ``inconclusive``."""
        rates = np.array(self.shares)
        margins = _N_STANDARD_ERRORS * np.array(self.errors)
        levels = np.array(LEVELS)
        upper_limits = np.maximum(np.array(_HIGHEST_RATIOS) * levels, levels + margins)
        lower_limits = np.minimum(np.array(_LOWEST_RATIOS) * levels, levels - margins)
        if (rates > upper_limits).any():
            return "inflated"
        if (rates < lower_limits).any():
            return "conservative"
        return "calibrated" if margins[0] < LEVELS[0] else "inconclusive"
