"""False discovery rates: Benjamini and Hochberg's q-values and threshold, and Storey's pi0."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_from_sizes

# Storey and Tibshirani (2003) smooth pi0(λ) with a cubic spline of 3 degrees of freedom. The grid
# of λ, from 0.05 to 0.95, is the default of R's qvalue.
_LAMBDAS = np.arange(1, 20) / 20
_SPLINE_DF = 3
# Chosen by judgement: with fewer p-values, under five null ones are expected above the last λ.
_MIN_PVALUES_FOR_PI0 = 100


def benjamini_hochberg(pvalues: Floats, n_tests: int | None = None) -> Floats:
    """Return the q-values of Benjamini and Hochberg (1995). NaN stays NaN and is not counted.

    With ``n_tests``, the p-values are the smallest of that many. The tests left out could only
    lower a q-value, and only to the largest kept p-value times ``n_tests`` over their rank.
    """
    n_pvalues = int(np.count_nonzero(~np.isnan(pvalues)))
    if n_tests is None:
        n_tests = n_pvalues
    order = np.argsort(pvalues)[:n_pvalues]  # NaN sorts last
    adjusted = pvalues[order] * n_tests
    adjusted /= np.arange(1, n_pvalues + 1)
    qvalues = np.full(len(pvalues), np.nan)
    qvalues[order] = np.minimum.accumulate(adjusted[::-1])[::-1]
    return np.minimum(qvalues, 1, out=qvalues)


def bh_threshold(fdr: float, n_discoveries: int, n_tests: int) -> float:
    """Return the p-value up to which Benjamini and Hochberg's procedure rejects.

    It is fdr · discoveries / tests. With no discovery, it is what a first one would have needed.
    """
    return fdr * max(n_discoveries, 1) / max(n_tests, 1)


@dataclass(frozen=True)
class PooledQvalues:
    """The q-values of one family of tests whose p-values are held in several parts.

    Attributes
    ----------
    qvalues
        Those of all parts, end to end.
    offsets
        (parts + 1,): where each part starts in ``qvalues``, and where the last ends.
    """

    qvalues: Floats
    offsets: Indices

    @classmethod
    def from_parts(cls, pvalue_parts: Sequence[Floats], n_tests: int) -> "PooledQvalues":
        """Pool p-values that are the smallest of ``n_tests``, as a trans scan's are."""
        offsets = offsets_from_sizes(np.array([len(part) for part in pvalue_parts]))
        return cls(benjamini_hochberg(np.concatenate([[], *pvalue_parts]), n_tests), offsets)

    def part(self, index: int) -> Floats:
        """Return a view of one part's q-values."""
        return self.qvalues[self.offsets[index] : self.offsets[index + 1]]

    def n_discoveries(self, fdr: float) -> int:
        return int((self.qvalues <= fdr).sum())


def storey_pi0(pvalues: Floats) -> float:
    """Estimate Storey's pi0, the proportion of tests whose null hypothesis is true.

    pi0(λ), the proportion of p-values from λ up over 1 - λ, is smoothed and read at the largest λ.
    The result is 1 if there are too few p-values, or if the estimate is not positive.
    """
    pvalues = pvalues[~np.isnan(pvalues)]
    if len(pvalues) < _MIN_PVALUES_FOR_PI0:
        return 1.0
    pi0_by_lambda = (pvalues[:, None] >= _LAMBDAS).mean(axis=0) / (1 - _LAMBDAS)
    pi0 = float(_smoothing_spline(pi0_by_lambda, df=_SPLINE_DF)[-1])
    return min(pi0, 1.0) if pi0 > 0 else 1.0


def _smoothing_spline(values: Floats, df: float) -> Floats:
    """Fit a cubic smoothing spline with ``df`` degrees of freedom to evenly spaced values.

    The fit shrinks each eigenvector of the roughness penalty, and its degrees of freedom are the
    sum of the shrinkage factors. The penalty's weight is chosen from a fine grid.
    """
    n_inner = len(values) - 2
    second_difference = np.diff(np.eye(len(values)), 2, axis=0)
    gram = (4 * np.eye(n_inner) + np.eye(n_inner, k=1) + np.eye(n_inner, k=-1)) / 6
    penalty = second_difference.T @ np.linalg.solve(gram, second_difference)
    roughness, eigenvectors = np.linalg.eigh(penalty)
    penalty_weights = np.geomspace(1e6, 1e-2, 2000)
    shrinkage = 1 / (1 + penalty_weights[:, None] * roughness)
    best_index = np.argmin(np.abs(shrinkage.sum(axis=1) - df))
    return eigenvectors @ (shrinkage[best_index] * (eigenvectors.T @ values))


def with_qvalues(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add Benjamini and Hochberg's ``qvalue`` to each row; NaN for a row with no ``pvalue``."""
    pvalues = np.array([row.get("pvalue", np.nan) for row in rows], float)
    qvalues = benjamini_hochberg(pvalues)
    return [{**row, "qvalue": qvalue} for row, qvalue in zip(rows, qvalues, strict=True)]
