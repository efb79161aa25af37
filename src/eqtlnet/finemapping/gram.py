"""Correlations between variants. A row is computed when it is first wanted, and kept."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

# x; the kept rows; each variant's place among them, or -1, and then the number of rows written.
Gram = tuple[Floats, Floats, Indices]
_MOST_ROWS = 1024
_ALL_AT_ONCE = 256


def new_gram(x: Floats, ahead: int) -> Gram:
    """The first ``ahead`` rows come from one product, which costs as much as a few single rows."""
    count = len(x)
    ahead = count if count <= _ALL_AT_ONCE else ahead
    rows, places = np.empty((min(count, _MOST_ROWS), count), x.dtype), np.full(count + 1, -1)
    np.matmul(x[:ahead], x.T, out=rows[:ahead])
    places[:ahead], places[-1] = np.arange(ahead), ahead
    return x, rows, places


@inlined
def gram_row(gram: Gram, variant: int) -> Floats:
    """Return a row, which lasts until the next call."""
    if gram[2][variant] < 0:
        _add_row(gram, variant)
    return gram[1][gram[2][variant]]


@kernel
def _add_row(gram: Gram, variant: int) -> None:
    x, rows, places = gram
    if places[-1] == len(rows):
        places[:] = -1
        places[-1] = 0
    np.dot(x, x[variant], rows[places[-1]])
    places[variant] = places[-1]
    places[-1] += 1
