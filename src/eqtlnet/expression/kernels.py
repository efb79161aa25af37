"""Compiled passes over the non-zero values of a ``CellMatrix``, one tile at a time.

Every kernel starts with the four arguments that ``CellMatrix`` describes, and adds to its outputs.
A kernel that writes to cells takes the tile's rows from ``low`` to ``high``. One that writes to
genes takes, in every row, the stored gene numbers from ``low`` to ``high``. A cell or gene with a
negative index has been dropped, and is skipped.

S is a count's harmonic number, ψ(1 + count) - ψ(1), which Normalisr takes as its logarithm.
"""

import math

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import inlined, kernel

# The fields of a tile: cells, row starts, genes and values.
TileArrays = tuple[Indices, Indices, Indices, Array]

# The transforms that ``gene_sums`` can apply.
IDENTITY = 0
LOG1P = 1
HARMONIC = 2
ASINH_SQRT = 3

# Whole counts below this, which are nearly all, are looked up in tables.
_TABLE_SIZE = 256
_HARMONIC_TABLE = special.digamma(1.0 + np.arange(_TABLE_SIZE)) + np.euler_gamma
_EXPM1_HARMONIC_TABLE = np.expm1(_HARMONIC_TABLE)
# From here up, the asymptotic series errs by less than its next term, 1 / (252 x⁶) or 1.6e-8.
_MIN_SERIES_ARGUMENT = 8


@inlined
def _harmonic(count: float) -> float:
    """Return ψ(1 + count) - ψ(1), for a count that need not be whole."""
    if count < _TABLE_SIZE and count == np.uint64(count):
        return _HARMONIC_TABLE[np.uint64(count)]
    # The recurrence ψ(x) = ψ(x + 1) - 1/x takes a small count to where the series is accurate.
    argument = float(count)
    total = np.euler_gamma
    while argument < _MIN_SERIES_ARGUMENT:
        argument += 1
        total -= 1 / argument
    inverse = 1.0 / argument
    return total + math.log(argument) + inverse * (0.5 - inverse * (1 / 12 - inverse**2 / 120))


@inlined
def _row_entries(starts: Indices, row: int) -> range:
    """Return the positions of a row's values in its tile."""
    # Unsigned positions spare Numba's check for negative indices.
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


@inlined
def _row_entries_between(starts: Indices, genes: Indices, row: int, low: int, high: int) -> range:
    """Return the positions of those of a row's values whose genes are from ``low`` to ``high``."""
    start = starts[row]
    row_genes = genes[start : starts[row + 1]]
    first = np.searchsorted(row_genes, low)
    stop = np.searchsorted(row_genes, high)
    return range(np.uint64(start + first), np.uint64(start + stop))


@kernel
def cell_totals(tile: TileArrays, gene_index: Indices, low: int, high: int, out: Floats) -> None:
    """Add each cell's number of detected genes, and its sum, to the rows of ``out`` (2, cells)."""
    cells, starts, genes, values = tile
    for row in range(low, high):
        if cells[row] < 0:
            continue
        n_detected = 0
        total = 0.0
        for i in _row_entries(starts, row):
            if gene_index[genes[i]] >= 0 and abs(values[i]) > 0:  # neither 0 nor NaN
                n_detected += 1
                total += values[i]
        out[0, cells[row]] += n_detected
        out[1, cells[row]] += total


@kernel
def count_detections(
    tile: TileArrays, gene_index: Indices, low: int, high: int, donor: Indices, out: Indices
) -> None:
    """Count in ``out`` (donors, genes) the cells with a value that is neither 0 nor missing."""
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        donor_counts = out[donor[cells[row]]]
        for i in _row_entries_between(starts, genes, row, low, high):
            gene = gene_index[genes[i]]
            if gene >= 0 and abs(values[i]) > 0:
                donor_counts[gene] += 1


@kernel
def gather_by_gene(
    tile: TileArrays,
    gene_index: Indices,
    low: int,
    high: int,
    next_slot: Indices,
    out_cells: Indices,
    out_values: Floats,
) -> None:
    """Write each non-zero value and its cell at its gene's ``next_slot``, and advance that slot."""
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        for i in _row_entries_between(starts, genes, row, low, high):
            gene = gene_index[genes[i]]
            if gene >= 0 and values[i] != 0:
                cell = cells[row]
                value = values[i]
                out_cells[next_slot[gene]] = cell
                out_values[next_slot[gene]] = value
                next_slot[gene] += 1


