"""The tails of Student's t and of F, in logs, at a few nanoseconds a value.

A correlation with k effects and ``df`` degrees of freedom has r² ~ Beta(k/2, df/2). Its tail is
tabulated against s = sqrt(-df·ln(1 - r²)), which is nearly the root of a χ², so that ln p is smooth
enough for cubic pieces to be right to about 1e-10.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats
from eqtlnet.compiled import inlined, kernel

LARGEST_R2 = 1 - 1e-15
_KNOTS_PER_UNIT = 64
_UNDERFLOW = 1e-250


@lru_cache(maxsize=256)
def tail_table(df: int, k: int = 1) -> Floats:
    """Return the coefficients (pieces, 4) that ``log_tail`` reads."""
    farthest = math.sqrt(-df * math.log1p(-LARGEST_R2))
    deviates = np.arange(int(farthest * _KNOTS_PER_UNIT) + 3) / _KNOTS_PER_UNIT
    value = _exact_log_tail(deviates, df, k / 2)
    slope = -np.exp(_log_density(deviates, df, k) - value) / _KNOTS_PER_UNIT
    rise, left, right = np.diff(value), slope[:-1], slope[1:]
    return np.column_stack([value[:-1], left, 3 * rise - 2 * left - right, left + right - 2 * rise])


@inlined
def deviate(r2: float, df: int) -> float:
    return math.sqrt(-df * math.log1p(-min(r2, LARGEST_R2)))


@inlined
def log_tail(table: Floats, deviate: float) -> float:
    position = min(deviate * _KNOTS_PER_UNIT, len(table) - 1.0)
    piece = np.uint64(position)
    t = position - piece
    return table[piece, 0] + t * (table[piece, 1] + t * (table[piece, 2] + t * table[piece, 3]))


def log_pvalues(r2: Floats, df: int, k: int = 1) -> Floats:
    """Return ln p for squared correlations; NaN stays NaN."""
    return _log_pvalues(r2.ravel(), df, tail_table(df, k)).reshape(r2.shape)


def chi2_log_pvalues(statistics: Floats, k: int) -> Floats:
    """Return ln p under χ² with k degrees of freedom, finite where p underflows."""
    statistics = np.maximum(statistics, 0)
    if k == 1:
        return np.minimum(np.log(2) + special.log_ndtr(-np.sqrt(statistics)), 0)
    pvalue, half = special.chdtrc(k, statistics), np.maximum(statistics, k) / 2
    far = (k / 2 - 1) * np.log(half) - half - special.gammaln(k / 2) - np.log1p((1 - k / 2) / half)
    return np.where(pvalue < _UNDERFLOW, far, np.log(np.maximum(pvalue, _UNDERFLOW)))


def critical_r2(pvalue: float, df: int, k: int = 1) -> float:
    """Return the squared correlation that has this p-value."""
    return float(special.betainccinv(k / 2, df / 2, pvalue))


@kernel
def _log_pvalues(r2: Floats, df: int, table: Floats) -> Floats:
    out = np.empty(len(r2))
    for i in range(len(r2)):
        out[i] = log_tail(table, deviate(r2[i], df)) if r2[i] >= 0 else np.nan
    return out


def _exact_log_tail(deviates: Floats, df: int, shape: float) -> Floats:
    half, log_rest = df / 2, -(deviates**2) / df
    rest, r2 = np.exp(log_rest), -np.expm1(log_rest)
    pvalue = special.betainc(half, shape, rest)
    far = pvalue < _UNDERFLOW
    result = np.log(np.where(far, 1, pvalue))
    # Out there the hypergeometric series of the incomplete beta function needs only a few terms.
    term = total = np.ones(far.sum())
    for k in range(8):
        term = term * (1 - shape + k) / (half + 1 + k) * -rest[far] / r2[far]
        total = total + term
    lead = half * log_rest[far] + (shape - 1) * np.log(r2[far]) - special.betaln(half, shape)
    result[far] = lead + np.log(total / half)
    return result


def _log_density(deviates: Floats, df: int, k: int) -> Floats:
    """Return the log density of s; exprel keeps it finite at zero."""
    scale = math.log(2) - k / 2 * math.log(df) - special.betaln(df / 2, k / 2)
    bend = (k / 2 - 1) * np.log(special.exprel(-(deviates**2) / df))
    return scale + special.xlogy(k - 1, deviates) - deviates**2 / 2 + bend
