"""Cells gathered into units, and the sums over a unit's cells that a pass needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_of, slices
from eqtlnet.compiled import kernel
from eqtlnet.expression.moments import varies_within_donors

Moments = tuple[Floats, Floats, Floats]  # per gene and unit: a weight, a mean and a covariance

_VALUES_PER_CHUNK = 1 << 16
_CELLS_PER_PRODUCT = 192
_MOST_SPLIT_SHARE = 0.2


@dataclass(frozen=True)
class Terms:
    """Fixed effects. In unit k, term f is ``scalars[gene, k, f]`` times basis column ``basis[f]``.

    So a genotype times a state is never built. A first axis of length 1 serves all genes.
    """

    scalars: Floats
    basis: Indices

    def take(self, genes: Indices) -> "Terms":
        return self if len(self.scalars) == 1 else Terms(self.scalars[genes], self.basis)

    def select(self, columns: Indices) -> "Terms":
        return Terms(self.scalars[:, :, columns], self.basis[columns])

    def with_products(self, factors: Floats, columns: Indices) -> "Terms":
        """Append these terms times ``factors`` (genes, units)."""
        old = np.broadcast_to(self.scalars, (len(factors), *self.scalars.shape[1:]))
        scalars = np.concatenate([old, factors[:, :, None] * old[:, :, columns]], axis=2)
        return Terms(scalars, np.concatenate([self.basis, self.basis[columns]]))


@dataclass(frozen=True)
class Units:
    """Units are numbered donor by donor. In one, η = offset + basis @ θ, with θ the unit's own.

    Attributes
    ----------
    of_cell, order, starts
        Each cell's unit; the cells sorted by unit; and where each unit starts among those.
    donor
        (units,)
    batches
        (units, batches): indicators. There are none without a batch effect.
    basis, offset
        Of the sorted cells: ones and then the covariates that vary within units; and the offset.
    terms
        The columns of the design.
    """

    of_cell: Indices
    order: Indices
    starts: Indices
    donor: Indices
    batches: Floats
    basis: Floats
    offset: Floats
    terms: Terms

    @classmethod
    def of(
        cls, design: Floats, donor: Indices, *, batch: Indices | None, offset: Floats
    ) -> "Units":
        """``design`` (cells, k) starts with the intercept."""
        unit = donor if batch is None else _crossed(donor, batch)
        for column in design.T[varies_within_donors(design, unit)]:
            # An indicator that splits few units, such as a pool, is cheaper as their property.
            if ((column == 0) | (column == 1)).all():
                share = np.bincount(unit, column) / np.bincount(unit)
                if ((share > 0) & (share < 1)).mean() <= _MOST_SPLIT_SHARE:
                    unit = _crossed(unit, column.astype(int))
        order, starts = np.argsort(unit, kind="stable"), offsets_of(np.bincount(unit))
        varies, first = varies_within_donors(design, unit), order[starts[:-1]]
        basis = np.empty((len(unit), 1 + varies.sum()))
        for place, column in enumerate([0, *np.flatnonzero(varies)]):
            basis[:, place] = design[order, column]
        terms = Terms(
            np.where(varies, 1, design[first])[None], np.where(varies, np.cumsum(varies), 0)
        )
        batches = (
            np.empty((len(first), 0)) if batch is None else np.eye(batch.max() + 1)[batch[first]]
        )
        return cls(unit, order, starts, donor[first], batches, basis, offset[order], terms)

    @property
    def n_donors(self) -> int:
        return int(self.donor[-1]) + 1

    @property
    def has_donor_effect(self) -> bool:
        """Whether donors have several rows, so that their effect is more than noise."""
        return len(self.of_cell) > self.n_donors

    @cached_property
    def shared(self) -> Indices:
        """The units of donors who have several."""
        return np.flatnonzero(np.bincount(self.donor)[self.donor] > 1)

    @cached_property
    def loads(self) -> Floats:
        """The varying columns of the basis, in the cells' own order."""
        loads = np.empty_like(self.basis[:, 1:])
        loads[self.order] = self.basis[:, 1:]
        return loads

    @cached_property
    def reach(self) -> Floats:
        """How far all but outlying cells lie from zero, in each varying column."""
        return np.array([min(np.abs(column).max(), 4) for column in self.basis.T[1:]])

    @cached_property
    def at_rest(self) -> Moments:
        """The moments at θ = 0, which all genes share."""
        return self.exponential_moments(np.zeros((1, len(self.donor), self.basis.shape[1])))

    def by_donor(self, values: Floats) -> Floats:
        """Sum (genes, units, ...) within donors."""
        if len(self.shared) == 0:
            return values
        return np.add.reduceat(values, offsets_of(np.bincount(self.donor))[:-1], axis=1)

    def by_unit(self, values: Floats) -> Floats:
        """Give each unit its donor's entry of (genes, donors, ...)."""
        return values[:, self.donor] if len(self.shared) else values

    def predictors(self, theta: Floats, power: int = 1) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of sorted cells, and ``power`` times their η (cells, genes)."""
        by_unit = np.ascontiguousarray(power * theta.transpose(1, 2, 0))
        for cells in slices(
            len(self.basis), max(_CELLS_PER_PRODUCT, _VALUES_PER_CHUNK // len(theta))
        ):
            offset = power * self.offset[cells]
            yield cells, _predict(self.basis[cells], offset, self.starts - cells.start, by_unit)

    def new_sums(self, n_genes: int, degree: int) -> Floats:
        """Return room (units, products, genes) for the basis's products up to this degree."""
        width = self.basis.shape[1]
        count = (1, width, width * (width + 1) // 2)[degree]
        return np.zeros((len(self.donor), count, n_genes))

    def add(self, sums: Floats, cells: slice, weights: Floats) -> None:
        _accumulate(self.basis[cells], self.starts - cells.start, weights, sums)

    def moments(self, sums: Floats) -> Moments:
        """Turn sums of degree 2 into each gene's and unit's weight, mean and covariance."""
        width = self.basis.shape[1]
        sums = np.ascontiguousarray(sums.transpose(2, 0, 1))
        weight = np.maximum(sums[:, :, 0], 1e-200)
        sums /= weight[:, :, None]
        place = np.zeros((width, width), int)
        place[np.triu_indices(width)] = np.arange(sums.shape[2])
        mean = sums[:, :, 1:width]
        covariance = sums.take(np.maximum(place, place.T)[1:, 1:], axis=2)
        covariance -= mean[..., :, None] * mean[..., None, :]
        return weight, mean.copy(), covariance

    def exponential_moments(self, theta: Floats, power: int = 1) -> Moments:
        """Return ``moments`` under the weights exp(power · η)."""
        return self.moments(self._exponential(theta, power, 2))

    def exponential_sums(self, theta: Floats, power: int) -> Floats:
        """Return only the weights of ``exponential_moments``."""
        return self._exponential(theta, power, 0)[:, 0].T

    def _exponential(self, theta: Floats, power: int, degree: int) -> Floats:
        sums = self.new_sums(len(theta), degree)
        for cells, eta in self.predictors(theta, power):
            self.add(sums, cells, np.exp(eta, out=eta))
        return sums


def unit_means(mean: Floats, units: Units, terms: Terms) -> Floats:
    """Return the means (genes or 1, units, columns) of the terms and batches, given the basis's."""
    means, varying = terms.scalars, np.flatnonzero(terms.basis)
    if len(varying) + units.batches.shape[1] == 0:
        return means
    count = len(terms.basis)
    out = np.empty((*mean.shape[:2], count + units.batches.shape[1]))
    out[..., :count], out[..., count:] = means, units.batches
    out[..., varying] *= mean[..., terms.basis[varying] - 1]
    return out


def _crossed(first: Indices, second: Indices) -> Indices:
    pairs = first.astype(np.int64) * (second.max() + 1) + second
    return np.unique(pairs, return_inverse=True)[1].astype(np.int32)


@kernel
def _predict(basis: Floats, offset: Floats, starts: Indices, theta: Floats) -> Floats:
    eta = np.empty((len(basis), theta.shape[2]))
    unit, start = np.searchsorted(starts, 0, side="right") - 1, 0
    while start < len(basis):
        stop = min(starts[unit + 1], len(basis))
        np.dot(basis[start:stop], theta[unit], eta[start:stop])
        unit, start = unit + 1, stop
    for cell in range(len(eta)):
        for gene in range(eta.shape[1]):
            eta[cell, gene] = min(eta[cell, gene] + offset[cell], 200.0)
    return eta


@kernel
def _accumulate(basis: Floats, starts: Indices, weights: Floats, sums: Floats) -> None:
    width, (count, n_genes) = basis.shape[1], sums.shape[1:]
    room, part = np.empty(count * _CELLS_PER_PRODUCT), np.empty((count, n_genes))
    unit, start = np.searchsorted(starts, 0, side="right") - 1, 0
    while start < len(basis):
        stop = min(starts[unit + 1], len(basis), start + _CELLS_PER_PRODUCT)
        size = stop - start
        products = room[: count * size].reshape(count, size)
        # The first column is 1, so the first products are the columns themselves.
        for cell in range(size):
            for a in range(min(width, count)):
                products[a, cell] = basis[start + cell, a]
        row = width
        for a in range(1, width if count > width else 0):
            for b in range(a, width):
                left, right, out = products[a], products[b], products[row]
                for cell in range(size):
                    out[cell] = left[cell] * right[cell]
                row += 1
        np.dot(products, weights[start:stop], part)
        total, addend = sums[unit].ravel(), part.ravel()
        for i in range(len(total)):
            total[i] += addend[i]
        unit, start = unit + (stop == starts[unit + 1]), stop
