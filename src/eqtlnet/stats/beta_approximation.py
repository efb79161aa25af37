"""Gene-level p-values from permutation maxima, smoothed by a Beta fit (Ongen et al. 2016)."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Mask
from eqtlnet.compiled import kernel
from eqtlnet.stats.tail import deviate, log_tail, tail_table


@dataclass(frozen=True)
class PermutationPvalues:
    """Per gene. Where the fit failed, ``log_pvalue`` is the empirical one and shapes are NaN."""

    log_pvalue: Floats
    empirical: Floats
    shape1: Floats
    shape2: Floats


def permutation_pvalues(observed: Floats, null: Floats, df: int) -> PermutationPvalues:
    """Compare each gene's largest r² with its maxima under permutation (genes, permutations)."""
    empirical = (1 + (null >= observed[:, None]).sum(axis=1)) / (null.shape[1] + 1)
    log_p, mean, variance, mean_log, mean_log_rest = _summarise(observed, null, df, tail_table(df))
    with np.errstate(all="ignore"):  # a degenerate gene ends as NaN, and is caught below
        size = mean * (1 - mean) / variance - 1
        size[~(size > 0)] = np.nan  # some releases of SciPy never return from a negative shape
        a, b, converged = _fit_beta(mean * size, (1 - mean) * size, mean_log, mean_log_rest)
        smooth = np.log(special.betainc(a, b, np.exp(log_p)))
        leading_term = a * log_p - np.log(a) - special.betaln(a, b)
        smooth = np.where((log_p < -100) | (smooth < -600), leading_term, smooth)
    # The smallest of many p-values has a first shape near 1; one far from it is no fit to trust.
    fitted = converged & np.isfinite(smooth) & (a > 0.2) & (a < 5)
    return PermutationPvalues(
        np.where(fitted, smooth, np.log(empirical)),
        empirical,
        np.where(fitted, a, np.nan),
        np.where(fitted, b, np.nan),
    )


def _fit_beta(
    a: Floats, b: Floats, mean_log: Floats, mean_log_rest: Floats
) -> tuple[Floats, Floats, Mask]:
    """Maximise Beta likelihoods by Newton's method, from moment estimates."""
    for _ in range(20):
        slope_a = mean_log - special.digamma(a) + special.digamma(a + b)
        slope_b = mean_log_rest - special.digamma(b) + special.digamma(a + b)
        shared = special.polygamma(1, a + b)
        curve_a, curve_b = special.polygamma(1, a) - shared, special.polygamma(1, b) - shared
        determinant = curve_a * curve_b - shared**2
        step_a = (curve_b * slope_a + shared * slope_b) / determinant
        step_b = (curve_a * slope_b + shared * slope_a) / determinant
        a, b = np.maximum(a + step_a, a / 2), np.maximum(b + step_b, b / 2)
    return a, b, np.abs(step_a / a) + np.abs(step_b / b) < 1e-6


@kernel
def _summarise(observed: Floats, null: Floats, df: int, table: Floats) -> Floats:
    """Return the observed ln p and four moments of the null p-values, as rows (5, genes)."""
    out = np.empty((5, len(observed)))
    deviates = np.empty(null.shape[1])
    for gene in range(len(observed)):
        for i in range(len(deviates)):
            deviates[i] = deviate(float(null[gene, i]), df)
        stretch = _effective_stretch(deviates, table)
        out[0, gene] = log_tail(table, stretch * deviate(observed[gene], df))
        out[1, gene], out[2, gene] = _mean_and_variance(deviates, stretch, table)
        logs = rests = 0.0
        for value in deviates:
            log_p = min(log_tail(table, stretch * value), -1e-12)
            logs += log_p
            rests += math.log(-math.expm1(log_p))
        out[3, gene], out[4, gene] = logs / len(deviates), rests / len(deviates)
    return out


@kernel
def _effective_stretch(deviates: Floats, table: Floats) -> float:
    """Find the root of (effective df / df) that makes the first shape's moment estimate 1."""
    log_stretch, last_log_stretch, last_miss = 0.0, 0.0, 0.0
    for iteration in range(20):
        mean, variance = _mean_and_variance(deviates, math.exp(log_stretch), table)
        miss = math.log(mean * (mean * (1 - mean) / variance - 1))
        if not math.isfinite(miss):
            return 1.0
        if abs(miss) < 1e-7:
            return math.exp(log_stretch)
        slope = (miss - last_miss) / (log_stretch - last_log_stretch) if iteration else -2.5
        last_log_stretch, last_miss = log_stretch, miss
        log_stretch -= max(-0.2, min(0.2, miss / min(slope, -0.1)))
    return 1.0


@kernel
def _mean_and_variance(deviates: Floats, stretch: float, table: Floats) -> tuple[float, float]:
    total = squares = 0.0
    for value in deviates:
        pvalue = math.exp(log_tail(table, stretch * value))
        total += pvalue
        squares += pvalue * pvalue
    mean = total / len(deviates)
    return mean, squares / len(deviates) - mean * mean
