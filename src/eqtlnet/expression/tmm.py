"""Computes TMM normalisation factors: the trimmed mean of M-values (Robinson and Oshlack 2010).

The rules and constants are those of edgeR's ``calcNormFactors``, with its defaults.
"""

from functools import partial

import numpy as np

from eqtlnet.arrays import Floats, Mask
from eqtlnet.execute.workers import Workers

_REFERENCE_QUANTILE = 0.75
# The fractions of genes trimmed from each tail: edgeR's logratioTrim and sumTrim.
_LOG_RATIO_TRIM = 0.3
_ABUNDANCE_TRIM = 0.05
# A sample whose log ratios are all smaller is taken to equal the reference.
_MIN_LOG_RATIO = 1e-6


def tmm_factors(counts: Floats, library_sizes: Floats, workers: Workers) -> Floats:
    """Return one factor per row of counts (samples, genes), with a geometric mean of 1.

    Genes with no reads, or with a missing value, are ignored.
    """
    is_usable = (counts > 0).any(axis=0) & ~np.isnan(counts).any(axis=0)
    counts = counts[:, is_usable]
    n_samples, n_genes = counts.shape
    if n_genes == 0:
        return np.ones(n_samples)
    reference = _reference_sample(counts, library_sizes)
    log_factor = partial(_log2_factor, counts, library_sizes, reference)
    log_factors = np.array(workers.run(log_factor, range(n_samples)))
    return 2 ** (log_factors - log_factors.mean())


def _reference_sample(counts: Floats, library_sizes: Floats) -> int:
    """Return the index of the sample whose upper quartile is nearest to the mean upper quartile."""
    quartiles = np.quantile(counts, _REFERENCE_QUANTILE, axis=1) / library_sizes
    if np.median(quartiles) > 0:
        return int(np.argmin(np.abs(quartiles - quartiles.mean())))
    # The counts are too sparse for quartiles to tell samples apart.
    return int(np.argmax(np.sqrt(counts).sum(axis=1)))


def _log2_factor(counts: Floats, library_sizes: Floats, reference: int, sample: int) -> float:
    """Return the trimmed, weighted mean of a sample's log2 ratios to the reference sample."""
    pair = np.array([sample, reference])
    pair_counts = counts[pair]
    pair_counts = pair_counts[:, (pair_counts > 0).all(axis=0)]
    pair_sizes = library_sizes[pair, None]
    proportions = pair_counts / pair_sizes
    log_ratio = np.log2(proportions[0] / proportions[1])  # the M-values
    log_abundance = np.log2(proportions).sum(axis=0) / 2  # the A-values
    if len(log_ratio) == 0 or np.abs(log_ratio).max() < _MIN_LOG_RATIO:
        return 0.0

    is_kept = _is_untrimmed(log_ratio, _LOG_RATIO_TRIM)
    is_kept &= _is_untrimmed(log_abundance, _ABUNDANCE_TRIM)
    if not is_kept.any():
        return 0.0
    # The variance of a log ratio of binomial proportions, by the delta method.
    variances = ((pair_sizes - pair_counts) / pair_sizes / pair_counts).sum(axis=0)
    return float(np.average(log_ratio[is_kept], weights=1 / variances[is_kept]))


def _is_untrimmed(values: Floats, tail_fraction: float) -> Mask:
    """Mark the values whose rank lies in neither tail. Ties have their mean rank."""
    n_trimmed = int(len(values) * tail_fraction)
    return _is_above_lower_tail(values, n_trimmed) & _is_above_lower_tail(-values, n_trimmed)


def _is_above_lower_tail(values: Floats, n_trimmed: int) -> Mask:
    """Mark the values whose mean rank is at least ``n_trimmed + 1``, without sorting them."""
    boundary = np.partition(values, n_trimmed)[n_trimmed]
    is_above = values > boundary
    is_at_or_above = values >= boundary
    boundary_rank = len(values) - (is_above.sum() + is_at_or_above.sum() - 1) / 2
    return is_at_or_above if boundary_rank >= n_trimmed + 1 else is_above
