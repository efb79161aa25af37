"""Distributions: each holds some genes' observations, and expands their log likelihood."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.units import Units

_LEAST_ALPHA, _MOST_ALPHA = 1e-5, 1e4


@dataclass(frozen=True)
class UnitSums:
    """Per gene and unit, Σy and Σy·x; and per gene, Σy². They are all that most families need."""

    totals: Floats
    products: Floats
    squares: Floats


@dataclass(frozen=True)
class Pass:
    """An expansion, and what the dispersion φ needs.

    ``slope`` and ``information`` are the log likelihood's, in ln φ. ``response`` (genes, units) is
    dΣW / d ln φ.
    """

    expansion: Expansion
    slope: Floats
    information: Floats
    response: Floats

    @classmethod
    def without_dispersion(cls, expansion: Expansion) -> "Pass":
        zeros = np.zeros_like(expansion.loglik)
        return cls(expansion, zeros, zeros + 1, np.zeros_like(expansion.weight))


class Family(Protocol):
    is_quadratic: ClassVar[bool]
    is_exact_in_levels: ClassVar[bool]  # whether a unit's intercept can move without a pass
    dispersion_range: ClassVar[tuple[float, float]]

    @property
    def units(self) -> Units: ...

    @property
    def sums(self) -> UnitSums: ...

    def expand(self, genes: Indices, theta: Floats, dispersion: Floats) -> Pass: ...


@dataclass(frozen=True)
class Poisson:
    units: Units
    sums: UnitSums
    is_quadratic: ClassVar[bool] = False
    is_exact_in_levels: ClassVar[bool] = True
    dispersion_range: ClassVar[tuple[float, float]] = (1, 1)

    def expand(self, genes: Indices, theta: Floats, dispersion: Floats) -> Pass:
        if theta[..., 1:].any():
            weight, mean, covariance = self.units.exponential_moments(theta)
        else:
            size, mean, covariance = (each.repeat(len(genes), 0) for each in self.units.at_rest)
            weight = size * np.exp(theta[..., 0])
        totals, products = self.sums.totals[genes], self.sums.products[genes]
        loglik = totals * theta[..., 0] + np.vecdot(products, theta[..., 1:]) - weight
        scores = totals - weight, products - totals[..., None] * mean
        return Pass.without_dispersion(
            Expansion(
                theta, weight, mean, covariance, *scores, np.ones_like(weight), loglik.sum(axis=1)
            )
        )


@dataclass(frozen=True)
class Normal:
    """The dispersion is the variance. The units have no offset."""

    units: Units
    sums: UnitSums
    is_quadratic: ClassVar[bool] = True
    is_exact_in_levels: ClassVar[bool] = True
    dispersion_range: ClassVar[tuple[float, float]] = (1e-200, 1e200)

    def expand(self, genes: Indices, theta: Floats, dispersion: Floats) -> Pass:
        size, mean, covariance = (each.repeat(len(genes), 0) for each in self.units.at_rest)
        totals, variance, n_cells = self.sums.totals[genes], dispersion[:, None], size[0].sum()
        at_zero = Expansion(
            np.zeros_like(theta),
            size / variance,
            mean,
            covariance,
            totals / variance,
            (self.sums.products[genes] - totals[..., None] * mean) / variance[..., None],
            np.zeros_like(size),
            -(self.sums.squares[genes] / dispersion + n_cells * np.log(dispersion)) / 2,
        )
        here = at_zero.at(theta, True)
        half_squares = -here.loglik - n_cells * np.log(dispersion) / 2
        return Pass(
            here, half_squares - n_cells / 2, np.full(len(genes), n_cells / 2), -here.weight
        )


@dataclass(frozen=True)
class NegativeBinomial:
    """The dispersion is α in Var = μ + αμ². Weights depend on every cell, so a pass reads them all.

    ``counts`` is genes × sorted cells.
    """

    units: Units
    sums: UnitSums
    counts: sparse.csr_array
    is_quadratic: ClassVar[bool] = False
    is_exact_in_levels: ClassVar[bool] = False
    dispersion_range: ClassVar[tuple[float, float]] = (_LEAST_ALPHA, _MOST_ALPHA)

    def expand(self, genes: Indices, theta: Floats, dispersion: Floats) -> Pass:
        units, alpha, counts = self.units, dispersion, self.counts[genes].T.tocsr()
        by_weight, by_residual, by_square = (units.new_sums(len(genes), n) for n in (2, 1, 0))
        loglik, slope = _count_terms(counts, alpha)
        for cells, eta in units.predictors(theta):
            y, mu = counts[cells].toarray(), np.exp(eta)
            spread = 1 + alpha * mu
            log_spread, own, kept = np.log(spread), mu / spread, y / spread
            logs = log_spread.sum(axis=0) / alpha
            loglik += np.einsum("cg,cg->g", y, eta - log_spread) - logs
            slope += logs - own.sum(axis=0) - alpha * np.einsum("cg,cg->g", y, own)
            units.add(by_weight, cells, own)
            units.add(by_residual, cells, np.subtract(kept, own, out=kept))
            units.add(by_square, cells, np.square(own, out=own))
        weight, mean, covariance = units.moments(by_weight)
        residuals, column = by_residual.transpose(2, 0, 1), alpha[:, None]
        response = -column * by_square[:, 0].T
        sensitivity = 1 + response / weight
        scores = residuals[..., 0], residuals[..., 1:] - residuals[..., :1] * mean
        # This is the information's limit for both small and large means.
        information = (-column * response / (1 + column * sensitivity)).sum(axis=1) / 2
        expansion = Expansion(theta, weight, mean, covariance, *scores, sensitivity, loglik)
        return Pass(expansion, slope, information, response)


def _count_terms(counts: sparse.csr_array, alpha: Floats) -> tuple[Floats, Floats]:
    """Return each gene's Σ ln(1 + αj) over j < y and all cells, and its derivative in ln α."""
    several = counts.data > 1
    keys = counts.data[several].astype(np.int64) * len(alpha) + counts.indices[several]
    keys, repeats = np.unique(keys, return_counts=True)
    y, gene = np.divmod(keys, len(alpha))
    size = 1 / alpha[gene]
    value = special.gammaln(y + size) - special.gammaln(size) - y * np.log(size)
    slope = y - size * (special.digamma(y + size) - special.digamma(size))
    return (
        np.bincount(gene, repeats * value, len(alpha)).astype(float),
        np.bincount(gene, repeats * slope, len(alpha)).astype(float),
    )
