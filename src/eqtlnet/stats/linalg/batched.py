"""Linear algebra on stacks of matrices so small that a call to LAPACK costs more than the work."""

import math

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.compiled import kernel

# A pivot under this fraction of its diagonal entry is taken for rounding error. Set by judgement.
_PIVOT_TOLERANCE = 1e-9


def solve_batched(matrices: Floats, right_sides: Floats) -> Floats:
    """Solve A X = B for matrices A (..., n, n) and right-hand sides B (..., n, k)."""
    size = matrices.shape[-1]
    augmented = np.concatenate([matrices, right_sides], axis=-1)
    _gauss_jordan(augmented.reshape(-1, size, augmented.shape[-1]))
    return augmented[..., size:]


def cholesky_whiten(covariances: Floats, vectors: Floats) -> tuple[Floats, Floats]:
    """Whiten vectors (..., n) by the Cholesky factors of semidefinite covariances (..., n, n).

    Returns
    -------
    factors
        The lower Cholesky factors L. A direction with no variance gets a column of zeros.
    white
        L⁻¹ times each vector, with 0 for such a direction.
    """
    size = vectors.shape[-1]
    factors = covariances.copy()
    white = vectors.copy()
    _cholesky_and_substitute(factors.reshape(-1, size, size), white.reshape(-1, size))
    return factors, white


@kernel
def _gauss_jordan(stack: Floats) -> None:
    """Reduce each augmented matrix [A | B] to [I | A⁻¹B] in place, with partial pivoting."""
    size, width = stack.shape[1:]
    for i in range(len(stack)):
        for k in range(size):
            pivot_row = k
            for row in range(k + 1, size):
                if abs(stack[i, row, k]) > abs(stack[i, pivot_row, k]):
                    pivot_row = row
            inverse_pivot = 1 / stack[i, pivot_row, k]
            for column in range(k, width):
                scaled = stack[i, pivot_row, column] * inverse_pivot
                stack[i, pivot_row, column] = stack[i, k, column]
                stack[i, k, column] = scaled
            for row in range(size):
                if row != k:
                    factor = stack[i, row, k]
                    # Unsigned indices spare Numba its check for negative ones.
                    for column in range(np.uint64(k), np.uint64(width)):
                        stack[i, row, column] -= factor * stack[i, k, column]


@kernel
def _cholesky_and_substitute(stack: Floats, vectors: Floats) -> None:
    """Overwrite each matrix with its Cholesky factor L, and each vector with L⁻¹ times it."""
    size = stack.shape[1]
    for i in range(len(stack)):
        for k in range(size):
            pivot = stack[i, k, k]
            for j in range(k):
                pivot -= stack[i, k, j] ** 2
                vectors[i, k] -= stack[i, k, j] * vectors[i, j]
            has_variance = pivot > _PIVOT_TOLERANCE * abs(stack[i, k, k])
            inverse_root = 1 / math.sqrt(pivot) if has_variance else 0.0
            stack[i, k, k] = pivot * inverse_root
            vectors[i, k] *= inverse_root
            for row in range(k + 1, size):
                entry = stack[i, row, k]
                for j in range(k):
                    entry -= stack[i, row, j] * stack[i, k, j]
                stack[i, row, k] = entry * inverse_root
                stack[i, k, row] = 0.0
