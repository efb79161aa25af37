"""The two-sided tail of Student's t, in logs, at a few nanoseconds a value.

A correlation r with ``df`` degrees of freedom has r² ~ Beta(1/2, df/2). Its tail is tabulated
against s = sqrt(-df·ln(1 - r²)), which is nearly a normal deviate, so that ln p is smooth enough
for cubic pieces to be right to about 1e-10.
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
def tail_table(df: int) -> Floats:
    """Return the coefficients (pieces, 4) that ``log_tail`` reads."""
    farthest = math.sqrt(-df * math.log1p(-LARGEST_R2))
    deviates = np.arange(int(farthest * _KNOTS_PER_UNIT) + 3) / _KNOTS_PER_UNIT
    value = _exact_log_tail(deviates, df)
    slope = -np.exp(_log_density(deviates, df) - value) / _KNOTS_PER_UNIT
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


def log_pvalues(r2: Floats, df: int) -> Floats:
    """Return ln p for squared correlations; NaN stays NaN."""
    return _log_pvalues(r2, df, tail_table(df))


def critical_r2(pvalue: float, df: int) -> float:
    """Return the squared correlation that has this p-value."""
    return float(special.betainccinv(0.5, df / 2, pvalue))


@kernel
def _log_pvalues(r2: Floats, df: int, table: Floats) -> Floats:
    out = np.empty(len(r2))
    for i in range(len(r2)):
        out[i] = log_tail(table, deviate(r2[i], df)) if r2[i] >= 0 else np.nan
    return out


def _exact_log_tail(deviates: Floats, df: int) -> Floats:
    half, log_rest = df / 2, -(deviates**2) / df
    rest, r2 = np.exp(log_rest), -np.expm1(log_rest)
    pvalue = special.betainc(half, 0.5, rest)
    far = pvalue < _UNDERFLOW
    result = np.log(np.where(far, 1, pvalue))
    # Out there the hypergeometric series of the incomplete beta function needs only a few terms.
    term = total = np.ones(far.sum())
    for k in range(8):
        term = term * (0.5 + k) / (half + 1 + k) * -rest[far] / r2[far]
        total = total + term
    lead = half * log_rest[far] - 0.5 * np.log(r2[far]) - np.log(half) - special.betaln(half, 0.5)
    result[far] = lead + np.log(total)
    return result


def _log_density(deviates: Floats, df: int) -> Floats:
    """Return the log density of s; exprel keeps it finite at zero."""
    scale = math.log(2 / math.sqrt(df)) - special.betaln(df / 2, 0.5)
    return scale - deviates**2 / 2 - 0.5 * np.log(special.exprel(-(deviates**2) / df))
