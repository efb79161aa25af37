"""Trimmed mean of M-values (Robinson and Oshlack 2010)."""

import numpy as np

from eqtlnet.arrays import Floats, Mask
from eqtlnet.execute.workers import Workers


def tmm_factors(counts: Floats, library_sizes: Floats, workers: Workers) -> Floats:
    """Return one factor per row of counts (samples, genes), with a geometric mean of 1."""
    counts = counts[:, (counts > 0).any(axis=0) & ~np.isnan(counts).any(axis=0)]
    if counts.shape[1] == 0:
        return np.ones(len(counts))
    quartiles = np.quantile(counts, 0.75, axis=1) / library_sizes
    if np.median(quartiles) > 0:
        reference = np.argmin(np.abs(quartiles - quartiles.mean()))
    else:  # too sparse for quartiles to tell samples apart
        reference = np.argmax(np.sqrt(counts).sum(axis=1))

    def log_factor(sample: int) -> float:
        both = np.array([sample, reference])
        pair = counts[both]
        pair = pair[:, (pair > 0).all(axis=0)]
        sizes = library_sizes[both, None]
        shares = pair / sizes
        ratio, level = np.log2(shares[0] / shares[1]), np.log2(shares).sum(axis=0) / 2
        if len(ratio) == 0 or np.abs(ratio).max() < 1e-6:
            return 0.0
        keep = _central(ratio, 0.3) & _central(level, 0.05)
        weights = 1 / ((sizes - pair) / sizes / pair).sum(axis=0)[keep]
        return float(np.average(ratio[keep], weights=weights)) if keep.any() else 0.0

    logs = np.array(workers.run(log_factor, range(len(counts))))
    return 2 ** (logs - logs.mean())


def _central(values: Floats, trim: float) -> Mask:
    """Mark the values whose mean rank lies outside both tails."""
    cut = int(len(values) * trim)

    def clear_of_lower_tail(values: Floats) -> Mask:
        edge = np.partition(values, cut)[cut]
        above, at_least = values > edge, values >= edge
        mean_rank = len(values) - (above.sum() + at_least.sum() - 1) / 2
        return at_least if mean_rank >= cut + 1 else above

    return clear_of_lower_tail(values) & clear_of_lower_tail(-values)
