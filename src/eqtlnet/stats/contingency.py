"""Tests of whether the items in a set have a property more often than the other items do."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices, Mask

# Chosen by judgement: more strata match a confounder more closely, but leave fewer items in each.
_N_STRATA = 5


def fisher_test(is_in_set: Mask, has_property: Mask) -> dict[str, float]:
    """Run Fisher's one-sided exact test for an excess of the property in the set.

    Returns columns of a table: the 2 × 2 counts, the odds ratio and the p-value. The p-value is
    NaN if the set holds all items or none.
    """
    from scipy.stats import hypergeom

    n_set = int(is_in_set.sum())
    n_set_with = int((is_in_set & has_property).sum())
    n_others = int((~is_in_set).sum())
    n_others_with = int((~is_in_set & has_property).sum())
    n_set_without = n_set - n_set_with
    n_others_without = n_others - n_others_with
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = np.float64(n_set_with * n_others_without) / (n_set_without * n_others_with)
    pvalue = np.nan
    if n_set > 0 and n_others > 0:
        pvalue = hypergeom.sf(n_set_with - 1, n_set + n_others, n_set_with + n_others_with, n_set)
    return {
        "n": n_set,
        "n_with": n_set_with,
        "n_others": n_others,
        "n_others_with": n_others_with,
        "odds_ratio": odds_ratio,
        "pvalue": pvalue,
    }


def quintile_strata(values: Floats) -> Indices:
    """Return each value's quintile, from 0 to 4."""
    edges = np.quantile(values, np.arange(1, _N_STRATA) / _N_STRATA) if len(values) else values
    return np.searchsorted(edges, values)


def stratified_fisher_pvalue(is_in_set: Mask, has_property: Mask, strata: Indices) -> float:
    """Return the p-value of `fisher_test` when items are compared only within their stratum.

    The test is exact: the null count is a sum of the strata's independent hypergeometric counts.
    """
    from scipy.stats import hypergeom

    if is_in_set.all() or not is_in_set.any():
        return np.nan
    null_pmf = np.ones(1)
    for stratum in np.unique(strata):
        is_in_stratum = strata == stratum
        n_items = is_in_stratum.sum()
        n_with = has_property[is_in_stratum].sum()
        n_in_set = is_in_set[is_in_stratum].sum()
        possible_counts = np.arange(min(n_with, n_in_set) + 1)
        null_pmf = np.convolve(null_pmf, hypergeom.pmf(possible_counts, n_items, n_with, n_in_set))
    observed_count = (is_in_set & has_property).sum()
    return min(float(null_pmf[observed_count:].sum()), 1.0)


def abs_z_scores(log_p: Floats) -> Floats:
    """Return the |z| that has each two-sided ln p."""
    return -special.ndtri_exp(log_p - np.log(2))
