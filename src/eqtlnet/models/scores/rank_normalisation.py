"""The rank-based inverse normal transform of donors' residuals.

One outlying donor can give a rare variant a tiny p-value. So p-values come from normal scores: the
quantiles of a normal distribution, given to the donors in the order of their residuals.
"""

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Mask
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance
from eqtlnet.models.scores.kernels import weighted_squares
from eqtlnet.stats.linalg.basis import orthonormal

# A gene is ranked again while it is further than this from a normal distribution, whose skewness
# is 0 and kurtosis 3. Tighter limits would take more rounds. Chosen by judgement, not tuned.
_MAX_SKEWNESS = 0.3
_MAX_KURTOSIS = 3.3
_MAX_ROUNDS = 10

# Ties are broken by adding up to this fraction of the largest value, far above rounding error.
_TIE_BREAKING_SCALE = 1e-8
_GOLDEN_RATIO_CONJUGATE = (np.sqrt(5) - 1) / 2  # its multiples, modulo 1, spread evenly

# These two tell true values from rounding error, and were chosen by judgement.
_MIN_RELATIVE_ROOT_WEIGHT = 1e-4  # of the largest; a donor with less is uninformative
_MIN_TREND_LENGTH = 1e-6  # a shorter trend is collinear with those before it

# The factor on the chance variance in the shrinkage of `_variance_inflation`. A log excess within
# √2 standard deviations of 0 is then ignored. Chosen by judgement, not tuned.
_SHRINKAGE_STRENGTH = 2

_TINY = 1e-300  # keeps a divisor above 0


def normal_scores(count: int) -> Floats:
    """Return the ascending normal quantiles that replace ``count`` ranks: Φ⁻¹((rank - ½) / n)."""
    return special.ndtri((np.arange(count) + 0.5) / count)


def inverse_normal_transform(values: Floats) -> Floats:
    """Replace each row of values (n, donors) by its normal scores."""
    transformed = np.empty_like(values)
    order = np.argsort(_break_ties(values), axis=1)
    np.put_along_axis(transformed, order, normal_scores(values.shape[1]), axis=1)
    return transformed


def rank_normalise(
    residuals: Floats, covariance: ScoreCovariance, rows: Rows, *, n_cells: Array
) -> Floats:
    """Replace white residuals (genes, donors) by normal scores, and remove the covariates again.

    A far outlier bends the covariates' fit, which then dictates the other donors' ranks, so that
    removing covariates brings the outlier back. Such genes are ranked again until they look normal.
    """
    normalised = residuals.copy()
    pending_genes = np.arange(len(residuals))
    trends = _cell_count_trends(n_cells)
    for _ in range(_MAX_ROUNDS):
        previous = normalised[pending_genes]
        transformed = inverse_normal_transform(previous)
        # Donors with no read of a rare gene rank by their number of cells. Left in, that trend
        # would make an eQTL of any variant that changes how common the cell type is.
        previous /= np.sqrt((previous * previous).mean(axis=1, keepdims=True)).clip(_TINY)
        transformed -= (transformed - previous) @ trends @ trends.T

        pending_rows = rows if isinstance(rows, int) else rows[pending_genes]
        normalised[pending_genes] = covariance.project(transformed, pending_rows)
        pending_genes = pending_genes[_is_far_from_normal(normalised[pending_genes])]
        if len(pending_genes) == 0:
            break
    return normalised


def rank_normalise_informative(residuals: Floats, root_weights: Floats) -> Floats:
    """Replace white residuals (..., donors) by normal scores with the same sum of squares.

    ``root_weights``, of the same shape, are the square roots of the donors' weights. A donor with
    no weight has no residual: it is left out of the ranking, and gets 0.
    """
    max_root_weight = root_weights.max(axis=-1, keepdims=True)
    is_informative = root_weights > _MIN_RELATIVE_ROOT_WEIGHT * max_root_weight
    n_informative = is_informative.sum(axis=-1, keepdims=True).clip(1)
    transformed = _informative_normal_scores(residuals, is_informative, n_informative)
    residuals = residuals * is_informative
    transformed_squares = np.vecdot(transformed, transformed).clip(_TINY)
    scale = np.sqrt(np.vecdot(residuals, residuals) / transformed_squares)
    change = transformed * scale[..., None] - residuals

    # Donors with few reads have skewed residuals, which ranks would shift. Left in, that trend
    # would make an interaction of any variant that changes the number of reads.
    log_weights = np.log(np.where(is_informative, root_weights, 1))
    mean_log_weight = log_weights.sum(axis=-1, keepdims=True) / n_informative
    log_weights = (log_weights - mean_log_weight) * is_informative
    _remove_trends(change, [is_informative.astype(float), log_weights, log_weights**2])
    return residuals + change


