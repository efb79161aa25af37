"""The default test's model: every donor has a level and slopes of its own."""

import numpy as np

from eqtlnet.arrays import Floats, positions_by_label
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.models.interaction.responses import DonorResponses
from eqtlnet.models.interaction.scores import Calibration, WideScores, inverse_root
from eqtlnet.models.robust import ranked_where_informed
from eqtlnet.stats.small import solved, whitened

_SCORING_STEPS = 4
_REFITS = (0, 1, _SCORING_STEPS)  # the design's coefficients cost most, and hardly move in between
# Residuals far smaller than sampling noise are not evidence: a gene that is off in some state has
# only rounding there, which follows its level.
_LEAST_SCALE = 0.15
_CAPPED_SHARE = 0.1  # of the donors
_LEAST_CAP = 1e-4  # of the heaviest donor's variance; where most donors have none, it is rounding
# Tuned on 150 donors, of whom 1 to 8 had extreme states. At 0, null p-values were under 0.05 as
# little as 1% of the time; at 1, as much as 8%, where those donors were also noisier.
_SHRINKAGE = 0.5


def slope_scores(
    responses: DonorResponses, design: SlopeDesign, kinship: Floats | None
) -> tuple[WideScores, Calibration]:
    weights, scores, explained, root = _fit_covariance(responses, design)
    roots, white = whitened(weights, scores)
    spreads = np.einsum("gdkk->gkd", roots)
    ranks = ranked_where_informed(white.swapaxes(1, 2), spreads).swapaxes(1, 2)
    robust = (roots @ ranks[..., None])[..., 0]
    refit = _design_scores(robust - scores, design)[:, None] @ root
    robust -= np.einsum("gdnq,gq->gdn", explained, refit[:, 0])
    both = np.stack([scores, robust], axis=1)
    calibration = _calibration(both, (weights, roots[..., 0], explained), kinship)
    return WideScores.of(both, weights, explained), calibration


def _fit_covariance(
    responses: DonorResponses, design: SlopeDesign
) -> tuple[Floats, Floats, Floats, Floats]:
    """Estimate the covariance of donors' own effects by Fisher scoring.

    Return the weights W and scores under it, W·design·R, and R, where R Rᵀ is the covariance of
    the design's coefficients.
    """
    information, (n_genes, n_donors, size) = responses.information, responses.score.shape
    sides = np.concatenate([information, responses.score[..., None]], axis=3)
    covariance = np.zeros((n_genes, size, size))
    covariance[:, 0, 0] = responses.donor_variance
    # A strong eQTL is most of the levels' variance, so their covariance with the slopes would be
    # the very signal to be tested. It stays 0, and the calibration allows for any.
    parts = [free for free in (np.array([0]), 1 + np.flatnonzero(design.of_cells)) if len(free)]
    on_level = slice(responses.within.shape[1])
    for step in range(_SCORING_STEPS + 1):
        spread = information.reshape(n_genes, -1, size) @ covariance
        found = solved(np.eye(size) + spread.reshape(information.shape), sides)
        weights, scores = found[..., :size], found[..., size]
        if step in _REFITS:
            products = _design_products(weights, design)
            products[:, on_level, on_level] += responses.within
            pull, root = _design_scores(scores, design), inverse_root(products)
            pull[:, on_level] += responses.within_score
            fitted = _at_donors((pull[:, None] @ root @ root.mT)[:, 0], design, size)
        scores = scores - np.einsum("gdab,gdb->gda", weights, fitted)
        for free in parts * (step < _SCORING_STEPS):
            covariance[:, free[:, None], free] = _scoring_step(
                covariance[:, free[:, None], free],
                weights[:, :, free[:, None], free],
                scores[..., free] * np.sqrt(n_donors / design.rank),
            )
    weighted = (weights[..., design.coordinate] * design.values[:, None]).reshape(
        n_genes, -1, len(pull.T)
    )
    return weights, scores, (weighted @ root).reshape(n_genes, n_donors, size, -1), root


def _scoring_step(covariance: Floats, weights: Floats, scores: Floats) -> Floats:
    """Step where the mean weight is the identity, as the information is nearly diagonal there."""
    n_genes, n_donors, size = scores.shape
    basis = inverse_root(weights.mean(axis=1))
    half = (weights.reshape(n_genes, -1, size) @ basis).reshape(weights.shape)
    weights = (half.swapaxes(2, 3).reshape(n_genes, -1, size) @ basis).reshape(weights.shape)
    scores, diagonals = scores @ basis, np.einsum("gdkk->gdk", weights)
    information = diagonals.mT @ diagonals + np.einsum("gdab,gdab->gab", weights, weights)
    gradient = 2 * (scores.mT @ scores - weights.sum(axis=1))
    back = np.linalg.inv(basis)
    moved = back @ covariance @ back.mT + gradient / information.clip(n_donors / 2)
    values, axes = np.linalg.eigh(moved)
    axes = basis @ axes
    return axes * values.clip(0)[:, None] @ axes.mT


