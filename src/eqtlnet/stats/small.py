"""Stacks of small matrices, for which a call to LAPACK costs more than the arithmetic."""

import math

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.compiled import kernel

_NEGLIGIBLE = 1e-9  # a pivot's share of its diagonal entry


def solved(matrices: Floats, sides: Floats) -> Floats:
    """Solve (..., n, n) for (..., n, k), by elimination with partial pivoting."""
    size = matrices.shape[-1]
    both = np.concatenate([matrices, sides], axis=-1)
    _eliminate(both.reshape(-1, size, both.shape[-1]))
    return both[..., size:]


def whitened(covariances: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Return Cholesky's L of semidefinite matrices, and L⁻¹ times each vector.

    A direction with no variance gets a column of zeros in L, and 0 in the result.
    """
    size, roots, white = vectors.shape[-1], covariances.copy(), vectors.copy()
    _factor(roots.reshape(-1, size, size), white.reshape(-1, size))
    return roots, white


@kernel
def _eliminate(stack: Floats) -> None:
    size, width = stack.shape[1:]
    for i in range(len(stack)):
        for k in range(size):
            best = k
            for row in range(k + 1, size):
                if abs(stack[i, row, k]) > abs(stack[i, best, k]):
                    best = row
            inverse = 1 / stack[i, best, k]
            for column in range(k, width):
                value = stack[i, best, column] * inverse
                stack[i, best, column] = stack[i, k, column]
                stack[i, k, column] = value
            for row in range(size):
                if row != k:
                    factor = stack[i, row, k]
                    for column in range(np.uint64(k), np.uint64(width)):
                        stack[i, row, column] -= factor * stack[i, k, column]


@kernel
def _factor(stack: Floats, vectors: Floats) -> None:
    size = stack.shape[1]
    for i in range(len(stack)):
        for k in range(size):
            pivot = stack[i, k, k]
            for j in range(k):
                pivot -= stack[i, k, j] ** 2
                vectors[i, k] -= stack[i, k, j] * vectors[i, j]
            inverse = 1 / math.sqrt(pivot) if pivot > _NEGLIGIBLE * abs(stack[i, k, k]) else 0.0
            stack[i, k, k] = pivot * inverse
            vectors[i, k] *= inverse
            for row in range(k + 1, size):
                value = stack[i, row, k]
                for j in range(k):
                    value -= stack[i, row, j] * stack[i, k, j]
                stack[i, row, k], stack[i, k, row] = value * inverse, 0.0
