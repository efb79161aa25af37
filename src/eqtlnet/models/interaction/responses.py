"""What a donor's cells say of its level and slopes, before any pooling between donors."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import (
    DonorLevels,
    PooledMoments,
    pool_by_donor,
    response_gain,
    within_donor_scores,
)
from eqtlnet.models.glmm.solver import MIN_VARIANCE, GlmmFit
from eqtlnet.models.glmm.units import UnitMoments
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.stats.linalg.batched import solve_batched

_RIDGE = 1e-9  # of a donor's weight; lets a state be constant within the donor


@dataclass(frozen=True)
class DonorResponses:
    """How far each donor's n coordinates, its level and slopes, deviate from the null fit.

    The deviations are held as scores and information, since many of them are not estimable. The
    design's level columns are also informed within donors, and by the batches' prior.
    """

    information: Floats  # (genes, donors, n, n)
    score: Floats  # (genes, donors, n)
    within_information: Floats  # (genes, level columns, level columns)
    within_score: Floats  # (genes, level columns)
    donor_variance: Floats  # (genes,): of the null fit's random intercepts
    dispersion: Floats  # (genes,): of the null fit

    @classmethod
    def from_fit(cls, block: GeneBlock, fit: GlmmFit, design: SlopeDesign) -> "DonorResponses":
        """Reduce the null fit, which has the states but no variant."""
        units = block.units
        state_moments = pool_by_donor(units, fit.expansion.moments, design.states)
        if block.family.has_dispersion:
            squared_moments = None
            levels = DonorLevels.from_fit(block, fit)
        else:
            squared_moments = units.exponential_moments(fit.expansion.theta, power=2)
            levels = DonorLevels.from_fit(block, fit, squared_moments.weight)
        slope_information, slope_score = _slope_evidence(
            block, fit, design.states, state_moments, squared_moments, levels.dispersion
        )

        # A donor's mean response is its level, plus its slopes times its mean states.
        gain = _level_gain(block, fit, levels)
        sampling_variance = levels.sampling_variance / gain**2
        loadings = np.insert(state_moments.mean - design.centre, 0, 1, axis=2)
        information = _outer(loadings) / sampling_variance[..., None, None]
        information[..., 1:, 1:] += slope_information
        score = loadings * (levels.residuals / gain / sampling_variance)[..., None]
        score[..., 1:] += slope_score

        within_information, within_score = _level_column_evidence(fit, levels, design)
        return cls(
            information,
            score,
            within_information=within_information * gain[..., None] ** 2,
            within_score=within_score * gain,
            donor_variance=fit.parameters.variances[:, 0] / gain[:, 0] ** 2,
            dispersion=levels.dispersion,
        )


def _slope_evidence(
    block: GeneBlock,
    fit: GlmmFit,
    states: Indices,
    moments: PooledMoments,
    squared_moments: UnitMoments | None,
    dispersion: Floats,
) -> tuple[Floats, Floats]:
    """Return the information and the score of each donor's slopes, from within the donor.

    With J the model's information, U its score and V the score's true variance, they are the
    sandwiches J V⁻¹ J (genes, donors, states, states) and J V⁻¹ U (genes, donors, states).
    ``squared_moments``, under the weights μ², are given if V must add the overdispersion.
    """
    units = block.units
    expansion = fit.expansion
    weight = moments.weight
    # A main effect changes the donor's total, so the slopes are conditioned on that total. Their
    # information then follows the observed reads, not the fitted ones.
    sensitivity = units.sum_by_donor(expansion.weight_derivative) / weight
    observed_ratio = 1 + sensitivity * units.sum_by_donor(expansion.score) / weight
    observed_ratio = observed_ratio.clip(0)[..., None, None]
    information = moments.scatter * observed_ratio

    variance = information + _RIDGE * weight[..., None, None] * np.eye(len(states))
    if squared_moments is not None:
        squared_weight, squared_mean, scatter, _ = pool_by_donor(units, squared_moments, states)
        scatter += squared_weight[..., None, None] * _outer(squared_mean - moments.mean)
        variance += dispersion[:, None, None, None] * observed_ratio**2 * scatter

    score = within_donor_scores(units, fit, states, moments.unit_deviations)
    right_sides = np.concatenate([information, score[..., None]], axis=3)
    sandwiches = information @ solve_batched(variance, right_sides)
    return sandwiches[..., :-1], sandwiches[..., -1]


def _level_column_evidence(
    fit: GlmmFit, levels: DonorLevels, design: SlopeDesign
) -> tuple[Floats, Floats]:
    """Return the level columns' information and score, from within donors and the batch prior."""
    prior_precision = design.is_batch / fit.parameters.batch_variance.clip(MIN_VARIANCE)
    effects = np.delete(levels.effects, design.states, axis=1)
    information = levels.information[:, None, None] * design.within_products
    information += prior_precision[:, None] * np.eye(prior_precision.shape[1])
    score = levels.within_score @ design.to_level_columns - prior_precision * effects
    return information, score


def _level_gain(block: GeneBlock, fit: GlmmFit, levels: DonorLevels) -> Floats:
    """Return (genes, 1): how far the working levels move per unit of the true one, as in `map`."""
    if block.family.is_quadratic:
        return np.ones((len(block.rows), 1))
    with np.errstate(all="ignore"):
        weights = 1 / (levels.sampling_variance + fit.parameters.donor_variance)
        return response_gain(block.units, fit, weights)[:, None]


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]
