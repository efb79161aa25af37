"""Gives a group other counts for the same cells and genes."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Indices
from eqtlnet.execute.scratch import Scratch
from eqtlnet.expression.matrix import CellMatrix, ExpressionTile
from eqtlnet.expression.normalise import GroupCells
from eqtlnet.expression.normalisr import LibraryStats
from eqtlnet.expression.totals import cell_totals
from eqtlnet.workflow.scanning.groups import PreparedGroup


def with_counts(
    ready: PreparedGroup, tiles: Iterable[ExpressionTile], scratch: Scratch, *, keep_depth: bool
) -> PreparedGroup:
    """With ``keep_depth``, each gene changes as if it were the only one."""
    cells, fetchers = ready.cells, []
    detecting = np.zeros(cells.matrix.shape[1], int)
    for tile in tiles:
        detecting += np.bincount(tile.genes[tile.values > 0], minlength=len(detecting))
        fetchers.append(scratch.store(tile, tile.nbytes))
    matrix = CellMatrix.from_tiles(fetchers, *cells.matrix.shape)
    depth, library = cells.depth, LibraryStats(cells.depth, None)
    if not keep_depth and cells.library.n_detected is not None:
        detected, reads = cell_totals(matrix, ready.job.workers)
        depth, library = reads.clip(1), LibraryStats(reads.clip(1), detected)
    return replace(
        ready,
        cells=GroupCells(matrix, matrix, cells.donor, cells.covariates, depth, library, detecting),
    )


def tile_from_counts(
    counts: sparse.csr_matrix, cells: Indices, first_gene: int = 0
) -> ExpressionTile:
    genes = (counts.indices + first_gene).astype(np.uint32)
    return ExpressionTile(
        cells.astype(np.int32),
        counts.indptr.astype(np.int64),
        genes,
        counts.data.astype(np.float32),
    )
