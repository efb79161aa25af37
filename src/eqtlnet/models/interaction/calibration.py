"""Rescales the default test's scores by how much they vary over random variants.

For a variant that is random but for the kinship K, the scores U have the covariance UᵀKU. The ratio
of that to the model's covariance is a *scale*. It makes the test valid where the model is wrong.
"""

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.models.interaction.scores import ScoreCalibration, inverse_root

# Residuals far smaller than sampling noise are not evidence: a gene that is off in some state has
# only rounding there, which follows its level. The floor trades power against such false calls, and
# was chosen by judgement.
_MIN_SCALE = 0.15
# The fraction of donors whose weight is capped in the robust scale; chosen by judgement.
_CAPPED_FRACTION = 0.1
# Of the heaviest donor's variance. Where most donors have no variance, the cap would be rounding.
_MIN_RELATIVE_CAP = 1e-4
# Tuned on 150 donors, of whom 1 to 8 had extreme states. At 0, null p-values were under 0.05 as
# little as 1% of the time; at 1, as much as 8%, where those donors were also noisier.
_EXCESS_SHRINKAGE = 0.5


def calibrate_scores(
    scores: Floats,
    *,
    weights: Floats,
    explained: Floats,
    level_loadings: Floats,
    kinship: Floats | None,
) -> ScoreCalibration:
    """Compare the scores' covariance over random variants with the model's.

    Parameters
    ----------
    scores
        (genes, kinds, donors, n): of the main effect, and then of each interaction.
    weights, explained
        (genes, donors, n, n) and (genes, donors, n, covariates): the model's covariance of the
        scores, and the factor of what fitting the covariates takes from it.
    level_loadings
        (genes, donors, n): the first column of the Cholesky factor of each donor's weight.
    kinship
        (donors, donors), or None if the donors are unrelated.
    """
    self_kinship = np.ones(scores.shape[2]) if kinship is None else np.diag(kinship)
    observed = scores.mT @ (scores if kinship is None else kinship @ scores)
    expected = np.einsum("d,gdab->gab", self_kinship, weights)
    expected = expected - _explained_covariance(explained, kinship)

    # Each state's score is taken given the main effect.
    identity = np.eye(scores.shape[3])
    conditioning = identity[1:] - expected[:, 1:, :1] / expected[:, :1, :1] * identity[0]
    conditional_covariance = conditioning @ expected @ conditioning.mT
    conditional_variances = np.einsum("gkk->gk", conditional_covariance).clip(1e-200)

    # Whitened under the model, the observed covariance has the scales as its eigenvalues.
    root = inverse_root(conditional_covariance)[:, None]
    whitening = root.mT @ conditioning[:, None]
    scales, axes = np.linalg.eigh(whitening @ observed @ whitening.mT)
    combinations = whitening.mT @ axes
    scales = scales.clip(0) * _leverage_correction(
        scores @ combinations, _donor_variances(weights, explained, combinations)
    )
    order = np.argsort(scales, axis=-1)
    axes = np.take_along_axis(axes, order[..., None, :], axis=-1)
    scales = np.take_along_axis(scales, order, axis=-1).clip(_MIN_SCALE)

    # An estimate's or a score's scale is a mean of the axes', weighted by its squared loadings.
    effect_loadings = root @ axes
    score_loadings = np.linalg.inv(root).mT @ axes
    effect_scales = np.vecdot(effect_loadings**2, scales[..., None, :]) / np.vecdot(root, root)
    score_variances = np.vecdot(score_loadings[:, -1] ** 2, scales[:, -1, None])
    main_scale = (observed[..., 0, 0] / expected[:, None, 0, 0]).clip(_MIN_SCALE)
    level_variances = np.einsum("d,gdk->gk", self_kinship, (level_loadings @ conditioning.mT) ** 2)
    return ScoreCalibration(
        effect_scales=np.concatenate([main_scale[..., None], effect_scales], axis=2),
        main_scale=main_scale[:, -1],
        single_state_scales=score_variances / conditional_variances,
        axes=np.ascontiguousarray(effect_loadings[:, -1]),
        axis_scales=np.ascontiguousarray(scales[:, -1]),
        level_fraction=(level_variances / conditional_variances).clip(0, 1),
    )


def _explained_covariance(explained: Floats, kinship: Floats | None) -> Floats:
    """Return (genes, n, n): what fitting the covariates takes from a random variant's scores."""
    related = explained
    if kinship is not None:
        n_genes, n_donors = explained.shape[:2]
        related = (kinship @ explained.reshape(n_genes, n_donors, -1)).reshape(explained.shape)
    return (explained @ related.mT).sum(axis=1)


def _donor_variances(weights: Floats, explained: Floats, combinations: Floats) -> Floats:
    """Return the model's variance of each donor's combined scores, (genes, kinds, donors, axes)."""
    covariances = weights - explained @ explained.mT
    combinations = combinations[:, :, None]
    return ((covariances[:, None] @ combinations) * combinations).sum(axis=-2).clip(1e-300)


def _leverage_correction(scores: Floats, variances: Floats) -> Floats:
    """Return the factor (genes, kinds, axes) that frees a scale from the luck of a few donors.

    Where a few donors hold most of a state's variance, their residuals decide the scale. If those
    happen to be small, the scale is too small for every variant that those donors do not carry. So
    it is also measured with no donor weighing more than the heaviest tenth do. The plain scale
    counts only as far as it exceeds this capped one by more than chance explains.

    Both arguments are (genes, kinds, donors, axes).
    """
    cap = np.quantile(variances, 1 - _CAPPED_FRACTION, axis=2, keepdims=True)
    cap = np.maximum(cap, _MIN_RELATIVE_CAP * variances.max(axis=2, keepdims=True))
    downweights = np.minimum(cap / variances, 1)
    squares = scores**2 + 1e-12 * variances
    plain_scale = squares.sum(axis=2) / variances.sum(axis=2)
    capped_scale = (downweights * squares).sum(axis=2) / (downweights * variances).sum(axis=2)

    log_excess = np.log(plain_scale / capped_scale).clip(1e-12)
    leverage = variances / variances.sum(axis=2, keepdims=True)
    chance_variance = 2 * (leverage**2).sum(axis=2)  # of a weighted mean of χ² variables
    shrunk_excess = np.maximum(log_excess - _EXCESS_SHRINKAGE * chance_variance / log_excess, 0)
    return capped_scale / plain_scale * np.exp(shrunk_excess)
