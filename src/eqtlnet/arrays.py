"""Array types, and the index arithmetic that several packages share."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def slices_by_weight(offsets: Indices, most: int) -> Iterator[slice]:
    """Cut items with cumulative weights ``offsets`` (n + 1) into runs that weigh up to ``most``.

    An item that is heavier than that gets a run of its own.
    """
    start, count = 0, len(offsets) - 1
    while start < count:
        fits = int(np.searchsorted(offsets, int(offsets[start]) + most, side="right")) - 1
        stop = max(start + 1, fits)
        yield slice(start, stop)
        start = stop


def offsets_of(sizes: Array) -> Indices:
    """Return where each of consecutive runs with these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def positions_by_label(labels: Indices) -> dict[int, Indices]:
    """Return the ascending positions of each distinct label."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple
