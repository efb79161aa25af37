"""The rank-based inverse normal transform of each gene, kept sparse."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices, offsets_of, slices_by_weight
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import sums_by_donor
from eqtlnet.expression.totals import GeneSums, gather_genes

_BYTES_PER_VALUE = 16
_MOST_VALUES, _VALUES_PER_PART = 1 << 25, 1 << 18


def rank_sums(
    matrix: CellMatrix,
    donor: Indices,
    covariates: Floats,
    *,
    loads: Floats,
    depth: Floats | None,
    cells_detecting: Indices,
    memory: int,
    workers: Workers,
) -> GeneSums:
    """Map each gene's values, over depth if given, to Φ⁻¹((rank - 0.5) / n); ties share a rank."""
    n_cells, n_genes = matrix.shape
    total = GeneSums.zeros(n_genes, donor, covariates, loads)
    n_donors = total.by_donor.shape[1]
    # Only samples can have missing values, which count as stored but not as detected.
    room = np.full(n_genes, n_cells) if n_cells == n_donors else cells_detecting

    def rank_part(gathered: sparse.csr_array, first: int, part: slice) -> None:
        scored = gathered[part]
        for gene, span in enumerate(pairwise(scored.indptr), first + part.start):
            cells, values = scored.indices[slice(*span)], scored.data[slice(*span)]
            values[:] = _scores_above_zero(
                values if depth is None else values / depth[cells], n_cells
            )
            total.by_donor[gene] = np.bincount(donor[cells], values, n_donors)
            total.squares[gene] = values @ values
            if loads.shape[1]:
                products = loads[cells] * values[:, None]
                total.loaded[gene] = sums_by_donor(products, donor[cells], n_donors)
        total.cross[first:][part] = scored @ covariates

    for batch in slices_by_weight(offsets_of(room), min(_MOST_VALUES, memory // _BYTES_PER_VALUE)):
        gathered = gather_genes(matrix.take_genes(batch), room[batch], workers)
        parts = slices_by_weight(gathered.indptr, _VALUES_PER_PART)
        workers.run(partial(rank_part, gathered, batch.start), parts)
    return total


def _scores_above_zero(values: Floats, n_cells: int) -> Floats:
    """Return the normal scores of a gene's non-zero values, less the score that its zeros share.

    The shift changes only the intercept, and keeps zeros as they are.
    """
    distinct, place, counts = np.unique(
        np.append(values, 0), return_inverse=True, return_counts=True
    )
    missing = np.isnan(distinct)
    counts[place[-1]], counts[missing] = n_cells - len(values), 0
    scores = special.ndtri((np.cumsum(counts) - counts / 2) / counts.sum())
    scores[missing] = np.nan
    return scores[place[:-1]] - (scores[place[-1]] if len(values) < n_cells else 0)
