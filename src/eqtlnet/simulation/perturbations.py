"""Alters real cells so that no eQTL's effect depends on their states, as a null for calibration."""

from collections.abc import Iterator

import numpy as np

from eqtlnet.arrays import Floats, Indices, indices_by_label, offsets_from_sizes
from eqtlnet.expression.matrix import CellMatrix, ExpressionTile
from eqtlnet.expression.moments import varies_within_donors

# The fraction of reads that thinning leaves where the state is highest. Less would be a harder
# check, on fewer reads. It was chosen by judgement, not tuned.
_MIN_KEPT_FRACTION = 0.2


def shuffle_state_columns(
    design: Floats, state_columns: Indices, donor_index: Indices, rng: np.random.Generator
) -> Floats:
    """Return a copy of a design (cells, k) whose states have been permuted.

    States that vary within donors are permuted together, among the cells of each donor. States
    that are constant within donors are permuted together among the donors.
    """
    shuffled = design.copy()
    is_cell_level = varies_within_donors(shuffled[:, state_columns], donor_index)
    cells_by_donor = indices_by_label(donor_index).values()

    cell_level_columns = state_columns[is_cell_level]
    source_cells = np.arange(len(donor_index))
    for cells in cells_by_donor:
        source_cells[cells] = rng.permutation(cells)
    shuffled[:, cell_level_columns] = shuffled[np.ix_(source_cells, cell_level_columns)]

    donor_level_columns = state_columns[~is_cell_level]
    first_cells = [cells[0] for cells in cells_by_donor]
    source_cells = rng.permutation(first_cells)[donor_index]
    shuffled[:, donor_level_columns] = shuffled[np.ix_(source_cells, donor_level_columns)]
    return shuffled


def thin_along_state(
    counts: CellMatrix, state: Floats, rng: np.random.Generator
) -> Iterator[ExpressionTile]:
    """Yield the counts after binomial thinning, with cells and genes numbered as in the matrix.

    The probability that a read is kept falls geometrically with its cell's ``state`` (cells,),
    from 1 at the lowest state to a fifth at the highest.
    """
    scaled_state = (state - state.min()) / (np.ptp(state) or 1)
    keep_probability = _MIN_KEPT_FRACTION**scaled_state
    for fetch_tile in counts.tile_fetchers:
        tile = fetch_tile()
        # A stored tile also holds the cells and genes that were filtered out, which map to -1.
        cells = counts.cell_index[tile.cells]
        genes = counts.gene_index[tile.genes]
        value_rows = np.arange(len(cells)).repeat(np.diff(tile.row_starts))
        value_indices = np.flatnonzero((cells[value_rows] >= 0) & (genes >= 0))
        value_rows = value_rows[value_indices]

        n_reads = np.rint(tile.values[value_indices]).astype(int)
        n_reads = rng.binomial(n_reads, keep_probability[cells[value_rows]])
        is_cell_kept = cells >= 0
        row_sizes = np.bincount(value_rows, minlength=len(cells))[is_cell_kept]
        yield ExpressionTile(
            cells[is_cell_kept],
            offsets_from_sizes(row_sizes),
            genes[value_indices].astype(np.uint32),
            n_reads.astype(np.float32),
        )
