"""The tails of Student's t, F and χ², in logarithms, at a few nanoseconds a value.

Under the null, a squared correlation with k effects and ``df`` residual degrees of freedom is
Beta(k/2, df/2). Its tail is tabulated against the *deviate* s = √(-df·ln(1 - r²)), which is nearly
the root of a χ². In s, ln p is smooth enough for cubic pieces to be right to about 1e-10.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats
from eqtlnet.compiled import inlined, kernel

Z_95 = 1.959964  # Φ⁻¹(0.975): half the width of a 95% interval, in standard errors
MAX_R2 = 1 - 1e-15  # a few steps of float64 under 1, so that ln(1 - r²) is finite
_KNOTS_PER_UNIT = 64  # of the deviate; this gives the accuracy stated above
_NEAR_UNDERFLOW = 1e-250  # smaller p-values come from series, not from SciPy
_N_SERIES_TERMS = 8


@lru_cache(maxsize=256)
def tail_table(df: int, k: int = 1) -> Floats:
    """Tabulate ln p against the deviate, for `log_tail` to read.

    Returns (pieces, 4): the coefficients of each piece of a cubic Hermite spline, constant first.
    """
    max_deviate = math.sqrt(-df * math.log1p(-MAX_R2))
    knots = np.arange(int(max_deviate * _KNOTS_PER_UNIT) + 3) / _KNOTS_PER_UNIT
    log_p = _exact_log_tail(knots, df, k / 2)
    slopes = -np.exp(_log_density(knots, df, k) - log_p) / _KNOTS_PER_UNIT
    rise = np.diff(log_p)
    start_slope = slopes[:-1]
    end_slope = slopes[1:]
    quadratic = 3 * rise - 2 * start_slope - end_slope
    cubic = start_slope + end_slope - 2 * rise
    return np.column_stack([log_p[:-1], start_slope, quadratic, cubic])


@inlined
def deviate(r2: float, df: int) -> float:
    """Return s = √(-df·ln(1 - r²)), against which the tail is tabulated."""
    return math.sqrt(-df * math.log1p(-min(r2, MAX_R2)))


@inlined
def log_tail(table: Floats, deviate: float) -> float:
    """Return ln p of a deviate, by evaluating its piece of a `tail_table` at the fraction t."""
    position = min(deviate * _KNOTS_PER_UNIT, len(table) - 1.0)
    piece = np.uint64(position)
    t = position - piece
    return table[piece, 0] + t * (table[piece, 1] + t * (table[piece, 2] + t * table[piece, 3]))


def log_pvalues(r2: Floats, df: int, k: int = 1) -> Floats:
    """Return ln p of squared correlations with k effects, in the same shape. NaN stays NaN."""
    return _log_pvalues(r2.ravel(), df, tail_table(df, k)).reshape(r2.shape)


def chi2_log_pvalues(statistics: Floats, k: int) -> Floats:
    """Return ln p under χ² with k degrees of freedom, which stays finite where p underflows."""
    statistics = np.maximum(statistics, 0)
    if k == 1:
        return np.minimum(np.log(2) + special.log_ndtr(-np.sqrt(statistics)), 0)
    pvalue = special.chdtrc(k, statistics)
    # The asymptotic form of the upper incomplete gamma function, at half of the statistic.
    half = np.maximum(statistics, k) / 2
    leading_term = (k / 2 - 1) * np.log(half) - half - special.gammaln(k / 2)
    asymptotic = leading_term - np.log1p((1 - k / 2) / half)
    is_tiny = pvalue < _NEAR_UNDERFLOW
    return np.where(is_tiny, asymptotic, np.log(np.maximum(pvalue, _NEAR_UNDERFLOW)))


def critical_r2(pvalue: float, df: int, k: int = 1) -> float:
    """Return the squared correlation with k effects that has this p-value."""
    return float(special.betainccinv(k / 2, df / 2, pvalue))


@kernel
def _log_pvalues(r2: Floats, df: int, table: Floats) -> Floats:
    """Look up ln p of each r². One that is negative or NaN gives NaN."""
    log_p = np.empty(len(r2))
    for i in range(len(r2)):
        log_p[i] = log_tail(table, deviate(r2[i], df)) if r2[i] >= 0 else np.nan
    return log_p


def _exact_log_tail(deviates: Floats, df: int, half_k: float) -> Floats:
    """Return ln p of deviates, from the incomplete beta function."""
    half_df = df / 2
    log_unexplained = -(deviates**2) / df
    unexplained = np.exp(log_unexplained)  # 1 - r²
    r2 = -np.expm1(log_unexplained)
    pvalue = special.betainc(half_df, half_k, unexplained)
    is_tiny = pvalue < _NEAR_UNDERFLOW
    log_p = np.log(np.where(is_tiny, 1, pvalue))

    # That far into the tail, the function's hypergeometric series needs only a few terms.
    term = np.ones(is_tiny.sum())
    series = term
    for j in range(_N_SERIES_TERMS):
        term = term * (1 - half_k + j) / (half_df + 1 + j) * -unexplained[is_tiny] / r2[is_tiny]
        series = series + term
    log_prefactor = (
        half_df * log_unexplained[is_tiny]
        + (half_k - 1) * np.log(r2[is_tiny])
        - special.betaln(half_df, half_k)
    )
    log_p[is_tiny] = log_prefactor + np.log(series / half_df)
    return log_p


def _log_density(deviates: Floats, df: int, k: int) -> Floats:
    """Return the log density of the deviate: that of the root of a χ², times a correction."""
    log_constant = math.log(2) - k / 2 * math.log(df) - special.betaln(df / 2, k / 2)
    # exprel keeps the correction finite at zero.
    log_correction = (k / 2 - 1) * np.log(special.exprel(-(deviates**2) / df))
    return log_constant + special.xlogy(k - 1, deviates) - deviates**2 / 2 + log_correction
