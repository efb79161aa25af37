"""The rank-based inverse normal transform of each gene, kept sparse."""

import numpy as np
from scipy import sparse, special

from eqtlnet.arrays import Floats, Indices, offsets_of, slices_by_weight
from eqtlnet.compiled import kernel
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import DonorMoments, SplitCovariates

_BYTES_PER_VALUE = 64


def rank_moments(
    matrix: CellMatrix,
    donor: Indices,
    covariates: SplitCovariates,
    *,
    depth: Floats | None,
    cells_detecting: Indices,
    memory: int,
) -> DonorMoments:
    """Map each gene's values, over depth if given, to Φ⁻¹((rank - 0.5) / n); ties share a rank.

    The zeros of a gene share one score. Subtracting it changes only the intercept, and keeps zeros.
    """
    n_cells, n_genes = matrix.shape
    to_donors = sparse.csr_array((np.ones(n_cells), donor, np.arange(n_cells + 1)))
    donor_sums, squares = np.empty((n_genes, len(covariates.n_cells))), np.empty(n_genes)
    cross = np.empty((n_genes, covariates.deviations.shape[1]))
    genes = np.arange(n_genes)
    for batch in slices_by_weight(offsets_of(cells_detecting), memory // _BYTES_PER_VALUE):
        y = matrix.keep_genes((batch.start <= genes) & (genes < batch.stop)).columns().T
        y.eliminate_zeros()
        if depth is not None:
            y.data /= depth[y.indices]
        shares, zero_shares = _rank_shares(y.indptr.astype(np.int64), y.data, n_cells)
        y.data = special.ndtri(shares) - np.repeat(special.ndtri(zero_shares), np.diff(y.indptr))
        donor_sums[batch] = (y @ to_donors).toarray()
        squares[batch], cross[batch] = y.power(2).sum(axis=1), y @ covariates.deviations
    return DonorMoments.from_sums(donor_sums, squares, cross, covariates)


@kernel
def _rank_shares(starts: Indices, values: Floats, n_cells: int) -> tuple[Floats, Floats]:
    """Return (rank - 0.5) / n for each non-zero value, and for each gene's zeros."""
    shares, zero_shares = np.full(len(values), np.nan), np.full(len(starts) - 1, 0.5)
    for gene in range(len(starts) - 1):
        own = values[starts[gene] : starts[gene + 1]]
        known = len(own) - np.isnan(own).sum()
        zeros = n_cells - len(own)
        if zeros:
            zero_shares[gene] = ((own < 0).sum() + zeros / 2) / (known + zeros)
        order, first = np.argsort(own), 0  # NaN sorts last
        while first < known:
            last = first + 1
            while last < known and own[order[last]] == own[order[first]]:
                last += 1
            middle = (first + last) / 2 + (zeros if own[order[first]] > 0 else 0)
            for i in range(first, last):
                shares[starts[gene] + order[i]] = middle / (known + zeros)
            first = last
    return shares, zero_shares
