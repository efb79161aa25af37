"""Distributions: each holds some genes' observations, and expands their log likelihood."""

from dataclasses import dataclass
from typing import ClassVar, Protocol

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.units import Units

_LEAST_ALPHA, _MOST_ALPHA = 1e-5, 1e4
_TALLIED = 256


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
        units, alpha, counts = self.units, dispersion, self.counts[genes]
        by_weight, by_residual, by_square = (units.new_sums(len(genes), n) for n in (2, 1, 0))
        loglik, slope = _count_terms(counts.indptr, counts.data, alpha)
        by_cell = counts.tocsc()
        for cells, eta in units.predictors(theta):
            mu = np.exp(eta)
            reads = by_cell.indptr[cells.start : cells.stop + 1], by_cell.indices, by_cell.data
            log_spread = np.log(1 + alpha * mu)
            weights, residuals = _cell_terms(reads, (eta, mu, log_spread), alpha, loglik, slope)
            units.add(by_weight, cells, weights)
            units.add(by_residual, cells, residuals)
            units.add(by_square, cells, np.square(weights, out=weights))
        weight, mean, covariance = units.moments(by_weight)
        residuals, column = by_residual.transpose(2, 0, 1), alpha[:, None]
        response = -column * by_square[:, 0].T
        sensitivity = 1 + response / weight
        scores = residuals[..., 0], residuals[..., 1:] - residuals[..., :1] * mean
        # This is the information's limit for both small and large means.
        information = (-column * response / (1 + column * sensitivity)).sum(axis=1) / 2
        expansion = Expansion(theta, weight, mean, covariance, *scores, sensitivity, loglik)
        return Pass(expansion, slope, information, response)


@kernel
def _cell_terms(
    reads: tuple[Indices, Indices, Floats],
    means: tuple[Floats, Floats, Floats],
    alpha: Floats,
    loglik: Floats,
    slope: Floats,
) -> tuple[Floats, Floats]:
    """Add to the last two, and return weights and residuals, from η, μ and ln(1 + αμ)."""
    (starts, genes, counts), (eta, mu, log_spread) = reads, means
    weights, residuals, size = np.empty_like(mu), np.empty_like(mu), 1 / alpha
    for cell in range(len(mu)):
        for gene in range(len(alpha)):
            weights[cell, gene] = mu[cell, gene] / (1 + alpha[gene] * mu[cell, gene])
        for gene in range(len(alpha)):
            residuals[cell, gene] = -weights[cell, gene]
            loglik[gene] -= log_spread[cell, gene] * size[gene]
            slope[gene] += log_spread[cell, gene] * size[gene] - weights[cell, gene]
        for i in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            own, y = np.uint32(genes[i]), counts[i]
            loglik[own] += y * (eta[cell, own] - log_spread[cell, own])
            slope[own] -= y * alpha[own] * weights[cell, own]
            residuals[cell, own] += y / (1 + alpha[own] * mu[cell, own])
    return weights, residuals


@kernel
def _tallied(starts: Indices, counts: Floats) -> tuple[Indices, Indices]:
    """Return how often each gene has each small whole count, and the places of the others."""
    often = np.zeros((len(starts) - 1, _TALLIED), np.int64)
    is_tallied = (counts < _TALLIED) & (counts == np.floor(counts))
    for gene in range(len(often)):
        for i in range(np.uint64(starts[gene]), np.uint64(starts[gene + 1])):
            if is_tallied[i]:
                often[gene, np.uint32(counts[i])] += 1
    return often, np.flatnonzero(~is_tallied)


def _count_terms(starts: Indices, counts: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """Return each gene's Σ ln(1 + αj) over j < y and all cells, and its derivative in ln α."""
    often, large = _tallied(starts, counts)
    gene, small = np.nonzero(often)
    repeats = np.append(often[gene, small], np.ones(len(large)))
    gene = np.append(gene, starts.searchsorted(large, "right") - 1)
    y = np.append(small, counts[large])
    size = 1 / alpha[gene]
    value = special.gammaln(y + size) - special.gammaln(size) - y * np.log(size)
    slope = y - size * (special.digamma(y + size) - special.digamma(size))
    return (
        np.bincount(gene, repeats * value, len(alpha)).astype(float),
        np.bincount(gene, repeats * slope, len(alpha)).astype(float),
    )
