"""Sums of a ``CellMatrix`` that filters and normalisations share."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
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


def gene_sums(
    matrix: CellMatrix,
    donor: Indices,
    covariates: Floats,
    *,
    transform: int,
    scale: Floats | None = None,
    workers: Workers,
) -> tuple[Floats, Floats, Floats]:
    """Return Zᵀy (genes, donors), yᵀy and yᵀC of the transformed values."""
    n_cells, n_genes = matrix.shape
    by_donor, squares = np.zeros((donor.max() + 1, n_genes)), np.zeros(n_genes)
    cross = np.zeros((n_genes, covariates.shape[1]))
    scale = np.ones(n_cells) if scale is None else scale
    matrix.sum_by_gene(
        workers, sums.gene_sums, transform, scale, donor, covariates, by_donor, squares, cross
    )
    return np.ascontiguousarray(by_donor.T), squares, cross
