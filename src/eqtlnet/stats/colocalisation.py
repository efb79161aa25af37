"""Tests whether two traits, with at most one causal variant each, share that variant.

This is the method of Giambartolomei et al. (2014), as in ``coloc.abf`` of R's coloc.
"""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats

# The priors are coloc's defaults.
PRIORS = (1e-4, 1e-4, 1e-5)  # p1, p2, p12: that a variant acts on trait 1, on trait 2, and on both
QUANTITATIVE_PRIOR_SD = 0.15  # of an effect on a quantitative trait, per SD of the trait
LOG_ODDS_PRIOR_SD = 0.2  # of an effect on a case-control trait, in log odds


def log_bayes_factors(beta: Floats, se: Floats, prior_sd: float) -> Floats:
    """Return the logarithm of Wakefield's approximate Bayes factor for each variant.

    With r = se² / (prior_sd² + se²) and z = beta / se, it is (ln r + (1 - r)·z²) / 2.
    """
    r = se**2 / (prior_sd**2 + se**2)
    return (np.log(r) + (1 - r) * (beta / se) ** 2) / 2


def posterior_probabilities(
    log_bf1: Floats, log_bf2: Floats, priors: tuple[float, float, float]
) -> Floats:
    """Return the posterior probabilities of H0 to H4, from two traits' log Bayes factors.

    The hypotheses are: no signal, a signal in the first trait alone, in the second alone, two
    distinct causal variants, and one shared causal variant.
    """
    log_first = special.logsumexp(log_bf1)
    log_second = special.logsumexp(log_bf2)
    log_shared = special.logsumexp(log_bf1 + log_bf2)
    # Pairs of distinct variants are all pairs, less those of a variant with itself.
    log_shared_fraction = min(log_shared - log_first - log_second, 0)
    with np.errstate(divide="ignore"):
        log_distinct = log_first + log_second + np.log(-np.expm1(log_shared_fraction))
    log_p1, log_p2, log_p12 = np.log(priors)
    log_weights = [
        0,
        log_p1 + log_first,
        log_p2 + log_second,
        log_p1 + log_p2 + log_distinct,
        log_p12 + log_shared,
    ]
    return special.softmax(log_weights)


def estimate_trait_sd(se: Floats, frequency: Floats, n: Floats) -> float:
    """Estimate a trait's SD from its variants' standard errors, frequencies f and sample sizes n.

    Since 2n·f(1 - f) = variance / se², the variance is the slope of a line through the origin.
    """
    precision = se**-2
    dosage_sum_of_squares = 2 * n * frequency * (1 - frequency)
    return float(np.sqrt(precision @ dosage_sum_of_squares / (precision @ precision)))
