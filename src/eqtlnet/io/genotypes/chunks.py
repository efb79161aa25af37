"""A long table that is stored as chunks of consecutive rows."""

from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

import numpy as np

from eqtlnet.arrays import Indices, offsets_from_sizes

Chunk = TypeVar("Chunk")


class ChunkedRows(Generic[Chunk]):
    """Chunks of consecutive rows, which are fetched on demand because they may be on disk."""

    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._fetchers: list[Callable[[], Chunk]] = []

    def __iter__(self) -> Iterator[Chunk]:
        return (fetch() for fetch in self._fetchers)

    def append(self, n_rows: int, fetch: Callable[[], Chunk]) -> None:
        """Add a chunk of ``n_rows`` rows, given as the function that fetches it."""
        self._sizes.append(n_rows)
        self._fetchers.append(fetch)

    def locate(self, rows: Indices) -> Iterator[tuple[Chunk, Indices | slice]]:
        """Yield each chunk that has some of the ascending ``rows``, and their indices within it.

        Consecutive indices come as a slice, which can be taken without a copy. If ``rows`` is
        empty, the first chunk comes with an empty slice, so that the caller still gets the columns.
        """
        if len(rows) == 0:
            yield self._fetchers[0](), slice(0, 0)
        offsets = offsets_from_sizes(np.array(self._sizes))
        bounds = np.searchsorted(rows, offsets)
        for i in np.flatnonzero(np.diff(bounds)):
            local_rows = rows[bounds[i] : bounds[i + 1]] - offsets[i]
            start = local_rows[0]
            stop = local_rows[-1] + 1
            is_consecutive = stop - start == len(local_rows)
            yield self._fetchers[i](), slice(start, stop) if is_consecutive else local_rows
