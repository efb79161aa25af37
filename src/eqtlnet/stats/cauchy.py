"""The Cauchy combination of dependent p-values (Liu and Xie 2020)."""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

_SMALLEST = 1e-290
# Discrete genotypes can give p = 1 exactly, whose term of minus infinity would erase any signal.
_LARGEST = 0.9999


@inlined
def cauchy_term(pvalue: float) -> float:
    return 1 / math.tan(math.pi * min(max(pvalue, _SMALLEST), _LARGEST))


@kernel
def cauchy_sum(pvalues: Floats) -> float:
    total = 0.0
    for pvalue in pvalues:
        total += cauchy_term(pvalue)
    return total


def combine(log_p: Floats) -> float:
    """Return ln p of one set."""
    total = np.array(cauchy_sum(np.exp(log_p)))
    return float(combined_log_pvalues(total, np.array(len(log_p)), log_p.min()))


def combined_log_pvalues(term_sums: Floats, counts: Indices, smallest_log_p: Floats) -> Floats:
    """Return ln p of each set from the sum of its terms, its size and its smallest ln p."""
    combined = np.log(np.arctan2(counts, term_sums) / np.pi)
    # Where a term was capped, Bonferroni's bound carries on from the same value.
    return np.where(smallest_log_p < math.log(_SMALLEST), smallest_log_p + np.log(counts), combined)
