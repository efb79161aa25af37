"""Decides what the values of an expression matrix are: counts, or already normalised."""

from enum import Enum

import numpy as np

from eqtlnet.arrays import Array, Floats, evenly_spread
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gather_genes, gene_sums

_SAMPLED_ROWS = 2000
_SAMPLED_GENES = 200
# Text keeps three or four decimals of a logarithm, which leaves this much error in a small count.
_WHOLE_TOLERANCE = 0.005
# Measurements rounded to one decimal are whole a tenth of the time.
_LEAST_WHOLE_SHARE = 0.25
_MOST_AT_CEILING = 0.01
# Fewer phenotypes can all follow one variant, which would pass for depth.
_FEWEST_GENES = 20
# The least correlations with the other genes' level: of all but a tenth of the genes, and of the
# median gene. Less is asked where the zeros show depth too. They were chosen to part the public
# counts, made fractional, from their CPM and log CPM, GEUVADIS's RPKM and the yeast arrays.
_CORRELATIONS = 0.15, 0.3
_CORRELATIONS_WITH_ZEROS = 0.0, 0.1
# In the public cells, genes detected and the mean value have a correlation over 0.05 before they
# are normalised, and under -0.5 after. It says nothing where nearly all genes are always detected.
_LEAST_ZEROS_CORRELATION = -0.25
_LEAST_SPREAD_OF_DETECTED = 0.1
# Counts vary at least as a Poisson does. In the public cells it is over 1.1, and 0.8 for logs.
_LEAST_VARIANCE_OVER_MEAN = 0.9


class Scale(Enum):
    """What expression values are."""

    COUNTS = "counts"  # whole or not, as from salmon, RSEM or a correction for ambient reads
    FOLLOWS_DEPTH = "follows depth"  # no longer counts, yet not normalised, as log(1 + count)
    NORMALISED = "normalised"


def are_whole(values: Array) -> bool:
    """Tell whether all finite values are whole and not negative."""
    finite = values[np.isfinite(values)]
    return bool(((finite >= 0) & (finite == np.rint(finite))).all())


def scale_of_matrix(matrix: CellMatrix, has_negative: bool, workers: Workers) -> Scale:
    """Judge a matrix whose values are not all whole, by a sample of its rows."""
    is_sampled = np.zeros(matrix.shape[0], bool)
    is_sampled[evenly_spread(matrix.shape[0], _SAMPLED_ROWS)] = True
    matrix = matrix.keep_cells(is_sampled)
    values = _abundant_genes(matrix, workers)
    if not has_negative and _are_often_whole(values[values > 0]):
        return Scale.COUNTS
    if values.shape[1] < _FEWEST_GENES:
        return Scale.NORMALISED
    has_evidence = not has_negative and _zeros_show_depth(*cell_totals(matrix, workers))
    least = _CORRELATIONS_WITH_ZEROS if has_evidence else _CORRELATIONS
    if (np.quantile(_correlations_with_level(values), [0.1, 0.5]) <= least).any():
        return Scale.NORMALISED
    if has_negative:
        return Scale.FOLLOWS_DEPTH
    is_as_noisy = np.median(values.var(axis=0) / values.mean(axis=0)) > _LEAST_VARIANCE_OVER_MEAN
    return Scale.COUNTS if is_as_noisy else Scale.FOLLOWS_DEPTH


def _abundant_genes(matrix: CellMatrix, workers: Workers) -> Floats:
    """Return (rows, genes) of the genes with the largest totals that vary, with 0 where missing."""
    n_rows = matrix.shape[0]
    totals = gene_sums(matrix, np.zeros(n_rows, np.int32), workers=workers).by_donor[:, 0]
    # A gene with a missing value has no total, and comes last.
    abundant = np.sort(np.argsort(-totals, kind="stable")[:_SAMPLED_GENES])
    by_gene = gather_genes(matrix.take_genes(abundant), np.full(len(abundant), n_rows), workers)
    values = np.nan_to_num(by_gene.toarray().T, posinf=0, neginf=0)
    return values[:, np.ptp(values, axis=0) > 0]


def _zeros_show_depth(n_detected: Floats, totals: Floats) -> bool:
    """Tell whether rows differ in genes detected, with no sign that this was divided out."""
    is_usable = (n_detected > 0) & np.isfinite(totals)
    n_detected = n_detected[is_usable]
    log_means = np.log(totals[is_usable] / n_detected)
    if len(n_detected) == 0 or np.ptp(log_means) == 0:
        return False
    if n_detected.std() < _LEAST_SPREAD_OF_DETECTED * n_detected.mean():
        return False
    return bool(np.corrcoef(n_detected, log_means)[0, 1] > _LEAST_ZEROS_CORRELATION)


def _are_often_whole(positive: Floats) -> bool:
    """Reads that no other gene shares keep a whole count. Shares pile up at 1 or 100 instead."""
    if len(positive) == 0:
        return False
    is_whole = np.abs(positive - np.rint(positive).clip(1)) < _WHOLE_TOLERANCE
    has_ceiling = np.mean(positive == positive.max()) > _MOST_AT_CEILING
    return bool(is_whole.mean() > _LEAST_WHOLE_SHARE and not has_ceiling)


def _correlations_with_level(values: Floats) -> Floats:
    """Return each gene's correlation with the sum of all the others, standardised.

    Zeros are left out: a deep cell has fewer of them, however it was normalised.
    """
    standardised = (values - values.mean(axis=0)) / values.std(axis=0)
    others = standardised.sum(axis=1, keepdims=True) - standardised
    is_detected = values != 0
    centred = []
    for matrix in (standardised, others):
        mean = np.average(matrix, axis=0, weights=is_detected)
        centred.append((matrix - mean) * is_detected)
    lengths = np.linalg.norm(centred, axis=1).prod(axis=0)
    return (centred[0] * centred[1]).sum(axis=0) / lengths.clip(1e-12)
