"""Rank normalisation of donor residuals, which keeps outlying donors from making false hits."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Mask
from eqtlnet.models.covariance import Rows, ScoreCovariance

_MOST_ROUNDS = 10
_SKEW_LIMIT = 0.3
_KURTOSIS_LIMIT = 3.3


def normal_scores(count: int) -> Floats:
    """Return the ascending normal quantiles that replace ``count`` ranks."""
    return special.ndtri((np.arange(count) + 0.5) / count)


def rank_normalise(residuals: Floats, covariance: ScoreCovariance, rows: Rows) -> Floats:
    """Replace white residuals (genes, donors) by normal scores, and remove covariates again.

    A far outlier bends the covariates' fit, which then dictates the other donors' ranks, so that
    removing covariates brings the outlier back. Such genes are ranked again until they look normal.
    """
    result = covariance.project(_ranked(residuals), rows)
    pending = np.flatnonzero(_far_from_normal(result))
    for _ in range(_MOST_ROUNDS - 1):
        if len(pending) == 0:
            break
        their_rows = rows if isinstance(rows, int) else rows[pending]
        result[pending] = covariance.project(_ranked(result[pending]), their_rows)
        pending = pending[_far_from_normal(result[pending])]
    return result


def _ranked(values: Floats) -> Floats:
    # Shared mean ranks would leave a gene with many zeros skewed. So ties are broken, in a fixed
    # order that follows neither the donors' ids nor rounding error.
    n_donors = values.shape[1]
    scatter = np.arange(n_donors) * ((np.sqrt(5) - 1) / 2) % 1
    nudge = 1e-8 * np.abs(values).max(axis=1, keepdims=True) * scatter
    ranked = np.empty_like(values)
    np.put_along_axis(ranked, np.argsort(values + nudge, axis=1), normal_scores(n_donors), axis=1)
    return ranked


def _far_from_normal(values: Floats) -> Mask:
    squares = values * values
    variance = squares.mean(axis=1)
    skewed = np.abs((squares * values).mean(axis=1)) > _SKEW_LIMIT * variance**1.5
    return skewed | ((squares * squares).mean(axis=1) > _KURTOSIS_LIMIT * variance**2)
