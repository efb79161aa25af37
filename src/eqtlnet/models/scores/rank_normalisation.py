"""Rank normalisation of donor residuals, which keeps outlying donors from making false hits."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Mask
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance, weighted_squares
from eqtlnet.stats.linalg.basis import orthonormal

_MOST_ROUNDS = 10
_SKEW_LIMIT = 0.3
_KURTOSIS_LIMIT = 3.3


def normal_scores(count: int) -> Floats:
    """Return the ascending normal quantiles that replace ``count`` ranks."""
    return special.ndtri((np.arange(count) + 0.5) / count)


def rank_normalise(
    residuals: Floats, covariance: ScoreCovariance, rows: Rows, *, n_cells: Array
) -> Floats:
    """Replace white residuals (genes, donors) by normal scores, and remove covariates again.

    A far outlier bends the covariates' fit, which then dictates the other donors' ranks, so that
    removing covariates brings the outlier back. Such genes are ranked again until they look normal.
    """
    result, pending = residuals.copy(), np.arange(len(residuals))
    trend = _trend_axes(n_cells)
    for _ in range(_MOST_ROUNDS):
        before = result[pending]
        ranks = ranked(before)
        # Donors with no read of a rare gene rank by their number of cells. Left in, that trend
        # would make an eQTL of any variant that changes how common the cell type is.
        before /= np.sqrt((before * before).mean(axis=1, keepdims=True)).clip(1e-300)
        ranks -= (ranks - before) @ trend @ trend.T
        result[pending] = covariance.project(
            ranks, rows if isinstance(rows, int) else rows[pending]
        )
        pending = pending[_far_from_normal(result[pending])]
        if len(pending) == 0:
            break
    return result


def ranked_where_informed(residuals: Floats, spreads: Floats) -> Floats:
    """Replace white residuals (..., donors) by normal scores of the same size.

    ``spreads`` are the roots of their weights. A donor with none has no residual, and keeps its 0.
    """
    informed = spreads > 1e-4 * spreads.max(axis=-1, keepdims=True)
    count = informed.sum(axis=-1, keepdims=True).clip(1)
    order = np.argsort(np.where(informed, _untied(residuals), np.inf), axis=-1)
    sizes, which = np.unique(count, return_inverse=True)
    table = np.array([np.pad(normal_scores(n), (0, residuals.shape[-1] - n)) for n in sizes])
    ranked = np.empty(residuals.shape)
    np.put_along_axis(ranked, order, table[which.reshape(count.shape[:-1])], axis=-1)
    residuals = residuals * informed
    size = np.vecdot(residuals, residuals) / np.vecdot(ranked, ranked).clip(1e-300)
    change = ranked * np.sqrt(size)[..., None] - residuals
    # Donors with few reads have skewed residuals, which ranks would shift. Left in, that trend
    # would make an interaction of any variant that changes the number of reads.
    logs, axes = np.log(np.where(informed, spreads, 1)), list[Floats]()
    logs = (logs - logs.sum(axis=-1, keepdims=True) / count) * informed
    for axis in (informed * 1.0, logs, logs**2):
        for earlier in axes:
            axis = axis - earlier * np.vecdot(axis, earlier)[..., None]
        length = np.linalg.norm(axis, axis=-1, keepdims=True)
        axes.append(axis / np.where(length > 1e-6, length, np.inf))
        change -= axes[-1] * np.vecdot(change, axes[-1])[..., None]
    return residuals + change


def robust_scores(ranks: Floats, covariance: ScoreCovariance, rows: Rows) -> Floats:
    """Turn normal scores, projected unless they share a row, into u with r² = (xᵀu)² / xᵀMx.

    If the extreme ranks fall on the donors with most weight, as they do for rare genes, xᵀu varies
    more over random variants than M says. Then u is shrunk until it does not.
    """
    scores = covariance.colour(ranks, rows)
    is_one = isinstance(rows, int)
    norm = covariance.projected_squares(ranks, int(rows)) if is_one else np.vecdot(ranks, ranks)
    norm = norm.clip(1e-24)
    excess = weighted_squares(scores, covariance.dosage_variance) / norm * covariance.rank
    excess = np.log(np.maximum(excess / covariance.mean_variance[rows].clip(1e-300), 1 + 1e-12))
    # Normal residuals show some excess by chance, for which the Beta null already allows. So the
    # log excess is first shrunk, as by James and Stein, given its variance under chance.
    loads = covariance.weights[rows] * covariance.dosage_variance
    chance = 2 / covariance.rank * loads.var(axis=-1) / loads.mean(axis=-1) ** 2
    norm *= np.exp(np.maximum(excess - 2 * chance / excess, 0))
    scores *= 1 / np.sqrt(norm)[:, None]
    return covariance.to_donors(scores)


def _trend_axes(n_cells: Array) -> Floats:
    """Return orthonormal linear and quadratic trends in log cell number; none if it is constant."""
    logs = np.log(n_cells / n_cells[0])
    powers = np.vander(logs - logs.mean(), 3, increasing=True)
    return orthonormal(powers)[:, 1:]


def ranked(values: Floats) -> Floats:
    ranks, order = np.empty_like(values), np.argsort(_untied(values), axis=1)
    np.put_along_axis(ranks, order, normal_scores(values.shape[1]), axis=1)
    return ranks


def _untied(values: Floats) -> Floats:
    # Shared mean ranks would leave a gene with many zeros skewed. So ties are broken, in a fixed
    # order that follows neither the donors' ids nor rounding error.
    scatter = np.arange(values.shape[-1]) * ((np.sqrt(5) - 1) / 2) % 1
    return values + 1e-8 * np.abs(values).max(axis=-1, keepdims=True) * scatter


def _far_from_normal(values: Floats) -> Mask:
    squares = values * values
    variance = squares.mean(axis=1)
    skewed = np.abs((squares * values).mean(axis=1)) > _SKEW_LIMIT * variance**1.5
    return skewed | ((squares * squares).mean(axis=1) > _KURTOSIS_LIMIT * variance**2)
