"""Applies the rank-based inverse normal transform to each gene, and keeps the matrix sparse."""

from functools import partial
from itertools import pairwise

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices, offsets_from_sizes, weighted_chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import sums_by_donor
from eqtlnet.expression.totals import GeneSums, gather_genes

# These affect only memory and speed. A batch of genes takes one pass over the matrix, and threads
# rank it in parts.
_BYTES_PER_VALUE = 16
_MAX_VALUES_PER_BATCH = 1 << 25
_VALUES_PER_PART = 1 << 18


def inverse_normal_sums(
    matrix: CellMatrix,
    donor: Indices,
    *,
    covariates: Floats,
    donorwise_covariates: Floats,
    depth: Floats | None,
    n_cells_detecting: Indices,
    memory: int,
    workers: Workers,
) -> GeneSums:
    """Return the sums of each gene's normal scores, Φ⁻¹((rank - 0.5) / n).

    Values are divided by ``depth``, if there is one, before they are ranked. Ties get their mean
    rank. Each gene's scores are shifted so that its zeros stay 0.
    """
    n_cells, n_genes = matrix.shape
    sums = GeneSums.zeros(n_genes, donor, covariates, donorwise_covariates)
    n_donors = sums.by_donor.shape[1]
    # Only samples can have missing values, which count as stored but not as detected.
    max_stored = np.full(n_genes, n_cells) if n_cells == n_donors else n_cells_detecting

    def add_part(batch_values: sparse.csr_array, batch_start: int, part: slice) -> None:
        """Replace the values of some of a batch's genes by their scores, and record their sums."""
        scores = batch_values[part]
        for gene, (start, stop) in enumerate(pairwise(scores.indptr), batch_start + part.start):
            cells = scores.indices[start:stop]
            values = scores.data[start:stop]
            relative_values = values if depth is None else values / depth[cells]
            values[:] = _shifted_normal_scores(relative_values, n_cells)
            sums.by_donor[gene] = np.bincount(donor[cells], values, n_donors)
            sums.squares[gene] = values @ values
            if donorwise_covariates.shape[1]:
                products = donorwise_covariates[cells] * values[:, None]
                sums.cross_by_donor[gene] = sums_by_donor(products, donor[cells], n_donors)
        sums.cross[batch_start:][part] = scores @ covariates

    values_per_batch = min(_MAX_VALUES_PER_BATCH, memory // _BYTES_PER_VALUE)
    for batch in weighted_chunk_slices(offsets_from_sizes(max_stored), values_per_batch):
        batch_values = gather_genes(matrix.take_genes(batch), max_stored[batch], workers)
        parts = weighted_chunk_slices(batch_values.indptr, _VALUES_PER_PART)
        workers.run(partial(add_part, batch_values, batch.start), parts)
    return sums


def _shifted_normal_scores(nonzero_values: Floats, n_cells: int) -> Floats:
    """Return the normal scores of a gene's non-zero values, less the score of its zeros.

    The shift changes only the intercept, and keeps the gene sparse. A missing value stays NaN.
    """
    n_zeros = n_cells - len(nonzero_values)
    # One appended 0 stands for all the zeros.
    distinct_values, distinct_index, n_tied = np.unique(
        np.append(nonzero_values, 0), return_inverse=True, return_counts=True
    )
    zero_index = distinct_index[-1]
    is_missing = np.isnan(distinct_values)
    n_tied[zero_index] = n_zeros
    n_tied[is_missing] = 0
    scores = special.ndtri((np.cumsum(n_tied) - n_tied / 2) / n_tied.sum())
    scores[is_missing] = np.nan
    shift = scores[zero_index] if n_zeros > 0 else 0
    return scores[distinct_index[:-1]] - shift
