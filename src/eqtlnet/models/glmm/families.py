"""The distributions of expression. Each holds some genes' data and expands their log likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.units import UnitMoments, Units

_TALLY_LIMIT = 256  # whole counts under this are tallied, so that each needs one log-gamma per gene


@dataclass(frozen=True)
class UnitSums:
    """The sums of expression y that are sufficient for the Poisson and normal families."""

    totals: Floats  # (genes, units): Σy
    cross_products: Floats  # (genes, units, x): Σy·x
    squares: Floats  # (genes,): Σy² over all cells


@dataclass(frozen=True)
class PassResult:
    """What a pass over the cells gives: the expansion, and derivatives in the dispersion φ."""

    expansion: Expansion
    dispersion_score: Floats  # (genes,): d loglik / d ln φ
    dispersion_information: Floats  # (genes,): the Fisher information of ln φ
    weight_derivative: Floats  # (genes, units): dΣW / d ln φ

    @classmethod
    def without_dispersion(cls, expansion: Expansion) -> "PassResult":
        """Return a result whose derivatives leave the dispersion where it is."""
        return cls(
            expansion,
            dispersion_score=np.zeros_like(expansion.loglik),
            dispersion_information=np.ones_like(expansion.loglik),
            weight_derivative=np.zeros_like(expansion.weight),
        )


@dataclass(frozen=True)
class Family(ABC):
    """Some genes' observations under one distribution.

    The class attributes declare everything that other code needs to know about a distribution.
    """

    units: Units
    sums: UnitSums
    counts: sparse.csr_array | None = None  # (genes, sorted cells), if the family needs them

    # The log likelihood is quadratic in θ, so that an expansion is exact everywhere.
    is_quadratic: ClassVar[bool]
    # An expansion stays exact when only the units' levels move.
    is_exact_in_levels: ClassVar[bool]
    # The family has a dispersion parameter. Without one, overdispersion is estimated afterwards.
    has_dispersion: ClassVar[bool]
    # The bounds of that parameter.
    dispersion_range: ClassVar[tuple[float, float]]
    # A pass reads every count, and not only the units' sums.
    needs_counts: ClassVar[bool] = False
    # A fit starts from the Poisson's, whose passes are cheaper.
    starts_from_poisson: ClassVar[bool] = False

    @abstractmethod
    def expand(self, rows: Indices, theta: Floats, dispersion: Floats) -> PassResult:
        """Expand the log likelihood of the genes in ``rows``, at θ (rows, units, 1 + x)."""

    def _base_moments(self, n_genes: int) -> UnitMoments:
        """Return a copy for each gene of the moments at θ = 0."""
        return UnitMoments(*(moment.repeat(n_genes, 0) for moment in self.units.base_moments))


class Poisson(Family):
    """Counts with a log link, whose variance is their mean."""

    is_quadratic = False
    is_exact_in_levels = True
    has_dispersion = False
    dispersion_range = (1, 1)

    def expand(self, rows: Indices, theta: Floats, dispersion: Floats) -> PassResult:
        """Expand Σ(y·η - μ). The cells are visited only if some slope is not 0."""
        levels = theta[..., 0]
        slopes = theta[..., 1:]
        if slopes.any():
            weight, mean, covariance = self.units.exponential_moments(theta)
        else:
            base_weight, mean, covariance = self._base_moments(len(rows))
            weight = base_weight * np.exp(levels)
        totals = self.sums.totals[rows]
        cross_products = self.sums.cross_products[rows]
        unit_loglik = totals * levels + np.vecdot(cross_products, slopes) - weight
        expansion = Expansion(
            theta,
            weight,
            mean,
            covariance,
            score=totals - weight,
            slope_score=cross_products - totals[..., None] * mean,
            weight_sensitivity=np.ones_like(weight),
            loglik=unit_loglik.sum(axis=1),
        )
        return PassResult.without_dispersion(expansion)


class Normal(Family):
    """Normal errors, whose variance is the dispersion. The units must have no offset."""

    is_quadratic = True
    is_exact_in_levels = True
    has_dispersion = True
    dispersion_range = (1e-200, 1e200)  # only to keep the arithmetic finite

    def expand(self, rows: Indices, theta: Floats, dispersion: Floats) -> PassResult:
        """Expand at θ = 0 and move from there, which is exact and visits no cells."""
        unit_sizes, mean, covariance = self._base_moments(len(rows))
        n_cells = unit_sizes[0].sum()
        totals = self.sums.totals[rows]
        variance = dispersion[:, None]
        centred_products = self.sums.cross_products[rows] - totals[..., None] * mean
        expansion_at_zero = Expansion(
            theta=np.zeros_like(theta),
            weight=unit_sizes / variance,
            mean=mean,
            covariance=covariance,
            score=totals / variance,
            slope_score=centred_products / variance[..., None],
            weight_sensitivity=np.zeros_like(unit_sizes),
            loglik=-(self.sums.squares[rows] / dispersion + n_cells * np.log(dispersion)) / 2,
        )
        expansion = expansion_at_zero.moved_to(theta, is_quadratic=True)
        half_scaled_rss = -expansion.loglik - n_cells * np.log(dispersion) / 2
        return PassResult(
            expansion,
            dispersion_score=half_scaled_rss - n_cells / 2,
            dispersion_information=np.full(len(rows), n_cells / 2),
            weight_derivative=-expansion.weight,
        )


class NegativeBinomial(Family):
    """Counts with a log link and the variance μ + αμ², where α is the dispersion.

    The likelihood does not collapse to sums over units, so a pass reads every count.
    """

    is_quadratic = False
    is_exact_in_levels = False
    has_dispersion = True
    dispersion_range = (1e-5, 1e4)  # chosen by judgement; the lower end is Poisson in effect
    needs_counts = True
    starts_from_poisson = True

    def expand(self, rows: Indices, theta: Floats, dispersion: Floats) -> PassResult:
        """Expand with the working weights W = μ / (1 + αμ), whose derivative in ln α is -αW²."""
        assert self.counts is not None
        units = self.units
        counts = self.counts[rows]
        weight_sums = units.zero_sums(len(rows), degree=2)
        score_sums = units.zero_sums(len(rows), degree=1)
        squared_weight_sums = units.zero_sums(len(rows), degree=0)
        loglik, dispersion_score = _log_gamma_terms(counts.indptr, counts.data, dispersion)
        by_cell = counts.tocsc()
        for cells, eta in units.linear_predictors(theta):
            mu = np.exp(eta)
            weights, scores = _cell_terms(
                by_cell.indptr[cells.start : cells.stop + 1],
                by_cell.indices,
                by_cell.data,
                eta,
                mu,
                np.log(1 + dispersion * mu),
                dispersion,
                loglik,
                dispersion_score,
            )
            units.accumulate(weight_sums, cells, weights)
            units.accumulate(score_sums, cells, scores)
            units.accumulate(squared_weight_sums, cells, np.square(weights, out=weights))

        weight, mean, covariance = units.moments_from_sums(weight_sums)
        unit_scores = score_sums.transpose(2, 0, 1)
        alpha = dispersion[:, None]
        weight_derivative = -alpha * squared_weight_sums[:, 0].T
        sensitivity = 1 + weight_derivative / weight
        expansion = Expansion(
            theta,
            weight,
            mean,
            covariance,
            score=unit_scores[..., 0],
            slope_score=unit_scores[..., 1:] - unit_scores[..., :1] * mean,
            weight_sensitivity=sensitivity,
            loglik=loglik,
        )
        # This approximation has the information's limit for both small and large means.
        information = (-alpha * weight_derivative / (1 + alpha * sensitivity)).sum(axis=1) / 2
        return PassResult(expansion, dispersion_score, information, weight_derivative)


@kernel
def _cell_terms(
    cell_starts: Indices,
    genes: Indices,
    counts: Floats,
    eta: Floats,
    mu: Floats,
    log_variance_ratio: Floats,
    alpha: Floats,
    loglik: Floats,
    dispersion_score: Floats,
) -> tuple[Floats, Floats]:
    """Return the negative binomial's working weights and scores, both (cells, genes).

    The first three arguments are the cells' non-zero counts in compressed form, and
    ``log_variance_ratio`` is ln(1 + αμ). The terms of ``loglik`` and ``dispersion_score`` that
    depend on μ are added to them in place.
    """
    weights = np.empty_like(mu)
    scores = np.empty_like(mu)
    size = 1 / alpha
    for cell in range(len(mu)):
        # Treat every count as 0 first, in loops that vectorise, and then correct for the others.
        for gene in range(len(alpha)):
            weights[cell, gene] = mu[cell, gene] / (1 + alpha[gene] * mu[cell, gene])
        for gene in range(len(alpha)):
            scores[cell, gene] = -weights[cell, gene]
            loglik[gene] -= log_variance_ratio[cell, gene] * size[gene]
            dispersion_score[gene] += (
                log_variance_ratio[cell, gene] * size[gene] - weights[cell, gene]
            )
        for i in range(np.uint64(cell_starts[cell]), np.uint64(cell_starts[cell + 1])):
            column = np.uint32(genes[i])
            y = counts[i]
            loglik[column] += y * (eta[cell, column] - log_variance_ratio[cell, column])
            dispersion_score[column] -= y * alpha[column] * weights[cell, column]
            scores[cell, column] += y / (1 + alpha[column] * mu[cell, column])
    return weights, scores


def _log_gamma_terms(gene_starts: Indices, counts: Floats, alpha: Floats) -> tuple[Floats, Floats]:
    """Return the part of each gene's log likelihood that is free of μ, and its derivative in ln α.

    That part is Σ ln Γ(y + 1/α) - ln Γ(1/α) + y ln α over the cells. For a whole count y, the
    summand is Σ ln(1 + αj) over j < y. ``counts`` are the non-zero ones, gene by gene.
    """
    tallies, untallied = _tally_small_counts(gene_starts, counts)
    tallied_gene, tallied_count = np.nonzero(tallies)
    untallied_gene = gene_starts.searchsorted(untallied, "right") - 1
    gene = np.append(tallied_gene, untallied_gene)
    y = np.append(tallied_count, counts[untallied])
    n_cells = np.append(tallies[tallied_gene, tallied_count], np.ones(len(untallied)))

    size = 1 / alpha[gene]
    value = special.gammaln(y + size) - special.gammaln(size) - y * np.log(size)
    derivative = y - size * (special.digamma(y + size) - special.digamma(size))
    return (
        np.bincount(gene, n_cells * value, len(alpha)).astype(float),
        np.bincount(gene, n_cells * derivative, len(alpha)).astype(float),
    )


@kernel
def _tally_small_counts(gene_starts: Indices, counts: Floats) -> tuple[Indices, Indices]:
    """Return how often each gene has each small whole count, and the other counts' indices."""
    tallies = np.zeros((len(gene_starts) - 1, _TALLY_LIMIT), np.int64)
    is_tallied = (counts < _TALLY_LIMIT) & (counts == np.floor(counts))
    for gene in range(len(tallies)):
        for i in range(np.uint64(gene_starts[gene]), np.uint64(gene_starts[gene + 1])):
            if is_tallied[i]:
                tallies[gene, np.uint32(counts[i])] += 1
    return tallies, np.flatnonzero(~is_tallied)
