"""Gene-level p-values from permutation maxima, smoothed by a Beta fit (Ongen et al. 2016).

Each permutation's largest r² becomes a p-value under an effective number of degrees of freedom,
chosen so that the moment estimate of the first Beta shape is 1. A Beta distribution is fitted to
those p-values by maximum likelihood, and the gene's p-value is its CDF at the observed one.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Mask
from eqtlnet.compiled import kernel
from eqtlnet.stats.tail import deviate, log_tail, tail_table

# The smallest of many p-values has a first shape near 1, so a fit far from that is not trusted.
# The limits were chosen by judgement, not tuned.
_MIN_SHAPE1 = 0.2
_MAX_SHAPE1 = 5

# Below either of these logarithms the CDF nears underflow, and its series' first term is used.
_TINY_LOG_PVALUE = -100
_TINY_LOG_CDF = -600

# Settings of the two solvers, chosen by judgement.
_MAX_ITERATIONS = 20
_SHAPE_TOLERANCE = 1e-6  # of the last Newton step, relative to the shapes
_DF_TOLERANCE = 1e-7  # of the logarithm of the first shape
_FIRST_SECANT_SLOPE = -2.5
_FLATTEST_SECANT_SLOPE = -0.1
_MAX_SECANT_STEP = 0.2


@dataclass(frozen=True)
class PermutationPvalues:
    """The permutation test of each gene.

    Attributes
    ----------
    log_pvalue
        ln p from the Beta fit or, where the fit failed, the logarithm of ``empirical``.
    empirical
        (1 + the permutations that reach the observed r²) / (1 + all permutations).
    shape1, shape2
        The fitted shapes, or NaN where the fit failed.
    """

    log_pvalue: Floats
    empirical: Floats
    shape1: Floats
    shape2: Floats


def permutation_pvalues(observed: Floats, null: Floats, df: int) -> PermutationPvalues:
    """Compare each gene's largest r² with its maxima under permutation (genes, permutations)."""
    empirical = (1 + (null >= observed[:, None]).sum(axis=1)) / (null.shape[1] + 1)
    log_p, mean, variance, mean_log_p, mean_log_1mp = _null_moments(
        observed, null, df, tail_table(df)
    )
    with np.errstate(all="ignore"):  # a degenerate gene ends as NaN, and is caught below
        shape_sum = mean * (1 - mean) / variance - 1
        # Some releases of SciPy never return from a negative shape.
        shape_sum[~(shape_sum > 0)] = np.nan
        shape1, shape2, has_converged = _fit_beta(
            mean * shape_sum, (1 - mean) * shape_sum, mean_log_p, mean_log_1mp
        )
        log_cdf = _beta_log_cdf(log_p, shape1, shape2)
    is_plausible = (shape1 > _MIN_SHAPE1) & (shape1 < _MAX_SHAPE1)
    is_fitted = has_converged & np.isfinite(log_cdf) & is_plausible
    return PermutationPvalues(
        log_pvalue=np.where(is_fitted, log_cdf, np.log(empirical)),
        empirical=empirical,
        shape1=np.where(is_fitted, shape1, np.nan),
        shape2=np.where(is_fitted, shape2, np.nan),
    )


def _beta_log_cdf(log_p: Floats, shape1: Floats, shape2: Floats) -> Floats:
    """Return the logarithm of the Beta CDF at p, which stays finite where p underflows."""
    log_cdf = np.log(special.betainc(shape1, shape2, np.exp(log_p)))
    leading_term = shape1 * log_p - np.log(shape1) - special.betaln(shape1, shape2)
    is_tiny = (log_p < _TINY_LOG_PVALUE) | (log_cdf < _TINY_LOG_CDF)
    return np.where(is_tiny, leading_term, log_cdf)


