"""A fitted model's working response, reduced from units to donors."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.families import Poisson
from eqtlnet.models.glmm.solver import Fit
from eqtlnet.models.glmm.units import Moments, Units, unit_means


@dataclass(frozen=True)
class DonorDesign:
    """The fixed effects and then the batches, with cells weighted by depth, as all genes share it.

    Attributes
    ----------
    sizes
        (donors,): the summed weights.
    means, within
        The columns' means (donors, columns), and their products within donors.
    """

    sizes: Floats
    means: Floats
    within: Floats
    n_batches: int

    @classmethod
    def of(cls, units: Units) -> "DonorDesign":
        weight, mean, covariance = units.at_rest
        sizes, means, apart = _split(units, weight, unit_means(mean, units, units.terms))
        within = apart[0].T @ (apart[0] * weight[0, :, None])
        varying = np.flatnonzero(units.terms.basis)
        within[np.ix_(varying, varying)] += np.tensordot(weight[0], covariance[0], 1)
        return cls(sizes[0], means[0], within, units.batches.shape[1])

    @property
    def n_fixed(self) -> int:
        return len(self.within) - self.n_batches

    @property
    def donor_level(self) -> Indices:
        """The fixed effects that are constant within donors."""
        return np.flatnonzero(np.diag(self.within)[: self.n_fixed] == 0)


@dataclass(frozen=True)
class DonorLevels:
    """Each gene's level in each donor. Arrays are (genes, donors), (genes, columns) or (genes,).

    Attributes
    ----------
    residuals
        The working response less the fixed and batch effects.
    sampling
        Its variance given the donor's own effect.
    effects, within_score
        Those fixed and batch effects, and what the cells of a donor add to their score.
    information
        The gene's information within donors, as a multiple of the design's ``within``.
    dispersion
        α in Var = μ + αμ², or for normal errors their variance.
    """

    residuals: Floats
    sampling: Floats
    effects: Floats
    within_score: Floats
    information: Floats
    dispersion: Floats

    @classmethod
    def of(cls, block: GeneBlock, fit: Fit, squared: Floats | None = None) -> "DonorLevels":
        """``squared`` (genes, units) is Σμ², if it is at hand."""
        units, local, own = block.units, fit.local, fit.point.donors
        weight, _, apart = _split(units, local.weight, unit_means(local.mean, units, units.terms))
        score, response = (units.by_donor(each) for each in (local.score, local.response))
        # Weights are taken where the donor's effect is 0. Otherwise high donors would count for
        # more than low ones.
        sampling = (1 + response / weight * np.expm1(own.clip(max=50))) / weight
        dispersion, excess = fit.point.dispersion, np.ones(len(own))
        if isinstance(block.family, Poisson):
            if squared is None:
                squared = units.exponential_sums(local.theta, 2)
            concentration = units.by_donor(squared) / weight**2
            dispersion = _overdispersion(block, concentration)
            sampling += dispersion[:, None] * concentration
            excess += dispersion * squared.sum(axis=1) / weight.sum(axis=1)
        within = (local.score[:, None] @ apart)[:, 0]
        within[:, np.flatnonzero(units.terms.basis)] += local.slope_score.sum(axis=1)
        return cls(
            own + score / weight,
            sampling,
            fit.point.effects,
            within / excess[:, None],
            weight.sum(axis=1) / excess / units.at_rest[0].sum(),
            dispersion,
        )


def response_gain(units: Units, fit: Fit, weights: Floats) -> Floats:
    """Return how far each gene's working responses move, on average, per unit of the true level.

    Shrinkage makes them concave in a donor's reads, so with few reads it is under 1. For a Poisson
    Y of any mean, d E f(Y) / d ln(mean) is E Y·(f(Y) - f(Y - 1)), which needs no model.
    """
    local, variance = fit.local, fit.point.variances[:, :1]
    weight, score = units.by_donor(local.weight), units.by_donor(local.score)
    per_read = (units.by_donor(local.response) / weight).clip(1e-4, 1)
    reads = (weight + score).clip(0)
    step = np.minimum(per_read, reads)
    shift = np.zeros_like(weight)
    for _ in range(4):  # Newton's method, for the donor's effect with one read fewer
        mean = weight * np.exp(shift)
        shift += (variance * (weight - mean - step) - shift) / (1 + variance * mean)
    fall = reads / weight - shift - (reads - step) / (weight * np.exp(shift))
    gain = np.vecdot(weights, reads / per_read * fall) / weights.sum(axis=1)
    return np.nan_to_num(gain, nan=1).clip(0.3, 1.5)


def pooled(units: Units, moments: Moments, columns: Indices) -> tuple[Floats, ...]:
    """Return each gene's and donor's weight, and these terms' means and products about them.

    Last come the deviations of the units' means from their donors'.
    """
    (weight, mean, covariance), terms = moments, units.terms.select(columns)
    total, means, apart = _split(units, weight, unit_means(mean, units, terms)[..., : len(columns)])
    apart = np.broadcast_to(apart, (*weight.shape, len(columns)))
    spread = apart[..., :, None] * apart[..., None, :]
    varying = np.flatnonzero(terms.basis)
    own = terms.basis[varying] - 1
    spread[..., varying[:, None], varying] += covariance[..., own[:, None], own]
    return total, means, units.by_donor(spread * weight[..., None, None]), apart


def _split(units: Units, weight: Floats, values: Floats) -> tuple[Floats, Floats, Floats]:
    """Return donors' weights and means of units' ``values``, and the units' deviations."""
    total = units.by_donor(weight)
    if len(units.shared) == 0:
        return total, values, np.zeros((1, *values.shape[1:]))
    # From the donor's first unit, so that a constant has deviations of exactly 0.
    first = values[:, np.searchsorted(units.donor, np.arange(units.n_donors))]
    apart = values - first[:, units.donor]
    shift = units.by_donor(apart * weight[..., None]) / total[..., None]
    return total, first + shift, apart - shift[:, units.donor]


def _overdispersion(block: GeneBlock, concentration: Floats) -> Floats:
    """Compare the pairs of reads that share a cell with those expected from the donors' totals."""
    if not block.units.has_donor_effect:
        return np.zeros(len(block.rows))
    totals = block.units.by_donor(block.family.sums.totals[block.rows])
    pairs = block.family.sums.squares[block.rows] - totals.sum(axis=1)
    return (pairs / np.vecdot(totals * (totals - 1), concentration).clip(1) - 1).clip(0)
