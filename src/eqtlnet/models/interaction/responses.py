"""What a donor's own cells say of its level and slopes."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import DonorLevels, pooled, response_gain
from eqtlnet.models.glmm.families import Poisson
from eqtlnet.models.glmm.solver import LEAST_VARIANCE, Fit
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.stats.small import solved


@dataclass(frozen=True)
class DonorResponses:
    """Deviations from the null fit, as information and scores, since many are not estimable.

    Attributes
    ----------
    information, score
        (genes, donors, n, n) and (genes, donors, n).
    within, within_score
        The same for the design's columns on the level, from within donors and the batches' prior.
    donor_variance, dispersion
        (genes,), of the null fit.
    """

    information: Floats
    score: Floats
    within: Floats
    within_score: Floats
    donor_variance: Floats
    dispersion: Floats

    @classmethod
    def of(cls, block: GeneBlock, fit: Fit, design: SlopeDesign) -> "DonorResponses":
        units, local, states = block.units, fit.local, design.states
        weight, means, spread, apart = pooled(units, local.moments, states)
        slope_score, basis = local.score[..., None] * apart, units.terms.basis[states]
        slope_score[..., basis > 0] += local.slope_score[..., basis[basis > 0] - 1]
        # Given the donor's total, which a main effect changes, its reads inform the slopes.
        sensitivity = units.by_donor(local.response) / weight
        gain = (1 + sensitivity * units.by_donor(local.score) / weight).clip(0)[..., None, None]
        spread = spread * gain
        variance = spread + 1e-9 * weight[..., None, None] * np.eye(len(states))
        squared = None
        if isinstance(block.family, Poisson):
            squared = units.exponential_moments(local.theta, 2)
        levels = DonorLevels.of(block, fit, None if squared is None else squared[0])
        if squared is not None:
            total, shifted, products, _ = pooled(units, squared, states)
            products += total[..., None, None] * _outer(shifted - means)
            variance += levels.dispersion[:, None, None, None] * gain**2 * products
        sides = np.concatenate([spread, units.by_donor(slope_score)[..., None]], axis=3)
        slopes = spread @ solved(variance, sides)
        level_gain = _level_gain(block, fit, levels)
        sampling = levels.sampling / level_gain**2
        loads = np.insert(means - design.centre, 0, 1, axis=2)
        information = _outer(loads) / sampling[..., None, None]
        information[..., 1:, 1:] += slopes[..., :-1]
        score = loads * (levels.residuals / level_gain / sampling)[..., None]
        score[..., 1:] += slopes[..., -1]
        prior = design.is_batch / fit.point.variances[:, 1:].clip(LEAST_VARIANCE)
        effects = np.delete(levels.effects, states, axis=1)
        within = levels.information[:, None, None] * design.within
        within += prior[:, None] * np.eye(prior.shape[1])
        within_score = levels.within_score @ design.onto_levels - prior * effects
        return cls(
            information,
            score,
            within * level_gain[..., None] ** 2,
            within_score * level_gain,
            fit.point.variances[:, 0] / level_gain[:, 0] ** 2,
            levels.dispersion,
        )


def _level_gain(block: GeneBlock, fit: Fit, levels: DonorLevels) -> Floats:
    """Return a column of how far the working levels move per unit of the true one, as in `map`."""
    if block.family.is_quadratic:
        return np.ones((len(block.rows), 1))
    with np.errstate(all="ignore"):
        weights = 1 / (levels.sampling + fit.point.variances[:, :1])
        return response_gain(block.units, fit, weights)[:, None]


def _outer(vectors: Floats) -> Floats:
    return vectors[..., :, None] * vectors[..., None, :]
