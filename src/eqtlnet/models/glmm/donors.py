"""Reduces a fitted model from units to donors, whose working responses the score tests use."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.solver import GlmmFit
from eqtlnet.models.glmm.units import UnitMoments, Units, unit_design

_MAX_DONOR_EFFECT = 50  # keeps its exponential finite
# These three were chosen by judgement, not tuned. The range trades bias in the sparsest genes
# against dividing their effects by a noisy gain.
_GAIN_RANGE = (0.3, 1.5)
_GAIN_NEWTON_STEPS = 4
_MIN_SCORE_PER_READ = 1e-4


@dataclass(frozen=True)
class DonorDesign:
    """The design as all genes share it, with cells weighted by depth, between and within donors.

    Its columns are the fixed effects and then the batches. The fields' names are keys of stored
    fits.
    """

    sizes: Floats  # (donors,): the sums of the cells' weights
    means: Floats  # (donors, columns)
    within: Floats  # (columns, columns): the weighted cross-products about the donors' means
    n_batches: int

    @classmethod
    def from_units(cls, units: Units) -> "DonorDesign":
        """Summarise the units' design by donor."""
        weight, mean, covariance = units.base_moments
        donors = _donor_means(units, weight, unit_design(mean, units, units.terms))
        deviations = donors.unit_deviations[0]
        within_products = deviations.T @ (deviations * weight[0, :, None])
        cell_level = units.terms.cell_level
        within_products[np.ix_(cell_level, cell_level)] += np.tensordot(weight[0], covariance[0], 1)
        return cls(donors.weight[0], donors.mean[0], within_products, units.n_batches)

    @property
    def n_fixed(self) -> int:
        return len(self.within) - self.n_batches

    @property
    def donor_level_columns(self) -> Indices:
        """The indices of the fixed effects that are constant within donors."""
        return np.flatnonzero(np.diag(self.within)[: self.n_fixed] == 0)


@dataclass(frozen=True)
class DonorLevels:
    """Each gene's level in each donor, as the response of a linear mixed model of donors.

    Columns are those of the `DonorDesign`.
    """

    residuals: Floats  # (genes, donors): the working response less the fixed and batch effects
    sampling_variance: Floats  # (genes, donors): the response's variance, given the donor's effect
    effects: Floats  # (genes, columns): the fixed and batch effects
    within_score: Floats  # (genes, columns): the part of their score from within donors
    information: Floats  # (genes,): the information within donors, as a multiple of the design's
    dispersion: Floats  # (genes,): α in Var = μ + αμ², or the variance of normal errors

    @classmethod
    def from_fit(
        cls, block: GeneBlock, fit: GlmmFit, squared_means: Floats | None = None
    ) -> "DonorLevels":
        """Reduce a fit. ``squared_means`` (genes, units) is Σμ², and saves a pass if given."""
        units = block.units
        expansion = fit.expansion
        donor_effects = fit.parameters.donor_effects
        weight, _, deviations = _donor_means(
            units, expansion.weight, unit_design(expansion.mean, units, units.terms)
        )
        # Weights are taken where the donor's effect is 0. Otherwise high donors would count for
        # more than low ones.
        sensitivity = units.sum_by_donor(expansion.weight_derivative) / weight
        relative_excess = np.expm1(donor_effects.clip(max=_MAX_DONOR_EFFECT))
        sampling_variance = (1 + sensitivity * relative_excess) / weight

        dispersion = fit.parameters.dispersion
        variance_inflation = np.ones(len(donor_effects))  # of the scores within donors
        if not block.family.has_dispersion:
            if squared_means is None:
                squared_means = units.exponential_weights(expansion.theta, power=2)
            same_cell_probability = units.sum_by_donor(squared_means) / weight**2
            dispersion = _overdispersion(block, same_cell_probability)
            sampling_variance += dispersion[:, None] * same_cell_probability
            variance_inflation += dispersion * squared_means.sum(axis=1) / weight.sum(axis=1)

        within_score = (expansion.score[:, None] @ deviations)[:, 0]
        within_score[:, units.terms.cell_level] += expansion.slope_score.sum(axis=1)
        return cls(
            residuals=donor_effects + units.sum_by_donor(expansion.score) / weight,
            sampling_variance=sampling_variance,
            effects=fit.parameters.effects,
            within_score=within_score / variance_inflation[:, None],
            information=weight.sum(axis=1) / variance_inflation / units.base_moments.weight.sum(),
            dispersion=dispersion,
        )


