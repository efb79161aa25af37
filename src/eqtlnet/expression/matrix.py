"""Expression as a stream of sparse tiles, which may live in memory or on disk."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Indices, Mask
from eqtlnet.execute.workers import Workers

_FEWEST_VALUES_TO_SHARE = 50_000


@dataclass(frozen=True)
class Tile:
    """Some of the non-zero values, in compressed rows with ascending genes.

    Each value of the matrix is in exactly one tile, but a cell may be spread over several.
    """

    cells: Indices
    starts: Indices
    genes: Indices
    values: Array

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.starts.nbytes + self.genes.nbytes + self.values.nbytes


@dataclass(frozen=True)
class CellMatrix:
    """A cells × genes matrix. Dropping cells or genes changes two index arrays, never the tiles.

    A pass calls ``kernel(tile, gene_index, low, high, *arguments)``, where ``tile`` is a tuple of
    a tile's four arrays, and the index of a dropped cell or gene is -1. Threads get disjoint
    ranges from ``low`` to ``high``, so they share output arrays and sum in a fixed order.
    """

    tiles: list[Callable[[], Tile]]
    cell_index: Indices
    gene_index: Indices

    @classmethod
    def of(cls, tiles: list[Callable[[], Tile]], n_cells: int, n_genes: int) -> "CellMatrix":
        return cls(tiles, np.arange(n_cells, dtype=np.int32), np.arange(n_genes, dtype=np.int32))

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int((self.cell_index >= 0).sum()), int((self.gene_index >= 0).sum())

    def keep_cells(self, keep: Mask) -> "CellMatrix":
        return replace(self, cell_index=_renumbered(keep)[self.cell_index])

    def in_order(self, cells: Indices) -> "CellMatrix":
        """Number the cells by their places in this permutation."""
        places = np.append(np.argsort(cells), -1).astype(np.int32)
        return replace(self, cell_index=places[self.cell_index])

    def keep_genes(self, keep: Mask) -> "CellMatrix":
        return replace(self, gene_index=_renumbered(keep)[self.gene_index])

    def take_genes(self, genes: Indices | slice) -> "CellMatrix":
        """Keep the genes at these ascending places."""
        keep = np.zeros(self.shape[1], bool)
        keep[genes] = True
        return self.keep_genes(keep)

    def sum_by_cell(self, workers: Workers, kernel: Callable[..., None], *arguments: Any) -> None:
        """Run a kernel that writes to cells, over ranges of each tile's rows."""
        for tile in self._arrays():
            shares = np.linspace(0, len(tile[2]), _threads(tile, workers) + 1)
            self._run(workers, kernel, tile, np.searchsorted(tile[1], shares), arguments)

    def sum_by_gene(self, workers: Workers, kernel: Callable[..., None], *arguments: Any) -> None:
        """Run a kernel that writes to genes, over ranges of stored gene numbers."""
        kept = np.flatnonzero(self.gene_index >= 0)
        for tile in self._arrays() if len(kept) else ():
            sample = np.sort(tile[2][:: len(tile[2]) // 1009 + 1])
            sample = sample[self.gene_index[sample] >= 0]
            count = min(_threads(tile, workers), 1 + len(sample))
            inner = sample[np.arange(1, count) * len(sample) // count]
            self._run(workers, kernel, tile, [kept[0], *inner, kept[-1] + 1], arguments)

    def _arrays(self) -> Iterator[tuple[Array, Array, Array, Array]]:
        for fetch in self.tiles:
            tile = fetch()
            yield self.cell_index[tile.cells], tile.starts, tile.genes, tile.values

    def _run(
        self, workers: Workers, kernel: Callable[..., None], tile: Any, cuts: Any, arguments: Any
    ) -> None:
        def work(span: tuple[int, int]) -> None:
            kernel(tile, self.gene_index, int(span[0]), int(span[1]), *arguments)

        (workers if len(cuts) > 2 else Workers()).run(work, pairwise(cuts))


def _threads(tile: tuple[Array, ...], workers: Workers) -> int:
    return min(workers.count, 1 + len(tile[2]) // _FEWEST_VALUES_TO_SHARE)


def _renumbered(keep: Mask) -> Indices:
    # The extra last entry is what an index of -1 finds.
    return np.append(np.where(keep, np.cumsum(keep) - 1, -1), -1).astype(np.int32)
