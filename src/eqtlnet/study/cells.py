"""The one pass over the expression file, which sorts its values into each group's tiles."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Array, Indices, Mask, positions_by_label
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.expression.matrix import CellMatrix, Tile
from eqtlnet.expression.scale import are_whole
from eqtlnet.io.expression import Expression
from eqtlnet.study.roster import Roster

_SHORT = np.iinfo(np.uint16).max


@dataclass(frozen=True)
class LoadedCells:
    """Per group: its rows of the expression, their matrix, and the genes with NaN or infinity."""

    rows: list[Indices]
    matrices: list[CellMatrix]
    has_missing: Mask
    has_infinite: Mask
    are_whole: bool
    has_negative: bool

    def keep_rows(self, is_kept: Mask) -> "LoadedCells":
        """Keep some of the expression's rows."""
        pairs = zip(self.rows, self.matrices, strict=True)
        matrices = [matrix.keep_cells(is_kept[rows]) for rows, matrix in pairs]
        return replace(self, rows=[rows[is_kept[rows]] for rows in self.rows], matrices=matrices)


def load_cells(
    expression: Expression, roster: Roster, scratch: Scratch, advance: Advance
) -> LoadedCells:
    n_groups, n_genes = len(roster.group_names), len(expression.gene_ids)
    by_group = positions_by_label(roster.group)
    rows = [by_group.get(group, np.empty(0, int)) for group in range(n_groups)]
    place = np.zeros(len(roster.group), np.int32)
    for own in rows:
        place[own] = np.arange(len(own))
    tiles: list[list[Callable[[], Tile]]] = [[] for _ in rows]
    has_missing, has_infinite = np.zeros((2, n_groups, n_genes), bool)
    is_whole, has_negative = True, False
    for block in expression.blocks():
        cells = block.first_cell + np.arange(block.values.shape[0])
        occupied = np.diff(block.values.indptr) > 0
        for group, own in positions_by_label(np.where(occupied, roster.group[cells], -1)).items():
            if group < 0:
                continue
            part = block.values if len(own) == len(cells) else block.values[own]
            genes = part.indices.astype(np.uint16 if n_genes <= _SHORT else np.uint32)
            if block.first_gene:
                genes += block.first_gene
            values = _narrowest(part.data)
            if values.dtype != np.uint16:
                has_missing[group, genes[np.isnan(values)]] = True
                has_infinite[group, genes[np.isinf(values)]] = True
                has_negative |= bool((np.isfinite(values) & (values < 0)).any())
                is_whole = is_whole and are_whole(values)
            tile = Tile(place[cells[own]], part.indptr.astype(np.int64), genes, values)
            tiles[group].append(scratch.keep(tile, tile.nbytes))
        advance(block.values.nnz)
    matrices = [
        CellMatrix.of(each, len(own), n_genes) for each, own in zip(tiles, rows, strict=True)
    ]
    return LoadedCells(rows, matrices, has_missing, has_infinite, is_whole, has_negative)


def _narrowest(values: Array) -> Array:
    """Return 16-bit counts where they are exact, and otherwise floats that lose nothing."""
    with np.errstate(invalid="ignore"):
        short = values.astype(np.uint16)
    if (short == values).all():
        return short
    return values.astype(np.float32 if values.dtype == np.float32 else np.float64)
