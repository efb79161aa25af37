"""Cells gathered into units, and the sums over a unit's cells that a pass needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices, offsets_from_sizes
from eqtlnet.expression.moments import varies_within_donors
from eqtlnet.models.glmm.kernels import CELLS_PER_PRODUCT, accumulate_products, predict_cells

_VALUES_PER_RUN = 1 << 16  # cells times genes, so that a run's predictors stay in cache
# An indicator that splits at most this fraction of the units is used to define them. That trades
# more units against one basis column fewer, and was chosen by judgement.
_MAX_SPLIT_FRACTION = 0.2
# Cells further from zero than this in a standardised covariate are outliers, and do not limit a
# step. It trades more passes against more backtracking, and was chosen by judgement.
_OUTLIER_DISTANCE = 4


class UnitMoments(NamedTuple):
    """The weighted moments of the cell-level covariates x, for each gene and unit."""

    weight: Floats  # (genes, units): the sum of the cells' weights
    mean: Floats  # (genes, units, x)
    covariance: Floats  # (genes, units, x, x)


@dataclass(frozen=True)
class Terms:
    """The fixed effects, each written as a per-unit multiple of one column of the basis.

    In unit k, term f is ``multipliers[gene, k, f]`` times basis column ``basis_columns[f]``. A term
    that is constant within units has column 0, the ones. In this form a product of a genotype and a
    state never has to be built for the cells.
    """

    multipliers: Floats  # (genes, units, terms); a first axis of length 1 serves all genes
    basis_columns: Indices  # (terms,)

    @property
    def n_terms(self) -> int:
        return len(self.basis_columns)

    @property
    def cell_level(self) -> Indices:
        """The indices of the terms that vary within units."""
        return np.flatnonzero(self.basis_columns)

    def take_genes(self, genes: Indices) -> "Terms":
        """Return the terms of some of the genes."""
        if len(self.multipliers) == 1:
            return self
        return Terms(self.multipliers[genes], self.basis_columns)

    def select(self, columns: Indices) -> "Terms":
        return Terms(self.multipliers[:, :, columns], self.basis_columns[columns])

    def with_products(self, factors: Floats, columns: Indices) -> "Terms":
        """Append the products of ``factors`` (genes, units) with the terms in ``columns``."""
        per_gene = np.broadcast_to(self.multipliers, (len(factors), *self.multipliers.shape[1:]))
        products = factors[:, :, None] * per_gene[:, :, columns]
        return Terms(
            np.concatenate([per_gene, products], axis=2),
            np.concatenate([self.basis_columns, self.basis_columns[columns]]),
        )


@dataclass(frozen=True)
class Units:
    """A design whose cells are sorted into units, which share a donor and a batch.

    Within a unit, η = offset + basis @ θ. The unit's θ gathers its random intercepts and all fixed
    effects. Units are numbered donor by donor.
    """

    unit_of_cell: Indices  # (cells,): each cell's unit, in the cells' original order
    cell_order: Indices  # (cells,): the cells' indices, sorted by unit
    starts: Indices  # (units + 1,): where each unit starts among the sorted cells
    donor_of_unit: Indices  # (units,)
    batch_indicators: Floats  # (units, batches), with no columns if there is no batch effect
    basis: Floats  # (sorted cells, 1 + x): ones, then the covariates that vary within units
    offset: Floats  # (sorted cells,)
    terms: Terms  # the columns of the design

    @classmethod
    def from_design(
        cls, design: Floats, donor: Indices, *, batch: Indices | None, offset: Floats
    ) -> "Units":
        """Sort cells into units. ``design`` is (cells, terms), and starts with the intercept."""
        unit_of_cell = _assign_units(design, donor, batch)
        cell_order = np.argsort(unit_of_cell, kind="stable")
        starts = offsets_from_sizes(np.bincount(unit_of_cell))
        first_cell = cell_order[starts[:-1]]

        is_cell_level = varies_within_donors(design, unit_of_cell)
        basis = np.empty((len(unit_of_cell), 1 + is_cell_level.sum()))
        for basis_column, design_column in enumerate([0, *np.flatnonzero(is_cell_level)]):
            basis[:, basis_column] = design[cell_order, design_column]
        terms = Terms(
            multipliers=np.where(is_cell_level, 1, design[first_cell])[None],
            basis_columns=np.where(is_cell_level, np.cumsum(is_cell_level), 0),
        )

        if batch is None:
            indicators = np.empty((len(first_cell), 0))
        else:
            indicators = np.eye(batch.max() + 1)[batch[first_cell]]
        return cls(
            unit_of_cell,
            cell_order,
            starts,
            donor_of_unit=donor[first_cell],
            batch_indicators=indicators,
            basis=basis,
            offset=offset[cell_order],
            terms=terms,
        )

    @property
    def n_units(self) -> int:
        return len(self.donor_of_unit)

    @property
    def n_donors(self) -> int:
        return int(self.donor_of_unit[-1]) + 1

    @property
    def n_batches(self) -> int:
        return int(self.batch_indicators.shape[1])

    @property
    def n_basis_columns(self) -> int:
        return int(self.basis.shape[1])

    @property
    def has_donor_effect(self) -> bool:
        """Whether donors have several rows, so that their effect can be told from noise."""
        return len(self.unit_of_cell) > self.n_donors

    @cached_property
    def split_donor_units(self) -> Indices:
        """The units of the donors who have more than one."""
        return np.flatnonzero(np.bincount(self.donor_of_unit)[self.donor_of_unit] > 1)

    @property
    def has_split_donors(self) -> bool:
        return len(self.split_donor_units) > 0

    @cached_property
    def cell_covariates(self) -> Floats:
        """The covariates x, as (cells, x) in the cells' original order."""
        covariates = np.empty_like(self.basis[:, 1:])
        covariates[self.cell_order] = self.basis[:, 1:]
        return covariates

    @cached_property
    def covariate_extent(self) -> Floats:
        """How far all but outlying cells lie from zero, in each of the covariates x."""
        columns = self.basis.T[1:]
        return np.array([min(np.abs(column).max(), _OUTLIER_DISTANCE) for column in columns])

    @cached_property
    def base_moments(self) -> UnitMoments:
        """The moments at θ = 0, where cells weigh exp(offset). All genes share their one row."""
        return self.exponential_moments(np.zeros((1, self.n_units, self.n_basis_columns)))

    def sum_by_donor(self, values: Floats) -> Floats:
        """Sum (genes, units, ...) over each donor's units. The result may be ``values`` itself."""
        if not self.has_split_donors:
            return values
        first_unit = offsets_from_sizes(np.bincount(self.donor_of_unit))[:-1]
        return np.add.reduceat(values, first_unit, axis=1)

    def repeat_by_unit(self, values: Floats) -> Floats:
        """Give each unit its donor's entry of (genes, donors, ...)."""
        return values[:, self.donor_of_unit] if self.has_split_donors else values

    def linear_predictors(self, theta: Floats, power: int = 1) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of the sorted cells, each with ``power`` times its η (cells, genes).

        ``theta`` is (genes, units, 1 + x).
        """
        theta_by_unit = np.ascontiguousarray(power * theta.transpose(1, 2, 0))
        cells_per_run = max(CELLS_PER_PRODUCT, _VALUES_PER_RUN // len(theta))
        for cells in chunk_slices(len(self.basis), cells_per_run):
            offset = power * self.offset[cells]
            starts = self.starts - cells.start
            yield cells, predict_cells(self.basis[cells], offset, starts, theta_by_unit)

    def zero_sums(self, n_genes: int, degree: int) -> Floats:
        """Return zeros (units, products, genes) for sums of products of x up to this degree."""
        width = self.n_basis_columns
        n_products = {0: 1, 1: width, 2: width * (width + 1) // 2}[degree]
        return np.zeros((self.n_units, n_products, n_genes))

    def accumulate(self, sums: Floats, cells: slice, weights: Floats) -> None:
        """Add a run of sorted cells, with ``weights`` (cells, genes), to their units' sums."""
        accumulate_products(self.basis[cells], self.starts - cells.start, weights, sums)

    def moments_from_sums(self, sums: Floats) -> UnitMoments:
        """Turn sums of degree 2, which may be overwritten, into moments."""
        width = self.n_basis_columns
        sums = np.ascontiguousarray(sums.transpose(2, 0, 1))
        weight = np.maximum(sums[:, :, 0], 1e-200)
        sums /= weight[:, :, None]
        upper_index = np.zeros((width, width), int)
        upper_index[np.triu_indices(width)] = np.arange(sums.shape[2])
        product_index = np.maximum(upper_index, upper_index.T)
        mean = sums[:, :, 1:width]
        covariance = sums.take(product_index[1:, 1:], axis=2)
        covariance -= mean[..., :, None] * mean[..., None, :]
        return UnitMoments(weight, mean.copy(), covariance)

    def exponential_moments(self, theta: Floats, power: int = 1) -> UnitMoments:
        """Make a pass, and return the moments under the weights exp(power · η)."""
        return self.moments_from_sums(self._exponential_sums(theta, power, degree=2))

    def exponential_weights(self, theta: Floats, power: int) -> Floats:
        """Make a cheaper pass, and return only Σ exp(power · η), as (genes, units)."""
        return self._exponential_sums(theta, power, degree=0)[:, 0].T

    def _exponential_sums(self, theta: Floats, power: int, degree: int) -> Floats:
        """Sum the products of x up to this degree, under the weights exp(power · η)."""
        sums = self.zero_sums(len(theta), degree)
        for cells, eta in self.linear_predictors(theta, power):
            self.accumulate(sums, cells, np.exp(eta, out=eta))
        return sums


