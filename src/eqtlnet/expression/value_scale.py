"""Decides what the values of an expression matrix are: counts, or already normalised.

Whole numbers are counts. Other values are judged by whether the most abundant genes rise and fall
together, as they do when sequencing depth has not been divided out. See docs/inputs.md.
"""

from enum import Enum

import numpy as np

from eqtlnet.arrays import Array, Floats, evenly_spaced_indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gather_genes, gene_sums

# The size of the sample that is judged, which trades time against noise. Chosen by judgement.
_N_SAMPLED_ROWS = 2000
_N_SAMPLED_GENES = 200
# Text keeps three or four decimals of a logarithm, which leaves this much error in a small count.
_WHOLE_TOLERANCE = 0.005
# Measurements rounded to one decimal are whole a tenth of the time, so counts must be well above.
_MIN_WHOLE_FRACTION = 0.25
# Proportions pile up at their ceiling of 1 or 100, and counts do not. Chosen by judgement.
_MAX_FRACTION_AT_CEILING = 0.01
# Fewer phenotypes can all follow one variant, which would pass for depth.
_MIN_GENES = 20
# Values follow depth if these quantiles of the genes' correlations with the other genes exceed the
# minima. Less is asked where the zeros show depth too. The minima were chosen to separate the
# public counts, made fractional, from their CPM and log CPM, GEUVADIS's RPKM and the yeast arrays.
_CORRELATION_QUANTILES = 0.1, 0.5
_MIN_CORRELATIONS = 0.15, 0.3
_MIN_CORRELATIONS_WITH_ZEROS = 0.0, 0.1
# In the public cells, the number of genes detected and the mean non-zero value have a correlation
# over 0.05 before normalisation, and under -0.5 after it.
_MIN_DETECTION_CORRELATION = -0.25
# That correlation says nothing where nearly all genes are always detected, so the number detected
# must have this coefficient of variation. Chosen by judgement.
_MIN_DETECTION_CV = 0.1
# Counts vary at least as a Poisson does. In the public cells, the ratio is over 1.1 for counts, and
# 0.8 for their logs.
_MIN_VARIANCE_TO_MEAN = 0.9


class ValueScale(Enum):
    """What the values of an expression matrix are."""

    COUNTS = "counts"  # whole or not, as from salmon, RSEM or a correction for ambient reads
    FOLLOWS_DEPTH = "follows depth"  # neither counts nor normalised, as log(1 + count)
    NORMALISED = "normalised"  # as TPM or log CPM


def are_whole_counts(values: Array) -> bool:
    """Tell whether all finite values are whole and not negative."""
    finite = values[np.isfinite(values)]
    return bool(((finite >= 0) & (finite == np.rint(finite))).all())


def infer_value_scale(matrix: CellMatrix, has_negative: bool, workers: Workers) -> ValueScale:
    """Classify a matrix whose values are not all whole, from a sample of its rows."""
    n_rows = matrix.shape[0]
    is_sampled = np.zeros(n_rows, bool)
    is_sampled[evenly_spaced_indices(n_rows, _N_SAMPLED_ROWS)] = True
    matrix = matrix.keep_cells(is_sampled)
    values = _abundant_gene_values(matrix, workers)
    if not has_negative and _are_often_whole(values[values > 0]):
        return ValueScale.COUNTS
    if values.shape[1] < _MIN_GENES:
        return ValueScale.NORMALISED

    min_correlations = _MIN_CORRELATIONS
    if not has_negative and _zeros_show_depth(matrix, workers):
        min_correlations = _MIN_CORRELATIONS_WITH_ZEROS
    correlations = np.quantile(_correlations_with_other_genes(values), _CORRELATION_QUANTILES)
    if (correlations <= min_correlations).any():
        return ValueScale.NORMALISED
    if has_negative:
        return ValueScale.FOLLOWS_DEPTH

    variance_to_mean = np.median(values.var(axis=0) / values.mean(axis=0))
    return (
        ValueScale.COUNTS if variance_to_mean > _MIN_VARIANCE_TO_MEAN else ValueScale.FOLLOWS_DEPTH
    )


def _abundant_gene_values(matrix: CellMatrix, workers: Workers) -> Floats:
    """Return the values (rows, genes) of the most abundant genes, less any that are constant.

    A value that is missing or infinite becomes 0.
    """
    n_rows = matrix.shape[0]
    totals = gene_sums(matrix, np.zeros(n_rows, np.int32), workers=workers).by_donor[:, 0]
    # A gene with a missing value has a total of NaN, and so is sorted last.
    genes = np.sort(np.argsort(-totals, kind="stable")[:_N_SAMPLED_GENES])
    by_gene = gather_genes(matrix.take_genes(genes), np.full(len(genes), n_rows), workers)
    values = np.nan_to_num(by_gene.toarray().T, posinf=0, neginf=0)
    return values[:, np.ptp(values, axis=0) > 0]


def _zeros_show_depth(matrix: CellMatrix, workers: Workers) -> bool:
    """Tell whether rows differ in the number of genes detected, and were not rescaled for it.

    Dividing by depth makes the non-zero values of a shallow row, which detects few genes, large.
    """
    n_detected, totals = cell_totals(matrix, workers)
    is_usable = (n_detected > 0) & np.isfinite(totals)
    n_detected = n_detected[is_usable]
    log_means = np.log(totals[is_usable] / n_detected)
    if len(n_detected) == 0 or np.ptp(log_means) == 0:
        return False
    if n_detected.std() < _MIN_DETECTION_CV * n_detected.mean():
        return False
    return bool(np.corrcoef(n_detected, log_means)[0, 1] > _MIN_DETECTION_CORRELATION)


def _are_often_whole(positive_values: Floats) -> bool:
    """Tell whether values are whole as often as estimated counts are.

    A gene's count stays whole if none of its reads also map to another gene. Proportions can be
    whole too, but only by piling up at 1 or 100.
    """
    if len(positive_values) == 0:
        return False
    nearest_count = np.rint(positive_values).clip(1)
    is_whole = np.abs(positive_values - nearest_count) < _WHOLE_TOLERANCE
    has_ceiling = np.mean(positive_values == positive_values.max()) > _MAX_FRACTION_AT_CEILING
    return bool(is_whole.mean() > _MIN_WHOLE_FRACTION and not has_ceiling)


def _correlations_with_other_genes(values: Floats) -> Floats:
    """Return each gene's correlation with the sum of all other genes' z-scores.

    A gene's zeros are left out, since a deep cell has fewer of them however it was normalised.
    """
    z_scores = (values - values.mean(axis=0)) / values.std(axis=0)
    other_genes = z_scores.sum(axis=1, keepdims=True) - z_scores
    is_detected = values != 0

    def centre_where_detected(columns: Floats) -> Floats:
        return (columns - np.average(columns, axis=0, weights=is_detected)) * is_detected

    gene_deviations = centre_where_detected(z_scores)
    other_deviations = centre_where_detected(other_genes)
    norms = np.linalg.norm([gene_deviations, other_deviations], axis=1).prod(axis=0)
    return (gene_deviations * other_deviations).sum(axis=0) / norms.clip(1e-12)