def _design_products(weights: Floats, design: SlopeDesign) -> Floats:
    values, groups = design.values, positions_by_label(design.coordinate)
    products = np.empty((len(weights), values.shape[1], values.shape[1]))
    for coordinate, columns in groups.items():
        later = slice(columns[0], None)
        weighted = weights[:, :, coordinate, design.coordinate[later]] * values[:, later]
        products[:, columns, later] = block = values[:, columns].T @ weighted
        products[:, later, columns] = block.mT
    return products


def _design_scores(scores: Floats, design: SlopeDesign) -> Floats:
    return (scores.mT @ design.values)[:, design.coordinate, range(len(design.coordinate))]


def _at_donors(coefficients: Floats, design: SlopeDesign, size: int) -> Floats:
    return design.values @ (coefficients[..., None] * np.eye(size)[design.coordinate])


def _calibration(
    scores: Floats, model: tuple[Floats, Floats, Floats], kinship: Floats | None
) -> Calibration:
    """Compare the scores' products, over variants that are random but for kinship, with M's."""
    weights, of_level, explained = model
    (n_genes, _, n_donors, size), own = scores.shape, np.ones(scores.shape[2])
    related_scores, related_explained = scores, explained
    if kinship is not None:
        own, related_scores = np.diag(kinship), kinship @ scores
        related_explained = (kinship @ explained.reshape(n_genes, n_donors, -1)).reshape(
            explained.shape
        )
    seen = scores.mT @ related_scores
    expected = np.einsum("d,gdab->gab", own, weights) - (explained @ related_explained.mT).sum(
        axis=1
    )
    # Each state's score is taken given the main effect.
    given = np.eye(size)[1:] - expected[:, 1:, :1] / expected[:, :1, :1] * np.eye(size)[0]
    conditional, of_level = given @ expected @ given.mT, of_level @ given.mT
    variances = np.einsum("gkk->gk", conditional).clip(1e-200)
    basis = inverse_root(conditional)[:, None]
    white = basis.mT @ given[:, None]
    values, axes = np.linalg.eigh(white @ seen @ white.mT)
    combinations = white.mT @ axes
    values = values.clip(0) * _leverage_correction(
        scores @ combinations, _donor_variances(weights, explained, combinations)
    )
    order = np.argsort(values, axis=-1)
    axes = np.take_along_axis(axes, order[..., None, :], axis=-1)
    values = np.take_along_axis(values, order, axis=-1).clip(_LEAST_SCALE)
    to_effects, to_scores = basis @ axes, np.linalg.inv(basis).mT @ axes
    of_states = np.vecdot(to_effects**2, values[..., None, :]) / np.vecdot(basis, basis)
    main = (seen[..., 0, 0] / expected[:, None, 0, 0]).clip(_LEAST_SCALE)
    return Calibration(
        effects=np.concatenate([main[..., None], of_states], axis=2),
        main=main[:, -1],
        alone=np.vecdot(to_scores[:, -1] ** 2, values[:, -1, None]) / variances,
        axes=np.ascontiguousarray(to_effects[:, -1]),
        scales=np.ascontiguousarray(values[:, -1]),
        between=(np.einsum("d,gdk->gk", own, of_level**2) / variances).clip(0, 1),
    )


def _donor_variances(weights: Floats, explained: Floats, combinations: Floats) -> Floats:
    """Return the model's variance of each donor's combined scores, (genes, kinds, donors, axes)."""
    of_donors = weights - explained @ explained.mT
    per_axis = combinations[:, :, None]
    return (of_donors[:, None] @ per_axis * per_axis).sum(axis=-2).clip(1e-300)


def _leverage_correction(scores: Floats, variances: Floats) -> Floats:
    """Return the factor (genes, kinds, axes) that frees a scale from a few donors' luck.

    Where a few donors hold most of a state's variance, the scale is their residuals'. If those
    happen to be small, it is too small for every variant that those donors do not carry. So it is
    also measured with no donor weighing more than the heaviest tenth do. The plain scale counts
    only where it is larger than that one by more than chance explains.
    """
    cap = np.quantile(variances, 1 - _CAPPED_SHARE, axis=2, keepdims=True)
    cap = np.maximum(cap, _LEAST_CAP * variances.max(axis=2, keepdims=True))
    shares = np.minimum(cap / variances, 1)
    squares = scores**2 + 1e-12 * variances
    plain = squares.sum(axis=2) / variances.sum(axis=2)
    capped = (shares * squares).sum(axis=2) / (shares * variances).sum(axis=2)
    excess = np.log(plain / capped).clip(1e-12)
    leverage = variances / variances.sum(axis=2, keepdims=True)
    chance = 2 * (leverage**2).sum(axis=2)
    return capped / plain * np.exp(np.maximum(excess - _SHRINKAGE * chance / excess, 0))