def unit_design(covariate_means: Floats, units: Units, terms: Terms) -> Floats:
    """Return each unit's mean of the terms, followed by its batch indicators.

    ``covariate_means`` (genes, units, x) are the means of the covariates x. The result is
    (genes, units, terms + batches), whose first axis may be 1 if all genes share it.
    """
    cell_level = terms.cell_level
    if len(cell_level) == 0 and units.n_batches == 0:
        return terms.multipliers
    design = np.empty((*covariate_means.shape[:2], terms.n_terms + units.n_batches))
    design[..., : terms.n_terms] = terms.multipliers
    design[..., terms.n_terms :] = units.batch_indicators
    design[..., cell_level] *= covariate_means[..., terms.basis_columns[cell_level] - 1]
    return design


def _assign_units(design: Floats, donor: Indices, batch: Indices | None) -> Indices:
    """Return each cell's unit.

    An indicator that varies within few units, such as a pool, splits them further. It is cheaper as
    a property of the units than as a column of the basis.
    """
    unit = donor if batch is None else _cross_labels(donor, batch)
    for column in design.T[varies_within_donors(design, unit)]:
        if ((column == 0) | (column == 1)).all():
            fraction_of_ones = np.bincount(unit, column) / np.bincount(unit)
            is_split = (fraction_of_ones > 0) & (fraction_of_ones < 1)
            if is_split.mean() <= _MAX_SPLIT_FRACTION:
                unit = _cross_labels(unit, column.astype(int))
    return unit


def _cross_labels(major: Indices, minor: Indices) -> Indices:
    """Number the pairs of labels that occur, in the order of ``major`` and then of ``minor``."""
    pairs = major.astype(np.int64) * (minor.max() + 1) + minor
    return np.unique(pairs, return_inverse=True)[1].astype(np.int32)
