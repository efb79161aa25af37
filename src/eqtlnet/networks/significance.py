"""Decides which tests of instruments on distant genes are discoveries.

P-values are conditional on the instrument's having been selected, and go into a weighted
Benjamini-Hochberg procedure.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.contingency import abs_z_scores
from eqtlnet.stats.fdr import benjamini_hochberg, bh_threshold

# The fraction of the error budget that all pairs share alike, and so the least weight of any pair.
# The remainder goes to likelier pairs. A smaller value gains power for hubs and co-expressed pairs,
# and loses it for the others, whose p-values must be 1 / 0.3 times smaller than without weights.
# The total budget is the same at any value. No tuning is recorded, so take it as judgement.
BASELINE_WEIGHT = 0.3
# The first cutoff is the larger of these: a p-value, and the one that keeps so many null pairs.
_FIRST_CUTOFF = 2e-3
_FIRST_N_NULL_PAIRS = 10_000


def pairs_for_fdr(test: Callable[[float], Associations], n_tests: int, fdr: float) -> Associations:
    """Return enough of the best pairs to control the FDR, without storing every test.

    ``test`` returns the pairs below a p-value cutoff. That cutoff is raised until it is at least
    twice the Benjamini-Hochberg threshold.
    """
    cutoff = min(fdr, max(_FIRST_CUTOFF, _FIRST_N_NULL_PAIRS / max(n_tests, 1)))
    while True:
        pairs = test(cutoff)
        n_discoveries = (benjamini_hochberg(pairs.columns["pvalue"], n_tests) <= fdr).sum()
        if cutoff >= fdr or fdr * n_discoveries <= cutoff * n_tests / 2:
            return pairs
        cutoff = min(fdr, 5 * cutoff)


def discovery_threshold(pvalues: Floats, n_tests: int, fdr: float) -> float:
    """Return the Benjamini-Hochberg threshold for p-values, or with no discovery Bonferroni's."""
    n_discoveries = int((benjamini_hochberg(pvalues, n_tests) <= fdr).sum())
    return bh_threshold(fdr, n_discoveries, n_tests)


def selective_log_pvalues(
    log_p: Floats, noise_correlation: Floats, margin: Floats, *, is_one_sided: Mask | bool = False
) -> Floats:
    """Return ln p conditional on the instrument's having been chosen for its cis effect.

    This corrects for the winner's curse. Part of a weak instrument's effect is luck in the
    regulator's noise, and a gene whose noise is correlated shares that luck. Its z-score is then a
    truncated normal under the null.

    ``log_p`` is two-sided. ``noise_correlation`` is signed so that it is positive where it would
    explain the association. ``margin`` is how far the instrument's z-score passed its threshold.
    """
    with np.errstate(divide="ignore"):
        truncation = abs_z_scores(log_p) - margin.clip(1e-9) / noise_correlation.clip(0)
    log_tail = log_p - np.log(2) - special.log_ndtr(-truncation)
    return np.where(is_one_sided, log_tail, np.maximum(log_p, log_tail)).clip(max=0)


def regulator_weights(
    instrument: Indices, log_p: Floats, inflation: Floats, n_tests: Indices, fdr: float
) -> Floats:
    """Return each pair's weight, which grows with the number of its regulator's *other* targets.

    ``inflation`` and ``n_tests`` have an entry per instrument. Targets are counted after genomic
    control, so an instrument that is correlated with a hidden factor by chance gains nothing.
    """
    controlled_z = abs_z_scores(log_p) / np.sqrt(inflation[instrument].clip(1))
    is_target = benjamini_hochberg(2 * special.ndtr(-controlled_z), int(n_tests.sum())) <= fdr
    n_targets = np.bincount(instrument, is_target, len(n_tests))
    n_other_targets = n_targets[instrument] - is_target
    # This total, which also leaves the pair out, makes the weights average about 1 over all tests.
    total = n_targets @ n_tests - is_target * n_tests[instrument]
    hub_weights = np.divide(
        n_other_targets * n_tests.sum(), total, out=np.ones(len(instrument)), where=total > 0
    )
    return BASELINE_WEIGHT + (1 - BASELINE_WEIGHT) * hub_weights
