"""Sums of a ``CellMatrix`` that filters and normalisations share."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, offsets_of
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix


def cell_totals(matrix: CellMatrix, workers: Workers) -> tuple[Floats, Floats]:
    """Return each cell's number of detected genes, and its sum."""
    totals = np.zeros((2, matrix.shape[0]))
    matrix.sum_by_cell(workers, sums.cell_totals, totals)
    return totals[0], totals[1]


def detections(matrix: CellMatrix, donor: Indices, n_donors: int, workers: Workers) -> Indices:
    """Return how many of each donor's cells detect each gene, (donors, genes)."""
    counts = np.zeros((n_donors, matrix.shape[1]), np.int32)
    matrix.sum_by_gene(workers, sums.detections, donor, counts)
    return counts


@dataclass(frozen=True)
class GeneSums:
    """Sums of each gene's values y.

    Attributes
    ----------
    by_donor
        Zᵀy (genes, donors)
    squares, cross
        yᵀy (genes,), and yᵀC (genes, covariates).
    loaded
        (genes, donors, k): each donor's own products with some columns, the loads.
    """

    by_donor: Floats
    squares: Floats
    cross: Floats
    loaded: Floats

    @classmethod
    def zeros(cls, n_genes: int, donor: Indices, covariates: Floats, loads: Floats) -> "GeneSums":
        # A pass goes cell by cell, so a donor's genes are adjacent in memory.
        shape = int(donor.max()) + 1, n_genes
        loaded = np.zeros((*shape, loads.shape[1])).swapaxes(0, 1)
        return cls(
            np.zeros(shape).T, np.zeros(n_genes), np.zeros((n_genes, covariates.shape[1])), loaded
        )

    @property
    def outputs(self) -> tuple[Floats, ...]:
        """The arrays as the kernels write them."""
        return self.by_donor.T, self.squares, self.cross, self.loaded.swapaxes(0, 1)

    def scaled(self, unit: float) -> "GeneSums":
        if unit == 1:
            return self
        return GeneSums(
            self.by_donor * unit, self.squares * unit**2, self.cross * unit, self.loaded * unit
        )


def gene_sums(
    matrix: CellMatrix,
    donor: Indices,
    *,
    covariates: Floats | None = None,
    loads: Floats | None = None,
    transform: int = sums.AS_IS,
    scale: Floats | None = None,
    workers: Workers,
) -> GeneSums:
    n_cells, n_genes = matrix.shape
    covariates, loads = (
        np.empty((n_cells, 0)) if each is None else np.ascontiguousarray(each)
        for each in (covariates, loads)
    )
    total = GeneSums.zeros(n_genes, donor, covariates, loads)
    inputs = transform, np.ones(n_cells) if scale is None else scale, donor, covariates, loads
    matrix.sum_by_gene(workers, sums.gene_sums, *inputs, *total.outputs)
    return total


def gather_genes(matrix: CellMatrix, room: Indices, workers: Workers) -> sparse.csr_array:
    """Return the matrix as genes × cells. A gene has up to ``room`` values; the rest are zeros."""
    starts = offsets_of(room)
    cells, values = np.zeros(starts[-1], np.int32), np.zeros(starts[-1])
    matrix.sum_by_gene(workers, sums.gather_by_gene, starts[:-1].copy(), cells, values)
    gathered = sparse.csr_array((values, cells, starts), shape=matrix.shape[::-1])
    gathered.eliminate_zeros()
    return gathered
