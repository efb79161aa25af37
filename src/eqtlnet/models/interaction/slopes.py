"""The default test's model, in which each donor has a random intercept and random slopes.

A donor's n coordinates are its level and a slope per state. With J and U their information and
score from the donor's cells, and Σ their covariance between donors, the donor's weight is
W = (I + JΣ)⁻¹J, and its score is (I + JΣ)⁻¹U less W times the design's fitted values.
"""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, indices_by_label
from eqtlnet.models.interaction.calibration import calibrate_scores
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.models.interaction.responses import DonorResponses
from eqtlnet.models.interaction.scores import MultiEffectScores, ScoreCalibration, inverse_root
from eqtlnet.models.scores.rank_normalisation import rank_normalise_informative
from eqtlnet.stats.linalg.batched import cholesky_whiten, solve_batched

# These trade time against the accuracy of Σ, whose errors the calibration allows for. They were
# chosen by judgement. The design's coefficients cost most, and hardly move between the steps at
# which they are refitted.
_N_SCORING_STEPS = 4
_REFIT_STEPS = (0, 1, _N_SCORING_STEPS)


class _RandomSlopesFit(NamedTuple):
    """The donors under the fitted covariance Σ."""

    weights: Floats  # (genes, donors, n, n): W
    scores: Floats  # (genes, donors, n)
    explained: Floats  # (genes, donors, n, columns): W · design · R
    coefficient_root: Floats  # (genes, columns, columns): R, with R Rᵀ the coefficients' covariance


def slope_scores(
    responses: DonorResponses, design: SlopeDesign, kinship: Floats | None
) -> tuple[MultiEffectScores, ScoreCalibration]:
    """Fit the random slopes, and return the scores of a variant's effects with their calibration.

    The first kind of score is the model's. The second is made from normal scores of the donors'
    whitened residuals, so that an outlying donor cannot make a rare variant significant.
    """
    fit = _fit_random_slopes(responses, design)
    cholesky_factors, residuals = cholesky_whiten(fit.weights, fit.scores)
    pivots = np.einsum("gdkk->gkd", cholesky_factors)
    normal_scores = rank_normalise_informative(residuals.swapaxes(1, 2), pivots).swapaxes(1, 2)
    rank_scores = (cholesky_factors @ normal_scores[..., None])[..., 0]
    # Ranking brings back a little of the design, which is projected out again.
    refit = _design_scores(rank_scores - fit.scores, design)[:, None] @ fit.coefficient_root
    rank_scores -= np.einsum("gdnq,gq->gdn", fit.explained, refit[:, 0])

    scores = np.stack([fit.scores, rank_scores], axis=1)
    calibration = calibrate_scores(
        scores,
        weights=fit.weights,
        explained=fit.explained,
        level_loadings=cholesky_factors[..., 0],
        kinship=kinship,
    )
    return MultiEffectScores.from_donor_arrays(scores, fit.weights, fit.explained), calibration


def _fit_random_slopes(responses: DonorResponses, design: SlopeDesign) -> _RandomSlopesFit:
    """Estimate Σ by Fisher scoring, starting from the null fit's random intercepts."""
    information = responses.information
    n_genes, n_donors, size = responses.score.shape
    right_sides = np.concatenate([information, responses.score[..., None]], axis=3)
    covariance = np.zeros((n_genes, size, size))
    covariance[:, 0, 0] = responses.donor_variance
    for step in range(_N_SCORING_STEPS + 1):
        relative_variance = information.reshape(n_genes, -1, size) @ covariance
        solution = solve_batched(
            np.eye(size) + relative_variance.reshape(information.shape), right_sides
        )
        weights = solution[..., :size]
        scores = solution[..., size]
        if step in _REFIT_STEPS:
            fitted, coefficient_root = _fit_design(weights, scores, responses, design)
        scores = scores - np.einsum("gdab,gdb->gda", weights, fitted)
        if step < _N_SCORING_STEPS:
            _update_covariance(covariance, weights, scores, design)

    weighted_design = weights[..., design.coordinate] * design.values[:, None]
    weighted_design = weighted_design.reshape(n_genes, -1, len(design.coordinate))
    explained = (weighted_design @ coefficient_root).reshape(n_genes, n_donors, size, -1)
    return _RandomSlopesFit(weights, scores, explained, coefficient_root)


