"""The LD (Gram) matrix of a locus, whose rows are computed on first use and cached.

Sparse methods read the rows of only those few variants that ever enter a model.
"""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

_MAX_CACHED_ROWS = 1024
_MAX_VARIANTS_FOR_FULL_MATRIX = 256


class Gram(NamedTuple):
    """A cache of rows of x·xᵀ.

    Attributes
    ----------
    x
        Unit-length genotypes (variants, donors).
    rows
        The cached rows (capacity, variants).
    cache_index
        Each variant's index in ``rows``, or -1. A last, extra entry counts the rows in use: it is
        stored here because a kernel cannot assign to a tuple's field.
    """

    x: Floats
    rows: Floats
    cache_index: Indices


def new_gram(x: Floats, n_precomputed: int) -> Gram:
    """Return a cache that already has its first rows, or all rows if the locus is small.

    Those come from one matrix product, which costs as much as a few single rows.
    """
    n_variants = len(x)
    if n_variants <= _MAX_VARIANTS_FOR_FULL_MATRIX:
        n_precomputed = n_variants
    rows = np.empty((min(n_variants, _MAX_CACHED_ROWS), n_variants), x.dtype)
    np.matmul(x[:n_precomputed], x.T, out=rows[:n_precomputed])
    cache_index = np.full(n_variants + 1, -1)
    cache_index[:n_precomputed] = np.arange(n_precomputed)
    cache_index[-1] = n_precomputed
    return Gram(x, rows, cache_index)


@inlined
def gram_row(gram: Gram, variant: int) -> Floats:
    """Return a variant's correlations with all variants. The next call may overwrite them."""
    if gram.cache_index[variant] < 0:
        _add_row(gram, variant)
    return gram.rows[gram.cache_index[variant]]


@kernel
def _add_row(gram: Gram, variant: int) -> None:
    """Compute and cache a variant's row, first emptying the cache if it is full."""
    x, rows, cache_index = gram
    if cache_index[-1] == len(rows):
        cache_index[:] = -1
        cache_index[-1] = 0
    np.dot(x, x[variant], rows[cache_index[-1]])
    cache_index[variant] = cache_index[-1]
    cache_index[-1] += 1