def response_gain(units: Units, fit: GlmmFit, weights: Floats) -> Floats:
    """Return how far each gene's working responses move, on average, per unit of the true level.

    Shrinkage makes a response concave in the donor's reads, so with few reads the gain is under 1.
    Stein's identity gives it with no model: for a Poisson Y of any mean,

        d E f(Y) / d ln(mean) = E Y·(f(Y) - f(Y - 1))

    The donors are averaged with ``weights`` (genes, donors).
    """
    expansion = fit.expansion
    variance = fit.parameters.donor_variance
    fitted = units.sum_by_donor(expansion.weight)
    # A read adds 1 to a Poisson's score, and less to a negative binomial's.
    sensitivity = units.sum_by_donor(expansion.weight_derivative) / fitted
    score_per_read = sensitivity.clip(_MIN_SCORE_PER_READ, 1)
    observed = (fitted + units.sum_by_donor(expansion.score)).clip(0)
    removed = np.minimum(score_per_read, observed)

    # Newton's method finds how the donor's effect would change with one read fewer.
    shift = np.zeros_like(fitted)
    for _ in range(_GAIN_NEWTON_STEPS):
        refitted = fitted * np.exp(shift)
        shift += (variance * (fitted - refitted - removed) - shift) / (1 + variance * refitted)

    response_drop = observed / fitted - shift - (observed - removed) / (fitted * np.exp(shift))
    gain = np.vecdot(weights, observed / score_per_read * response_drop) / weights.sum(axis=1)
    return np.nan_to_num(gain, nan=1).clip(*_GAIN_RANGE)


class PooledMoments(NamedTuple):
    """The weighted moments of some terms, over all of a donor's cells."""

    weight: Floats  # (genes, donors)
    mean: Floats  # (genes, donors, terms)
    scatter: Floats  # (genes, donors, terms, terms): the weighted cross-products about the mean
    unit_deviations: Floats  # (genes, units, terms): each unit's mean less its donor's


def pool_by_donor(units: Units, moments: UnitMoments, columns: Indices) -> PooledMoments:
    """Combine the moments of each donor's units, for the terms in ``columns``."""
    terms = units.terms.select(columns)
    unit_means = unit_design(moments.mean, units, terms)[..., : len(columns)]
    donors = _donor_means(units, moments.weight, unit_means)
    deviations = np.broadcast_to(donors.unit_deviations, (*moments.weight.shape, len(columns)))

    second_moments = deviations[..., :, None] * deviations[..., None, :]
    cell_level = terms.cell_level
    covariates = terms.basis_columns[cell_level] - 1
    second_moments[..., cell_level[:, None], cell_level] += moments.covariance[
        ..., covariates[:, None], covariates
    ]
    scatter = units.sum_by_donor(second_moments * moments.weight[..., None, None])
    return PooledMoments(donors.weight, donors.mean, scatter, deviations)


def within_donor_scores(
    units: Units, fit: GlmmFit, columns: Indices, unit_deviations: Floats
) -> Floats:
    """Return Σ score · (term - the donor's mean) over each donor's cells, (genes, donors, terms).

    ``unit_deviations`` are those of the terms in ``columns``, from `pool_by_donor`.
    """
    expansion = fit.expansion
    basis_columns = units.terms.basis_columns[columns]
    is_cell_level = basis_columns > 0
    scores = expansion.score[..., None] * unit_deviations
    scores[..., is_cell_level] += expansion.slope_score[..., basis_columns[is_cell_level] - 1]
    return units.sum_by_donor(scores)


class _DonorMeans(NamedTuple):
    """Values of units, split into their donors' weighted means and what is left."""

    weight: Floats  # (genes, donors)
    mean: Floats  # (genes or 1, donors, columns)
    unit_deviations: Floats  # (genes or 1, units, columns)


def _donor_means(units: Units, weight: Floats, values: Floats) -> _DonorMeans:
    """Average ``values`` (genes or 1, units, columns) by donor, with ``weight`` (genes, units)."""
    donor_weight = units.sum_by_donor(weight)
    if not units.has_split_donors:
        return _DonorMeans(donor_weight, values, np.zeros((1, *values.shape[1:])))
    # Measure from the donor's first unit, so that a constant has deviations of exactly 0.
    donor = units.donor_of_unit
    origin = values[:, np.searchsorted(donor, np.arange(units.n_donors))]
    differences = values - origin[:, donor]
    mean_difference = units.sum_by_donor(differences * weight[..., None]) / donor_weight[..., None]
    return _DonorMeans(
        donor_weight, origin + mean_difference, differences - mean_difference[:, donor]
    )


def _overdispersion(block: GeneBlock, same_cell_probability: Floats) -> Floats:
    """Estimate α from the pairs of reads that share a cell, which are 1 + α times a Poisson's.

    ``same_cell_probability`` (genes, donors) is the Poisson's chance that two of a donor's reads
    share a cell. With one sample per donor, the donor variance absorbs overdispersion and α is 0.
    """
    if not block.units.has_donor_effect:
        return np.zeros(len(block.rows))
    sums = block.family.sums
    reads = block.units.sum_by_donor(sums.totals[block.rows])
    observed_pairs = sums.squares[block.rows] - reads.sum(axis=1)
    expected_pairs = np.vecdot(reads * (reads - 1), same_cell_probability)
    return (observed_pairs / expected_pairs.clip(1) - 1).clip(0)
