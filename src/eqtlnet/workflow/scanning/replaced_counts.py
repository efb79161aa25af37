"""Replaces a group's counts with simulated ones for the same cells and genes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from eqtlnet.execute.scratch import Scratch
from eqtlnet.expression.matrix import CellMatrix, ExpressionTile
from eqtlnet.expression.normalise import GroupCells
from eqtlnet.expression.normalisr import LibraryStats
from eqtlnet.expression.totals import cell_totals
from eqtlnet.workflow.scanning.groups import PreparedGroup


def with_counts(
    group: PreparedGroup, tiles: Iterable[ExpressionTile], scratch: Scratch, *, keep_depth: bool
) -> PreparedGroup:
    """Return the group with the counts in ``tiles``, which are stored in ``scratch``.

    With ``keep_depth`` the cells keep their real depths, so each gene changes as if it were the
    only one. Otherwise depths that came from the old counts are measured again on the new.
    """
    cells = group.cells
    n_cells, n_genes = cells.matrix.shape
    n_cells_detecting = np.zeros(n_genes, int)
    tile_fetchers = []
    for tile in tiles:
        n_cells_detecting += np.bincount(tile.genes[tile.values > 0], minlength=n_genes)
        tile_fetchers.append(scratch.store(tile, tile.nbytes))
    matrix = CellMatrix.from_tiles(tile_fetchers, n_cells, n_genes)

    depth = cells.depth
    library = LibraryStats(depth, None)
    is_depth_from_counts = cells.library.n_detected is not None
    if is_depth_from_counts and not keep_depth:
        n_detected_genes, n_reads = cell_totals(matrix, group.workers)
        depth = n_reads.clip(1)
        library = LibraryStats(n_reads.clip(1), n_detected_genes)
    new_cells = GroupCells(
        matrix, matrix, cells.donor, cells.covariates, depth, library, n_cells_detecting
    )
    return replace(group, cells=new_cells)
