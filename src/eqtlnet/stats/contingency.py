"""Tests of whether one set of things has a property more often than the others."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices, Mask

_STRATA = 5


def fisher_test(inside: Mask, has: Mask) -> dict[str, float]:
    """Return the counts, the odds ratio, and the one-sided p-value of an excess ``inside``."""
    from scipy.stats import hypergeom

    a, n, b, m = (int(each.sum()) for each in (inside & has, inside, ~inside & has, ~inside))
    with np.errstate(divide="ignore", invalid="ignore"):
        odds_ratio = np.float64(a * (m - b)) / ((n - a) * b)
    pvalue = hypergeom.sf(a - 1, n + m, a + b, n) if n and m else np.nan
    return {
        "n": n,
        "n_with": a,
        "n_others": m,
        "n_others_with": b,
        "odds_ratio": odds_ratio,
        "pvalue": pvalue,
    }


def strata_of(values: Floats) -> Indices:
    """Cut into fifths."""
    edges = np.quantile(values, np.arange(1, _STRATA) / _STRATA) if len(values) else values
    return np.searchsorted(edges, values)


def matched_pvalue(inside: Mask, has: Mask, strata: Indices) -> float:
    """The same one-sided test within strata, exactly: the sum of their hypergeometric counts."""
    from scipy.stats import hypergeom

    if inside.all() or not inside.any():
        return np.nan
    null = np.ones(1)
    for stratum in np.unique(strata):
        own = strata == stratum
        total, marked, drawn = own.sum(), has[own].sum(), inside[own].sum()
        null = np.convolve(
            null, hypergeom.pmf(np.arange(min(marked, drawn) + 1), total, marked, drawn)
        )
    return min(float(null[(inside & has).sum() :].sum()), 1.0)


def normal_deviates(log_p: Floats) -> Floats:
    """Return |z| of two-sided p-values."""
    return -special.ndtri_exp(log_p - np.log(2))
