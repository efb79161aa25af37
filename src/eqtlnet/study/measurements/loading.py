"""Reads the expression file in one pass, and sorts its values into a sparse matrix per group."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Indices, Mask, indices_by_label
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.expression.matrix import CellMatrix, ExpressionTile
from eqtlnet.expression.value_scale import are_whole_counts
from eqtlnet.io.expression import Expression
from eqtlnet.study.joining.metadata import StudyMetadata

_UINT16_MAX = np.iinfo(np.uint16).max


@dataclass
class ValueFlags:
    """The kinds of value, other than counts, that the expression holds."""

    has_missing: Mask  # (groups, genes): some value is NaN
    has_infinite: Mask  # (groups, genes)
    has_negative: bool = False  # among the finite values
    has_only_counts: bool = True  # every finite value is whole and not negative

    def update(self, group_index: int, tile: ExpressionTile) -> None:
        """Take account of one more tile of a group."""
        values = tile.values
        if values.dtype == np.uint16:  # only counts are stored in this type
            return
        self.has_missing[group_index, tile.genes[np.isnan(values)]] = True
        self.has_infinite[group_index, tile.genes[np.isinf(values)]] = True
        self.has_negative |= bool((np.isfinite(values) & (values < 0)).any())
        if self.has_only_counts:
            self.has_only_counts = are_whole_counts(values)


@dataclass(frozen=True)
class LoadedCells:
    """The expression of every group, before quality control."""

    rows: list[Indices]  # per group, its cells' rows in the expression file
    matrices: list[CellMatrix]  # per group, (its cells, all genes)
    flags: ValueFlags

    def keep_rows(self, is_kept: Mask) -> "LoadedCells":
        """Keep the marked rows of the expression file."""
        matrices = [
            matrix.keep_cells(is_kept[rows])
            for rows, matrix in zip(self.rows, self.matrices, strict=True)
        ]
        return replace(self, rows=[rows[is_kept[rows]] for rows in self.rows], matrices=matrices)


def load_cells(
    expression: Expression, metadata: StudyMetadata, scratch: Scratch, advance: Advance
) -> LoadedCells:
    """Read the cells that belong to a group. Tiles that exceed the memory spill to ``scratch``."""
    n_groups = len(metadata.group_names)
    n_genes = len(expression.gene_ids)
    group_rows, index_in_group = _split_rows(metadata.group_index, n_groups)
    group_tiles: list[list[Callable[[], ExpressionTile]]] = [[] for _ in range(n_groups)]
    flags = ValueFlags(
        has_missing=np.zeros((n_groups, n_genes), bool),
        has_infinite=np.zeros((n_groups, n_genes), bool),
    )
    for block in expression.blocks():
        block_rows = block.first_cell + np.arange(block.values.shape[0])
        has_values = np.diff(block.values.indptr) > 0
        row_groups = np.where(has_values, metadata.group_index[block_rows], -1)
        for group_index, members in indices_by_label(row_groups).items():
            if group_index < 0:
                continue
            is_whole_block = len(members) == len(block_rows)
            values = block.values if is_whole_block else block.values[members]
            cell_index = index_in_group[block_rows[members]]
            tile = _compact_tile(values, cell_index, block.first_gene, n_genes)
            flags.update(group_index, tile)
            group_tiles[group_index].append(scratch.store(tile, tile.nbytes))
        advance(block.values.nnz)
    matrices = [
        CellMatrix.from_tiles(tiles, len(rows), n_genes)
        for tiles, rows in zip(group_tiles, group_rows, strict=True)
    ]
    return LoadedCells(group_rows, matrices, flags)


def _split_rows(group_index: Indices, n_groups: int) -> tuple[list[Indices], Indices]:
    """Return the rows of each group, and each row's index within its group."""
    rows_by_group = indices_by_label(group_index)
    group_rows = [rows_by_group.get(group, np.empty(0, int)) for group in range(n_groups)]
    index_in_group = np.zeros(len(group_index), np.int32)
    for rows in group_rows:
        index_in_group[rows] = np.arange(len(rows))
    return group_rows, index_in_group


def _compact_tile(
    values: sparse.csr_array, cell_index: Indices, first_gene: int, n_genes: int
) -> ExpressionTile:
    """Store rows whose columns start at ``first_gene``, in the smallest types that are exact."""
    gene_index = values.indices.astype(np.uint16 if n_genes <= _UINT16_MAX else np.uint32)
    if first_gene:
        gene_index += first_gene
    return ExpressionTile(
        cell_index, values.indptr.astype(np.int64), gene_index, _downcast(values.data)
    )


def _downcast(values: Array) -> Array:
    """Return 16-bit counts where they are exact, and otherwise floats that lose nothing."""
    with np.errstate(invalid="ignore"):
        counts = values.astype(np.uint16)
    if (counts == values).all():
        return counts
    return values.astype(np.float32 if values.dtype == np.float32 else np.float64)
