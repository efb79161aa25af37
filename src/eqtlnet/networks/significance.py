"""Which tests of instruments on distant genes are discoveries."""

from collections.abc import Callable

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.contingency import normal_deviates
from eqtlnet.stats.fdr import benjamini_hochberg

_FIRST_CUTOFF = 2e-3
EVEN_SHARE = 0.3  # of the error budget, which all pairs share alike


def under_cutoff(test: Callable[[float], Associations], n_tests: int, fdr: float) -> Associations:
    """Return what ``test`` finds under a p-value that is safely above the threshold for ``fdr``."""
    cutoff = min(fdr, max(_FIRST_CUTOFF, 10_000 / max(n_tests, 1)))
    while True:
        pairs = test(cutoff)
        passing = benjamini_hochberg(pairs.columns["pvalue"], n_tests) <= fdr
        if cutoff >= fdr or fdr * passing.sum() <= cutoff * n_tests / 2:
            return pairs
        cutoff = min(fdr, 5 * cutoff)


def given_selection(
    log_p: Floats, agreement: Floats, margin: Floats, *, one_sided: Mask | bool = False
) -> Floats:
    """Return ln p given that the instrument was chosen for its effect on the regulator.

    Part of a weak instrument's effect is luck in the regulator's noise, and a gene whose noise is
    correlated shares that luck. Its z-score is then a truncated normal under the null.
    ``agreement`` is that correlation, signed so that it is positive where it would explain the hit.
    """
    with np.errstate(divide="ignore"):
        edge = normal_deviates(log_p) - margin.clip(1e-9) / agreement.clip(0)
    tail = log_p - np.log(2) - special.log_ndtr(-edge)
    return np.where(one_sided, tail, np.maximum(log_p, tail)).clip(max=0)


def regulator_weights(
    row: Indices, log_p: Floats, inflation: Floats, n_tests: Indices, fdr: float
) -> Floats:
    """Return each pair's weight, which grows with the number of its regulator's *other* targets.

    Those are counted after dividing z² by the instrument's ``inflation``, so that one that is
    correlated with a hidden factor by chance gains nothing.
    """
    careful = 2 * special.ndtr(-normal_deviates(log_p) / np.sqrt(inflation[row].clip(1)))
    is_target = benjamini_hochberg(careful, int(n_tests.sum())) <= fdr
    counts = np.bincount(row, is_target, len(n_tests))
    others, total = counts[row] - is_target, counts @ n_tests - is_target * n_tests[row]
    shares = np.divide(others * n_tests.sum(), total, out=np.ones(len(row)), where=total > 0)
    return EVEN_SHARE + (1 - EVEN_SHARE) * shares
