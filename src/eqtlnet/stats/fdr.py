"""False discovery rates."""

import numpy as np

from eqtlnet.arrays import Floats

_FEWEST_FOR_NULL_SHARE = 100


def benjamini_hochberg(pvalues: Floats, n_tests: int | None = None) -> Floats:
    """Return q-values; NaN stays NaN and is not counted.

    With ``n_tests``, the p-values are the smallest of that many. The tests left out could only
    lower a q-value, and only to the largest kept p-value times ``n_tests`` over their rank.
    """
    known = int(np.count_nonzero(~np.isnan(pvalues)))
    order = np.argsort(pvalues)[:known]
    ratios = pvalues[order] * (known if n_tests is None else n_tests)
    ratios /= np.arange(1, known + 1)
    qvalues = np.full(len(pvalues), np.nan)
    qvalues[order] = np.minimum.accumulate(ratios[::-1])[::-1]
    return np.minimum(qvalues, 1, out=qvalues)


def null_share(pvalues: Floats) -> float:
    """Return Storey's smoothed estimate of the share of true nulls, or 1 if there is too little."""
    pvalues = pvalues[~np.isnan(pvalues)]
    if len(pvalues) < _FEWEST_FOR_NULL_SHARE:
        return 1.0
    cuts = np.arange(1, 20) / 20
    shares = (pvalues[:, None] >= cuts).mean(axis=0) / (1 - cuts)
    estimate = float(_smoothing_spline(shares, df=3)[-1])
    return min(estimate, 1.0) if estimate > 0 else 1.0


def _smoothing_spline(values: Floats, df: float) -> Floats:
    """Fit a cubic smoothing spline with ``df`` degrees of freedom to evenly spaced values."""
    inner = len(values) - 2
    second_difference = np.diff(np.eye(len(values)), 2, axis=0)
    overlap = (4 * np.eye(inner) + np.eye(inner, k=1) + np.eye(inner, k=-1)) / 6
    penalty = second_difference.T @ np.linalg.solve(overlap, second_difference)
    roughness, modes = np.linalg.eigh(penalty)
    shrinkage = 1 / (1 + np.geomspace(1e6, 1e-2, 2000)[:, None] * roughness)
    best = np.argmin(np.abs(shrinkage.sum(axis=1) - df))
    return modes @ (shrinkage[best] * (modes.T @ values))