@kernel
def gene_sums(
    tile: TileArrays,
    gene_index: Indices,
    low: int,
    high: int,
    transform: int,
    cell_scale: Floats,
    donor: Indices,
    covariates: Floats,
    donorwise_covariates: Floats,
    by_donor: Floats,
    squares: Floats,
    cross: Floats,
    cross_by_donor: Floats,
) -> None:
    """Add the sums of the transformed values y to the four ``GeneSums.kernel_outputs``.

    ``LOG1P`` and ``ASINH_SQRT`` multiply a value by its cell's scale first; the others ignore it.
    """
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        cell = cells[row]
        if cell < 0:
            continue
        donor_sums = by_donor[donor[cell]]
        cell_covariates = covariates[cell]
        donor_cross = cross_by_donor[donor[cell]]
        cell_donorwise = donorwise_covariates[cell]
        for i in _row_entries_between(starts, genes, row, low, high):
            gene = gene_index[genes[i]]
            if gene < 0:
                continue
            if transform == HARMONIC:
                y = _harmonic(values[i])
            elif transform == LOG1P:
                y = math.log1p(values[i] * cell_scale[cell])
            elif transform == ASINH_SQRT:
                y = math.asinh(math.sqrt(values[i] * cell_scale[cell]))
            else:
                y = float(values[i])
            donor_sums[gene] += y
            squares[gene] += y * y
            for k in range(len(cell_covariates)):
                cross[gene, k] += y * cell_covariates[k]
            for k in range(len(cell_donorwise)):
                donor_cross[gene, k] += y * cell_donorwise[k]


@kernel
def cell_expm1_totals(
    tile: TileArrays, gene_index: Indices, low: int, high: int, out: Floats
) -> None:
    """Add each cell's Σ (exp S - 1) over genes to ``out`` (cells,)."""
    cells, starts, genes, values = tile
    for row in range(low, high):
        if cells[row] < 0:
            continue
        total = 0.0
        for i in _row_entries(starts, row):
            if gene_index[genes[i]] < 0:
                continue
            if values[i] < _TABLE_SIZE and values[i] == np.uint64(values[i]):
                total += _EXPM1_HARMONIC_TABLE[np.uint64(values[i])]
            else:
                total += math.expm1(_harmonic(values[i]))
        out[cells[row]] += total


@kernel
def cell_residual_squares(
    tile: TileArrays,
    gene_index: Indices,
    low: int,
    high: int,
    basis: Floats,
    coefficients: Floats,
    precision: Floats,
    out: Floats,
) -> None:
    """Add the sparse part of each cell's Σ precision·(S + dense)² over genes to ``out`` (cells,).

    That part is Σ precision·S·(S + 2·dense), where dense = basis[cell] · coefficients[gene].
    """
    cells, starts, genes, values = tile
    for row in range(low, high):
        cell = cells[row]
        if cell < 0:
            continue
        total = 0.0
        for i in _row_entries(starts, row):
            gene = gene_index[genes[i]]
            if gene < 0:
                continue
            dense = 0.0
            for k in range(basis.shape[1]):
                dense += basis[cell, k] * coefficients[gene, k]
            harmonic = _harmonic(values[i])
            total += precision[gene] * harmonic * (harmonic + 2 * dense)
        out[cell] += total


@kernel
def weighted_gene_sums(
    tile: TileArrays,
    gene_index: Indices,
    low: int,
    high: int,
    log_weight: Floats,
    power: Floats,
    donor: Indices,
    basis: Floats,
    covariates: Floats,
    donorwise_covariates: Floats,
    by_donor: Floats,
    squares: Floats,
    cross: Floats,
    cross_by_donor: Floats,
    basis_cross: Floats,
) -> None:
    """Add the sums of y = W·S as ``gene_sums`` does, and yᵀ(W·basis) to ``basis_cross``.

    The weight is W = exp(power[gene] · log_weight[cell]).
    """
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        cell = cells[row]
        if cell < 0:
            continue
        donor_sums = by_donor[donor[cell]]
        cell_basis = basis[cell]
        cell_covariates = covariates[cell]
        donor_cross = cross_by_donor[donor[cell]]
        cell_donorwise = donorwise_covariates[cell]
        for i in _row_entries_between(starts, genes, row, low, high):
            gene = gene_index[genes[i]]
            if gene < 0:
                continue
            weight = math.exp(power[gene] * log_weight[cell])
            y = weight * _harmonic(values[i])
            donor_sums[gene] += y
            squares[gene] += y * y
            for k in range(len(cell_basis)):
                basis_cross[gene, k] += weight * y * cell_basis[k]
            for k in range(len(cell_covariates)):
                cross[gene, k] += y * cell_covariates[k]
            for k in range(len(cell_donorwise)):
                donor_cross[gene, k] += y * cell_donorwise[k]