def _fit_beta(
    a: Floats, b: Floats, mean_log_p: Floats, mean_log_1mp: Floats
) -> tuple[Floats, Floats, Mask]:
    """Maximise the likelihoods of Beta(a, b) by Newton's method, from these starting shapes.

    The data enter as their means of ln p and ln(1 - p). Returns both shapes, and whether each
    gene's fit converged.
    """
    for _ in range(_MAX_ITERATIONS):
        gradient_a = mean_log_p - special.digamma(a) + special.digamma(a + b)
        gradient_b = mean_log_1mp - special.digamma(b) + special.digamma(a + b)
        cross_term = special.polygamma(1, a + b)
        information_a = special.polygamma(1, a) - cross_term
        information_b = special.polygamma(1, b) - cross_term
        determinant = information_a * information_b - cross_term**2
        step_a = (information_b * gradient_a + cross_term * gradient_b) / determinant
        step_b = (information_a * gradient_b + cross_term * gradient_a) / determinant
        # A step may at most halve a shape, which keeps it positive.
        a = np.maximum(a + step_a, a / 2)
        b = np.maximum(b + step_b, b / 2)
    has_converged = np.abs(step_a / a) + np.abs(step_b / b) < _SHAPE_TOLERANCE
    return a, b, has_converged


@kernel
def _null_moments(observed: Floats, null: Floats, df: int, table: Floats) -> Floats:
    """Turn r² into p-values under each gene's effective df, and summarise the null ones.

    Returns five rows (5, genes): the observed ln p, and the null p-values' mean, variance, mean of
    ln p and mean of ln(1 - p).
    """
    moments = np.empty((5, len(observed)))
    deviates = np.empty(null.shape[1])
    for gene in range(len(observed)):
        for i in range(len(deviates)):
            deviates[i] = deviate(float(null[gene, i]), df)
        scale = _effective_df_scale(deviates, table)
        moments[0, gene] = log_tail(table, scale * deviate(observed[gene], df))
        moments[1, gene], moments[2, gene] = _pvalue_mean_and_variance(deviates, scale, table)
        sum_log_p = 0.0
        sum_log_1mp = 0.0
        for null_deviate in deviates:
            log_p = min(log_tail(table, scale * null_deviate), -1e-12)  # so that ln(1 - p) exists
            sum_log_p += log_p
            sum_log_1mp += math.log(-math.expm1(log_p))
        moments[3, gene] = sum_log_p / len(deviates)
        moments[4, gene] = sum_log_1mp / len(deviates)
    return moments


@kernel
def _effective_df_scale(deviates: Floats, table: Floats) -> float:
    """Find the factor on the deviates that makes the first shape's moment estimate 1.

    The factor is √(effective df / df). The secant method runs on its logarithm, and a search that
    fails returns 1.
    """
    log_scale = 0.0
    last_log_scale = 0.0
    last_log_shape = 0.0
    for iteration in range(_MAX_ITERATIONS):
        mean, variance = _pvalue_mean_and_variance(deviates, math.exp(log_scale), table)
        log_shape = math.log(mean * (mean * (1 - mean) / variance - 1))
        if not math.isfinite(log_shape):
            return 1.0
        if abs(log_shape) < _DF_TOLERANCE:
            return math.exp(log_scale)
        if iteration > 0:
            slope = (log_shape - last_log_shape) / (log_scale - last_log_scale)
        else:
            slope = _FIRST_SECANT_SLOPE
        last_log_scale = log_scale
        last_log_shape = log_shape
        step = log_shape / min(slope, _FLATTEST_SECANT_SLOPE)
        log_scale -= max(-_MAX_SECANT_STEP, min(_MAX_SECANT_STEP, step))
    return 1.0


@kernel
def _pvalue_mean_and_variance(deviates: Floats, scale: float, table: Floats) -> tuple[float, float]:
    """Return the mean and variance of the p-values of ``scale`` times the deviates."""
    total = 0.0
    sum_of_squares = 0.0
    for null_deviate in deviates:
        pvalue = math.exp(log_tail(table, scale * null_deviate))
        total += pvalue
        sum_of_squares += pvalue * pvalue
    mean = total / len(deviates)
    return mean, sum_of_squares / len(deviates) - mean * mean
