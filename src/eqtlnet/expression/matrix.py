"""Holds expression as a stream of sparse tiles, which may live in memory or on disk."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Indices, Mask
from eqtlnet.execute.workers import Workers

# These two affect only speed. A tile gets one more thread for each so many values.
_VALUES_PER_THREAD = 50_000
# The genes of about this many of a tile's values are sampled, to give threads equal work.
_N_SAMPLED_VALUES = 1009


@dataclass(frozen=True)
class ExpressionTile:
    """Some of a matrix's non-zero values, in compressed sparse rows (CSR).

    Each value of the matrix is in exactly one tile, but a cell may be spread over several.

    Attributes
    ----------
    cells
        (rows,): the stored number of each row's cell.
    row_starts
        (rows + 1,): where each row starts in ``genes`` and ``values``, and where the last ends.
    genes
        (values,): the stored number of each value's gene, ascending within a row.
    values
        (values,): the counts, or other measures of expression.
    """

    cells: Indices
    row_starts: Indices
    genes: Indices
    values: Array

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.row_starts.nbytes + self.genes.nbytes + self.values.nbytes


@dataclass(frozen=True)
class CellMatrix:
    """A cells × genes matrix. Dropping cells or genes changes two index arrays, never the tiles.

    A pass over the matrix calls ``kernel(tile, gene_index, low, high, *arguments)``. There ``tile``
    is a tuple of a tile's four arrays, with ``cell_index`` already applied to its cells. Threads
    get disjoint ranges from ``low`` to ``high``, so they can share output arrays, and every sum is
    taken in the same order whatever the number of threads.

    Attributes
    ----------
    tile_fetchers
        For each tile, a function that fetches it.
    cell_index, gene_index
        For each stored cell or gene, its row or column in this matrix, or -1 if it was dropped.
    """

    tile_fetchers: list[Callable[[], ExpressionTile]]
    cell_index: Indices
    gene_index: Indices

    @classmethod
    def from_tiles(
        cls, tiles: list[Callable[[], ExpressionTile]], n_cells: int, n_genes: int
    ) -> "CellMatrix":
        """Make a matrix of all the tiles' cells and genes, in their stored order."""
        return cls(tiles, np.arange(n_cells, dtype=np.int32), np.arange(n_genes, dtype=np.int32))

    @cached_property
    def shape(self) -> tuple[int, int]:
        return int((self.cell_index >= 0).sum()), int((self.gene_index >= 0).sum())

    def keep_cells(self, is_kept: Mask) -> "CellMatrix":
        return replace(self, cell_index=_new_indices(is_kept)[self.cell_index])

    def keep_genes(self, is_kept: Mask) -> "CellMatrix":
        return replace(self, gene_index=_new_indices(is_kept)[self.gene_index])

    def take_genes(self, genes: Indices | slice) -> "CellMatrix":
        """Keep the genes with these ascending indices."""
        is_kept = np.zeros(self.shape[1], bool)
        is_kept[genes] = True
        return self.keep_genes(is_kept)

    def reorder_cells(self, order: Indices) -> "CellMatrix":
        """Permute the cells, so that row i of the result is row ``order[i]`` of this matrix."""
        new_indices = np.append(np.argsort(order), -1).astype(np.int32)
        return replace(self, cell_index=new_indices[self.cell_index])

    def sum_by_cell(self, workers: Workers, kernel: Callable[..., None], *arguments: Any) -> None:
        """Run a kernel that writes to cells. Its ``low`` and ``high`` are rows of the tile."""
        for tile in self._fetch_tiles():
            value_bounds = np.linspace(0, len(tile.genes), _n_threads(tile, workers) + 1)
            row_bounds = np.searchsorted(tile.row_starts, value_bounds)
            self._run_kernel(workers, kernel, tile, row_bounds, arguments)

    def sum_by_gene(self, workers: Workers, kernel: Callable[..., None], *arguments: Any) -> None:
        """Run a kernel that writes to genes. Its ``low`` and ``high`` are stored gene numbers."""
        kept_genes = np.flatnonzero(self.gene_index >= 0)
        if len(kept_genes) == 0:
            return
        for tile in self._fetch_tiles():
            # Quantiles of the values' genes give each thread about as many values.
            stride = len(tile.genes) // _N_SAMPLED_VALUES + 1
            sampled_genes = np.sort(tile.genes[::stride])
            sampled_genes = sampled_genes[self.gene_index[sampled_genes] >= 0]
            n_threads = min(_n_threads(tile, workers), 1 + len(sampled_genes))
            quantiles = sampled_genes[np.arange(1, n_threads) * len(sampled_genes) // n_threads]
            gene_bounds = [kept_genes[0], *quantiles, kept_genes[-1] + 1]
            self._run_kernel(workers, kernel, tile, gene_bounds, arguments)

    def _fetch_tiles(self) -> Iterator[ExpressionTile]:
        """Yield each tile, with its cells numbered as the rows of this matrix."""
        for fetch in self.tile_fetchers:
            tile = fetch()
            yield ExpressionTile(
                self.cell_index[tile.cells], tile.row_starts, tile.genes, tile.values
            )

    def _run_kernel(
        self,
        workers: Workers,
        kernel: Callable[..., None],
        tile: ExpressionTile,
        bounds: Sequence[int] | Indices,
        arguments: tuple[Any, ...],
    ) -> None:
        """Run a kernel on one tile, in a thread for each range between consecutive ``bounds``."""
        arrays = tile.cells, tile.row_starts, tile.genes, tile.values

        def run_range(limits: tuple[int, int]) -> None:
            low, high = limits
            kernel(arrays, self.gene_index, int(low), int(high), *arguments)

        if len(bounds) <= 2:  # one range needs no thread of its own
            workers = Workers()
        workers.run(run_range, pairwise(bounds))


def _n_threads(tile: ExpressionTile, workers: Workers) -> int:
    return min(workers.count, 1 + len(tile.genes) // _VALUES_PER_THREAD)


def _new_indices(is_kept: Mask) -> Indices:
    """Return each item's index among those that are kept, or -1.

    There is an extra -1 at the end, so that looking up an item that is already dropped gives -1.
    """
    return np.append(np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1).astype(np.int32)


def tile_from_counts(
    counts: sparse.csr_matrix, cells: Indices, first_gene: int = 0
) -> ExpressionTile:
    """Return counts (cells, genes) as a tile of these cells, and of genes from ``first_gene``."""
    return ExpressionTile(
        cells=cells.astype(np.int32),
        row_starts=counts.indptr.astype(np.int64),
        genes=(counts.indices + first_gene).astype(np.uint32),
        values=counts.data.astype(np.float32),
    )
