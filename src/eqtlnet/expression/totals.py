"""Computes the sums of a ``CellMatrix`` that both filters and normalisations use."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, offsets_from_sizes
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import kernels
from eqtlnet.expression.matrix import CellMatrix


class CellTotals(NamedTuple):
    """Each cell's totals over the genes whose values are neither 0 nor missing."""

    n_detected: Floats  # (cells,): the number of those genes
    reads: Floats  # (cells,): the sum of their values


def cell_totals(matrix: CellMatrix, workers: Workers) -> CellTotals:
    """Count each cell's detected genes, and sum its values."""
    totals = np.zeros((2, matrix.shape[0]))
    matrix.sum_by_cell(workers, kernels.cell_totals, totals)
    return CellTotals(n_detected=totals[0], reads=totals[1])


def count_detections(
    matrix: CellMatrix, donor: Indices, n_donors: int, workers: Workers
) -> Indices:
    """Count how many of each donor's cells detect each gene, as (donors, genes)."""
    counts = np.zeros((n_donors, matrix.shape[1]), np.int32)
    matrix.sum_by_gene(workers, kernels.count_detections, donor, counts)
    return counts


@dataclass(frozen=True)
class GeneSums:
    """Sums over cells of each gene's values y, and of their products with covariates.

    There are two sets of covariates, both with a row per cell. Products with the ordinary ones, C,
    are summed over all cells. Products with the donorwise ones are summed within each donor.

    Attributes
    ----------
    by_donor
        (genes, donors): Zᵀy, where Z is the cells × donors indicator.
    squares
        (genes,): yᵀy.
    cross
        (genes, covariates): yᵀC.
    cross_by_donor
        (genes, donors, donorwise covariates): each donor's sums of y times those covariates.
    """

    by_donor: Floats
    squares: Floats
    cross: Floats
    cross_by_donor: Floats

    @classmethod
    def zeros(
        cls, n_genes: int, donor: Indices, covariates: Floats, donorwise_covariates: Floats
    ) -> "GeneSums":
        """Allocate empty sums, laid out for the kernels."""
        n_donors = int(donor.max()) + 1
        # A pass goes cell by cell, so a donor's genes are adjacent in memory.
        return cls(
            by_donor=np.zeros((n_donors, n_genes)).T,
            squares=np.zeros(n_genes),
            cross=np.zeros((n_genes, covariates.shape[1])),
            cross_by_donor=np.zeros((n_donors, n_genes, donorwise_covariates.shape[1])).swapaxes(
                0, 1
            ),
        )

    @property
    def kernel_outputs(self) -> tuple[Floats, ...]:
        """Views of the four arrays as the kernels write them, with donors before genes."""
        return self.by_donor.T, self.squares, self.cross, self.cross_by_donor.swapaxes(0, 1)

    def scaled(self, factor: float) -> "GeneSums":
        """Return the sums of ``factor`` times y."""
        if factor == 1:
            return self
        return GeneSums(
            self.by_donor * factor,
            self.squares * factor**2,
            self.cross * factor,
            self.cross_by_donor * factor,
        )


def gene_sums(
    matrix: CellMatrix,
    donor: Indices,
    *,
    covariates: Floats | None = None,
    donorwise_covariates: Floats | None = None,
    transform: int = kernels.IDENTITY,
    cell_scale: Floats | None = None,
    workers: Workers,
) -> GeneSums:
    """Sum each gene's transformed values, in one pass over the matrix.

    Parameters
    ----------
    donor
        (cells,): each cell's donor, or any other grouping numbered from 0.
    covariates, donorwise_covariates
        (cells, k): the ordinary and the donorwise covariates of ``GeneSums``.
    transform
        One of the transforms in ``kernels``, all of which leave 0 as it is.
    cell_scale
        (cells,): what multiplies the values before ``LOG1P`` or ``ASINH_SQRT``.
    """
    n_cells, n_genes = matrix.shape
    covariates = _contiguous_or_empty(covariates, n_cells)
    donorwise_covariates = _contiguous_or_empty(donorwise_covariates, n_cells)
    if cell_scale is None:
        cell_scale = np.ones(n_cells)
    sums = GeneSums.zeros(n_genes, donor, covariates, donorwise_covariates)
    matrix.sum_by_gene(
        workers,
        kernels.gene_sums,
        transform,
        cell_scale,
        donor,
        covariates,
        donorwise_covariates,
        *sums.kernel_outputs,
    )
    return sums


def _contiguous_or_empty(columns: Floats | None, n_cells: int) -> Floats:
    return np.empty((n_cells, 0)) if columns is None else np.ascontiguousarray(columns)


def gather_genes(matrix: CellMatrix, max_stored: Indices, workers: Workers) -> sparse.csr_array:
    """Return the transposed matrix (genes, cells), in memory.

    ``max_stored`` (genes,) must be at least each gene's number of non-zero or missing values.
    """
    n_cells, n_genes = matrix.shape
    starts = offsets_from_sizes(max_stored)
    cells = np.zeros(starts[-1], np.int32)
    values = np.zeros(starts[-1])
    next_slot = starts[:-1].copy()
    matrix.sum_by_gene(workers, kernels.gather_by_gene, next_slot, cells, values)
    by_gene = sparse.csr_array((values, cells, starts), shape=(n_genes, n_cells))
    by_gene.eliminate_zeros()  # the slots that were not filled
    return by_gene