def _fit_design(
    weights: Floats, scores: Floats, responses: DonorResponses, design: SlopeDesign
) -> tuple[Floats, Floats]:
    """Fit the design by generalised least squares.

    Returns the fitted values (genes, donors, n), and R, with R Rᵀ the coefficients' covariance.
    """
    level_columns = slice(responses.within_information.shape[1])
    information = _design_information(weights, design)
    information[:, level_columns, level_columns] += responses.within_information
    design_scores = _design_scores(scores, design)
    design_scores[:, level_columns] += responses.within_score
    root = inverse_root(information)
    coefficients = (design_scores[:, None] @ root @ root.mT)[:, 0]
    column_to_coordinate = np.eye(scores.shape[-1])[design.coordinate]
    return design.values @ (coefficients[..., None] * column_to_coordinate), root


def _update_covariance(
    covariance: Floats, weights: Floats, scores: Floats, design: SlopeDesign
) -> None:
    """Take one scoring step for Σ in place: for the level's variance, and for the slopes' block.

    The covariance of the level with the slopes stays 0. A strong eQTL is most of the levels'
    variance, so if that covariance were estimated, it would absorb the eQTL's interaction. The
    calibration allows for any that there is. Donor-level states have no random slope.
    """
    df_correction = np.sqrt(scores.shape[1] / design.rank)
    level = np.array([0])
    slopes = 1 + np.flatnonzero(design.is_cell_level)
    for block in (level, slopes):
        if len(block):
            covariance[:, block[:, None], block] = _scoring_step(
                covariance[:, block[:, None], block],
                weights[:, :, block[:, None], block],
                scores[..., block] * df_correction,
            )


def _scoring_step(covariance: Floats, weights: Floats, scores: Floats) -> Floats:
    """Return a block of Σ after one step of Fisher scoring, made positive semidefinite.

    The step is taken in the basis where the donors' mean weight is the identity. The information of
    Σ's entries is nearly diagonal there, so each entry can move by itself.
    """
    n_genes, n_donors, size = scores.shape
    basis = inverse_root(weights.mean(axis=1))
    half_rotated = (weights.reshape(n_genes, -1, size) @ basis).reshape(weights.shape)
    weights = (half_rotated.swapaxes(2, 3).reshape(n_genes, -1, size) @ basis).reshape(
        weights.shape
    )
    scores = scores @ basis

    diagonals = np.einsum("gdkk->gdk", weights)
    information = diagonals.mT @ diagonals + np.einsum("gdab,gdab->gab", weights, weights)
    gradient = 2 * (scores.mT @ scores - weights.sum(axis=1))
    inverse_basis = np.linalg.inv(basis)
    step = gradient / information.clip(n_donors / 2)
    updated = inverse_basis @ covariance @ inverse_basis.mT + step

    eigenvalues, eigenvectors = np.linalg.eigh(updated)
    axes = basis @ eigenvectors
    return (axes * eigenvalues.clip(0)[:, None]) @ axes.mT


def _design_information(weights: Floats, design: SlopeDesign) -> Floats:
    """Return Σ over donors of designᵀ W design, as (genes, columns, columns)."""
    values = design.values
    n_columns = values.shape[1]
    information = np.empty((len(weights), n_columns, n_columns))
    for coordinate, columns in indices_by_label(design.coordinate).items():
        later = slice(columns[0], None)  # the earlier columns follow from symmetry
        weighted = weights[:, :, coordinate, design.coordinate[later]] * values[:, later]
        block = values[:, columns].T @ weighted
        information[:, columns, later] = block
        information[:, later, columns] = block.mT
    return information


def _design_scores(scores: Floats, design: SlopeDesign) -> Floats:
    """Return Σ over donors of designᵀ score, as (genes, columns)."""
    return (scores.mT @ design.values)[:, design.coordinate, range(len(design.coordinate))]
