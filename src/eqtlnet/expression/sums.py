"""Compiled passes over the non-zero values. ``CellMatrix`` describes how they are called."""

import math

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import inlined, kernel

TileArrays = tuple[Indices, Indices, Indices, Array]
AS_IS, LOG1P, HARMONIC, ASINH_ROOT = range(4)

_TABULATED = 256
_SERIES_FROM = 8
_HARMONIC = special.digamma(1.0 + np.arange(_TABULATED)) + np.euler_gamma
_EXP_HARMONIC = np.expm1(_HARMONIC)


@inlined
def _harmonic(count: float) -> float:
    """Return ψ(1 + count) - ψ(1)."""
    if count < _TABULATED and count == np.uint64(count):
        return _HARMONIC[np.uint64(count)]
    # ψ(x) = ψ(x + 1) - 1/x takes a small count that is not whole to where the series is exact.
    large, total = float(count), np.euler_gamma
    while large < _SERIES_FROM:
        large += 1
        total -= 1 / large
    inverse = 1.0 / large
    return total + math.log(large) + inverse * (0.5 - inverse * (1 / 12 - inverse**2 / 120))


@inlined
def _row(starts: Indices, row: int) -> range:
    # Unsigned positions spare the check for negative indices.
    return range(np.uint64(starts[row]), np.uint64(starts[row + 1]))


@inlined
def _row_within(starts: Indices, genes: Indices, row: int, low: int, high: int) -> range:
    start = starts[row]
    own = genes[start : starts[row + 1]]
    first, last = np.searchsorted(own, low), np.searchsorted(own, high)
    return range(np.uint64(start + first), np.uint64(start + last))


@kernel
def cell_totals(tile: TileArrays, index: Indices, low: int, high: int, out: Floats) -> None:
    """Add each cell's detected genes and its sum to ``out`` (2, cells)."""
    cells, starts, genes, values = tile
    for row in range(low, high):
        if cells[row] < 0:
            continue
        detected, total = 0, 0.0
        for i in _row(starts, row):
            if index[genes[i]] >= 0 and abs(values[i]) > 0:
                detected += 1
                total += values[i]
        out[0, cells[row]] += detected
        out[1, cells[row]] += total


@kernel
def detections(
    tile: TileArrays, index: Indices, low: int, high: int, donor: Indices, out: Indices
) -> None:
    """Count in ``out`` (donors, genes) the cells with a value that is neither 0 nor missing."""
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        own = out[donor[cells[row]]]
        for i in _row_within(starts, genes, row, low, high):
            gene = index[genes[i]]
            if gene >= 0 and abs(values[i]) > 0:
                own[gene] += 1


@kernel
def gather_by_gene(
    tile: TileArrays, index: Indices, low: int, high: int, ends: Indices, rows: Indices, out: Floats
) -> None:
    """Append each gene's non-zero values and their cells at its place in ``ends``."""
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        if cells[row] < 0:
            continue
        for i in _row_within(starts, genes, row, low, high):
            gene = index[genes[i]]
            if gene >= 0 and values[i] != 0:
                rows[ends[gene]], out[ends[gene]] = cells[row], values[i]
                ends[gene] += 1


@kernel
def gene_sums(
    tile: TileArrays,
    index: Indices,
    low: int,
    high: int,
    transform: int,
    scale: Floats,
    donor: Indices,
    covariates: Floats,
    loads: Floats,
    by_donor: Floats,
    squares: Floats,
    cross: Floats,
    loaded: Floats,
) -> None:
    """Add Zᵀy (donors, genes), yᵀy, yᵀC and each donor's yᵀloads (donors, genes, k).

    Here y = transform(value · the cell's scale).
    """
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        cell = cells[row]
        if cell < 0:
            continue
        own, own_covariates = by_donor[donor[cell]], covariates[cell]
        own_loaded, own_loads = loaded[donor[cell]], loads[cell]
        for i in _row_within(starts, genes, row, low, high):
            gene = index[genes[i]]
            if gene < 0:
                continue
            if transform == HARMONIC:
                y = _harmonic(values[i])
            elif transform == LOG1P:
                y = math.log1p(values[i] * scale[cell])
            elif transform == ASINH_ROOT:
                y = math.asinh(math.sqrt(values[i] * scale[cell]))
            else:
                y = float(values[i])
            own[gene] += y
            squares[gene] += y * y
            for k in range(len(own_covariates)):
                cross[gene, k] += y * own_covariates[k]
            for k in range(len(own_loads)):
                own_loaded[gene, k] += y * own_loads[k]


@kernel
def cell_exponentials(tile: TileArrays, index: Indices, low: int, high: int, out: Floats) -> None:
    """Add each cell's Σ (exp S - 1), with S the harmonic number of a count."""
    cells, starts, genes, values = tile
    for row in range(low, high):
        if cells[row] < 0:
            continue
        total = 0.0
        for i in _row(starts, row):
            if index[genes[i]] < 0:
                continue
            if values[i] < _TABULATED and values[i] == np.uint64(values[i]):
                total += _EXP_HARMONIC[np.uint64(values[i])]
            else:
                total += math.expm1(_harmonic(values[i]))
        out[cells[row]] += total


@kernel
def cell_residual_squares(
    tile: TileArrays,
    index: Indices,
    low: int,
    high: int,
    basis: Floats,
    loadings: Floats,
    precision: Floats,
    out: Floats,
) -> None:
    """Add each cell's Σ precision·S·(S + 2f), where f = basis[cell] · loadings[gene]."""
    cells, starts, genes, values = tile
    for row in range(low, high):
        cell = cells[row]
        if cell < 0:
            continue
        total = 0.0
        for i in _row(starts, row):
            gene = index[genes[i]]
            if gene < 0:
                continue
            dense = 0.0
            for k in range(basis.shape[1]):
                dense += basis[cell, k] * loadings[gene, k]
            s = _harmonic(values[i])
            total += precision[gene] * s * (s + 2 * dense)
        out[cell] += total


@kernel
def weighted_gene_sums(
    tile: TileArrays,
    index: Indices,
    low: int,
    high: int,
    log_weight: Floats,
    power: Floats,
    donor: Indices,
    basis: Floats,
    covariates: Floats,
    loads: Floats,
    by_donor: Floats,
    squares: Floats,
    cross: Floats,
    loaded: Floats,
    basis_cross: Floats,
) -> None:
    """With W = weight[cell] ** power[gene] and y = W·S, add ``gene_sums`` and (W·y)ᵀbasis."""
    cells, starts, genes, values = tile
    for row in range(len(cells)):
        cell = cells[row]
        if cell < 0:
            continue
        own, own_basis, own_covariates = by_donor[donor[cell]], basis[cell], covariates[cell]
        own_loaded, own_loads = loaded[donor[cell]], loads[cell]
        for i in _row_within(starts, genes, row, low, high):
            gene = index[genes[i]]
            if gene < 0:
                continue
            weight = math.exp(power[gene] * log_weight[cell])
            y = weight * _harmonic(values[i])
            own[gene] += y
            squares[gene] += y * y
            for k in range(len(own_basis)):
                basis_cross[gene, k] += weight * y * own_basis[k]
            for k in range(len(own_covariates)):
                cross[gene, k] += y * own_covariates[k]
            for k in range(len(own_loads)):
                own_loaded[gene, k] += y * own_loads[k]
