"""The Cauchy combination of dependent p-values (Liu and Xie 2020).

Each p-value becomes the term cot(πp), which under the null is standard Cauchy. The mean of the
terms has nearly the same tail, however the p-values are correlated. Terms can be summed in parts.
"""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

_MIN_PVALUE = 1e-290  # keeps any sum of terms finite
# Discrete genotypes can give p = 1 exactly, whose term of minus infinity would erase any signal.
# The cap was chosen by judgement: a capped term cancels one p-value of 1e-4.
_MAX_PVALUE = 0.9999


@inlined
def cauchy_term(pvalue: float) -> float:
    """Return cot(πp), with p kept away from 0 and 1."""
    return 1 / math.tan(math.pi * min(max(pvalue, _MIN_PVALUE), _MAX_PVALUE))


@kernel
def cauchy_sum(pvalues: Floats) -> float:
    """Return the sum of the p-values' Cauchy terms."""
    total = 0.0
    for pvalue in pvalues:
        total += cauchy_term(pvalue)
    return total


def cauchy_combination(log_p: Floats) -> float:
    """Combine one set of ln p into a single ln p."""
    term_sum = np.array(cauchy_sum(np.exp(log_p)))
    return float(combined_log_pvalues(term_sum, np.array(len(log_p)), log_p.min()))


def combined_log_pvalues(term_sums: Floats, counts: Indices, smallest_log_p: Floats) -> Floats:
    """Return the combined ln p of each set, from its sum of terms, size and smallest ln p."""
    combined = np.log(np.arctan2(counts, term_sums) / np.pi)
    # Where a term was capped, Bonferroni's bound carries on from the same value.
    is_capped = smallest_log_p < math.log(_MIN_PVALUE)
    return np.where(is_capped, smallest_log_p + np.log(counts), combined)
