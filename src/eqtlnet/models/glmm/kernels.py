"""The compiled loops of a pass over cells that are sorted by unit.

Both work on a run of consecutive cells. ``starts`` gives the first cell of every unit, counted from
the start of the run, so it is negative for units that began earlier.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel

CELLS_PER_PRODUCT = 192  # few enough that their products of columns stay in cache
_MAX_PREDICTOR = 200.0  # exp(200) and its square are finite


@kernel
def predict_cells(basis: Floats, offset: Floats, starts: Indices, theta: Floats) -> Floats:
    """Return η (cells, genes), from ``basis`` (cells, k) and ``theta`` (units, k, genes)."""
    eta = np.empty((len(basis), theta.shape[2]))
    unit = np.searchsorted(starts, 0, side="right") - 1
    start = 0
    while start < len(basis):
        stop = min(starts[unit + 1], len(basis))
        np.dot(basis[start:stop], theta[unit], eta[start:stop])
        unit += 1
        start = stop
    for cell in range(len(eta)):
        for gene in range(eta.shape[1]):
            eta[cell, gene] = min(eta[cell, gene] + offset[cell], _MAX_PREDICTOR)
    return eta


@kernel
def accumulate_products(basis: Floats, starts: Indices, weights: Floats, sums: Floats) -> None:
    """Add weighted products of the basis's columns to ``sums`` (units, products, genes).

    ``weights`` is (cells, genes). The products are the upper triangle of the columns' outer
    product, row by row. If ``sums`` is too narrow for them all, it takes only the first row, or
    only the first entry.
    """
    width = basis.shape[1]
    n_products, n_genes = sums.shape[1:]
    buffer = np.empty(n_products * CELLS_PER_PRODUCT)
    partial_sums = np.empty((n_products, n_genes))
    unit = np.searchsorted(starts, 0, side="right") - 1
    start = 0
    while start < len(basis):
        stop = min(starts[unit + 1], len(basis), start + CELLS_PER_PRODUCT)
        n_cells = stop - start
        products = buffer[: n_products * n_cells].reshape(n_products, n_cells)
        # The first column is 1, so the first products are the columns themselves.
        for cell in range(n_cells):
            for a in range(min(width, n_products)):
                products[a, cell] = basis[start + cell, a]
        if n_products > width:
            row = width
            for a in range(1, width):
                for b in range(a, width):
                    column_a = products[a]
                    column_b = products[b]
                    product = products[row]
                    for cell in range(n_cells):
                        product[cell] = column_a[cell] * column_b[cell]
                    row += 1
        np.dot(products, weights[start:stop], partial_sums)
        total = sums[unit].ravel()
        addend = partial_sums.ravel()
        for i in range(len(total)):
            total[i] += addend[i]
        if stop == starts[unit + 1]:
            unit += 1
        start = stop