def robust_scores(normalised: Floats, covariance: ScoreCovariance, rows: Rows) -> Floats:
    """Turn normal scores (n, donors) into u in the donors' basis, with r² = (xᵀu)² / xᵀMx.

    If ``rows`` is an array, the covariates must have been removed by `ScoreCovariance.project`.
    """
    scores = covariance.unwhiten(normalised, rows)
    if isinstance(rows, int):
        norm = covariance.projected_squares(normalised, rows)
    else:
        norm = np.vecdot(normalised, normalised)
    norm = norm.clip(1e-24)
    norm *= _variance_inflation(scores, norm, covariance, rows)
    scores *= 1 / np.sqrt(norm)[:, None]
    return covariance.to_donors(scores)


def _variance_inflation(
    scores: Floats, norm: Floats, covariance: ScoreCovariance, rows: Rows
) -> Floats:
    """Return the factor, at least 1, by which xᵀu varies more over random variants than M says.

    It exceeds 1 if the extreme ranks fall on the donors with most weight, as they do for rare
    genes. ``scores`` are rotated, and ``norm`` is their uᵀM⁺u.
    """
    observed_variance = (
        weighted_squares(scores, covariance.dosage_variance) / norm * covariance.rank
    )
    expected_variance = covariance.mean_variance[rows].clip(_TINY)
    log_excess = np.log(np.maximum(observed_variance / expected_variance, 1 + 1e-12))

    # Normal residuals show some excess by chance, for which the Beta null already allows. So the
    # log excess is first shrunk, as by James and Stein, given its variance under chance.
    influence = covariance.weights[rows] * covariance.dosage_variance
    chance_variance = 2 / covariance.rank * influence.var(axis=-1) / influence.mean(axis=-1) ** 2
    shrunk_log_excess = log_excess - _SHRINKAGE_STRENGTH * chance_variance / log_excess
    return np.exp(np.maximum(shrunk_log_excess, 0))


def _informative_normal_scores(
    residuals: Floats, is_informative: Mask, n_informative: Array
) -> Floats:
    """Return normal scores (..., donors) of the informative donors, with 0 for the others."""
    n_donors = residuals.shape[-1]
    order = np.argsort(np.where(is_informative, _break_ties(residuals), np.inf), axis=-1)
    distinct_counts, count_index = np.unique(n_informative, return_inverse=True)
    quantiles = np.array([np.pad(normal_scores(n), (0, n_donors - n)) for n in distinct_counts])
    sorted_scores = quantiles[count_index.reshape(n_informative.shape[:-1])]
    transformed = np.empty(residuals.shape)
    np.put_along_axis(transformed, order, sorted_scores, axis=-1)
    return transformed


def _remove_trends(values: Floats, trends: list[Floats]) -> None:
    """Regress trends out of values, in place, by Gram-Schmidt. All are (..., donors)."""
    axes: list[Floats] = []
    for trend in trends:
        for axis in axes:
            trend = trend - axis * np.vecdot(trend, axis)[..., None]
        length = np.linalg.norm(trend, axis=-1, keepdims=True)
        new_axis = trend / np.where(length > _MIN_TREND_LENGTH, length, np.inf)
        values -= new_axis * np.vecdot(values, new_axis)[..., None]
        axes.append(new_axis)


def _cell_count_trends(n_cells: Array) -> Floats:
    """Return orthonormal linear and quadratic trends in log cell count; none if it is constant."""
    log_counts = np.log(n_cells / n_cells[0])
    powers = np.vander(log_counts - log_counts.mean(), 3, increasing=True)
    return orthonormal(powers)[:, 1:]


def _break_ties(values: Floats) -> Floats:
    """Break ties along the last axis, in a fixed order that follows neither ids nor rounding.

    Giving tied donors their mean rank would leave a gene with many zeros skewed.
    """
    jitter = np.arange(values.shape[-1]) * _GOLDEN_RATIO_CONJUGATE % 1
    return values + _TIE_BREAKING_SCALE * np.abs(values).max(axis=-1, keepdims=True) * jitter


def _is_far_from_normal(values: Floats) -> Mask:
    """Tell which rows are skewed or heavy-tailed, by their moments about 0."""
    squares = values * values
    variance = squares.mean(axis=1)
    is_skewed = np.abs((squares * values).mean(axis=1)) > _MAX_SKEWNESS * variance**1.5
    is_heavy_tailed = (squares * squares).mean(axis=1) > _MAX_KURTOSIS * variance**2
    return is_skewed | is_heavy_tailed
