"""The rank-based inverse normal transform of each gene, kept sparse."""

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices, offsets_of, slices_by_weight
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import DonorMoments, SplitCovariates

_BYTES_PER_VALUE = 16
_MOST_VALUES, _VALUES_PER_PART = 1 << 25, 1 << 18


def rank_moments(
    matrix: CellMatrix,
    donor: Indices,
    covariates: SplitCovariates,
    *,
    depth: Floats | None,
    cells_detecting: Indices,
    memory: int,
    workers: Workers,
) -> DonorMoments:
    """Map each gene's values, over depth if given, to Φ⁻¹((rank - 0.5) / n); ties share a rank."""
    (n_cells, n_genes), n_donors = matrix.shape, len(covariates.n_cells)
    donor_sums, squares = np.empty((n_genes, n_donors)), np.empty(n_genes)
    cross = np.empty((n_genes, covariates.deviations.shape[1]))
    # Only samples can have missing values, which count as stored but not as detected.
    room = np.full(n_genes, n_cells) if n_cells == n_donors else cells_detecting

    def rank_batch(genes: slice) -> None:
        wanted, starts = np.zeros(n_genes, bool), offsets_of(room[genes])
        wanted[genes], ends = True, starts[:-1].copy()
        cells, values = np.zeros(starts[-1], np.int32), np.zeros(starts[-1])
        matrix.keep_genes(wanted).sum_by_gene(workers, sums.gather_by_gene, ends, cells, values)

        def rank_part(part: slice) -> None:
            for gene in range(part.start, part.stop):
                own = slice(starts[gene], ends[gene])
                levels = values[own] if depth is None else values[own] / depth[cells[own]]
                values[own] = scores = _scores_above_zero(levels, n_cells)
                donor_sums[genes.start + gene] = np.bincount(donor[cells[own]], scores, n_donors)
                squares[genes.start + gene] = scores @ scores
            span = slice(starts[part.start], starts[part.stop])
            stored = values[span], cells[span], starts[part.start : part.stop + 1] - span.start
            scored = sparse.csr_array(stored, shape=(part.stop - part.start, n_cells))
            cross[genes][part] = scored @ covariates.deviations

        workers.run(rank_part, slices_by_weight(starts, _VALUES_PER_PART))

    for batch in slices_by_weight(offsets_of(room), min(_MOST_VALUES, memory // _BYTES_PER_VALUE)):
        rank_batch(batch)
    return DonorMoments.from_sums(donor_sums, squares, cross, covariates)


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
