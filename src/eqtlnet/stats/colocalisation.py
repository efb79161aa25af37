"""Tests whether two traits, with at most one causal variant each, share that variant.

This is the method of Giambartolomei et al. (2014), as in ``coloc.abf`` of R's coloc.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Mask

# The priors are coloc's defaults.
_SINGLE_TRAIT_PRIOR = 1e-4  # p1 and p2: that a variant acts on one given trait alone
QUANTITATIVE_PRIOR_SD = 0.15  # of an effect on a quantitative trait, per SD of the trait
LOG_ODDS_PRIOR_SD = 0.2  # of an effect on a case-control trait, in log odds


class TraitEffects(NamedTuple):
    """The marginal effects of a locus's variants on one trait."""

    beta: Floats
    se: Floats
    prior_sd: float  # of a causal variant's effect


class Colocalisation(NamedTuple):
    """The evidence that two traits share a causal variant.

    Attributes
    ----------
    probabilities
        Those of the hypotheses H0 to H4 of `posterior_probabilities`.
    shared_index
        The index of the variant that is likeliest to be shared.
    direction
        The sign of the product of the two effects, at the likeliest variant whose alleles are
        unambiguous. None if there is no such variant.
    """

    probabilities: Floats
    shared_index: int
    direction: int | None


def colocalise_effects(
    first: TraitEffects, second: TraitEffects, is_unambiguous: Mask, p12: float
) -> Colocalisation:
    """Colocalise two traits from their effects at the same variants.

    ``is_unambiguous`` marks the variants at which both effects are known to be of the same allele.
    """
    log_bf1 = log_bayes_factors(first.beta, first.se, first.prior_sd)
    log_bf2 = log_bayes_factors(second.beta, second.se, second.prior_sd)
    shared_log_bf = log_bf1 + log_bf2
    direction = None
    candidates = np.flatnonzero(is_unambiguous)
    if len(candidates):
        best = candidates[np.argmax(shared_log_bf[candidates])]
        direction = int(np.sign(first.beta[best] * second.beta[best]))
    probabilities = posterior_probabilities(log_bf1, log_bf2, p12)
    return Colocalisation(probabilities, int(np.argmax(shared_log_bf)), direction)


def log_bayes_factors(beta: Floats, se: Floats, prior_sd: float) -> Floats:
    """Return the logarithm of Wakefield's approximate Bayes factor for each variant.

    With r = se² / (prior_sd² + se²) and z = beta / se, it is (ln r + (1 - r)·z²) / 2.
    """
    r = se**2 / (prior_sd**2 + se**2)
    return (np.log(r) + (1 - r) * (beta / se) ** 2) / 2


def posterior_probabilities(log_bf1: Floats, log_bf2: Floats, p12: float) -> Floats:
    """Return the posterior probabilities of H0 to H4, from two traits' log Bayes factors.

    The hypotheses are: no signal, a signal in the first trait alone, in the second alone, two
    distinct causal variants, and one shared causal variant. ``p12`` is the prior probability that
    a variant acts on both traits.
    """
    log_first = special.logsumexp(log_bf1)
    log_second = special.logsumexp(log_bf2)
    log_shared = special.logsumexp(log_bf1 + log_bf2)
    # Pairs of distinct variants are all pairs, less those of a variant with itself.
    log_shared_fraction = min(log_shared - log_first - log_second, 0)
    with np.errstate(divide="ignore"):
        log_distinct = log_first + log_second + np.log(-np.expm1(log_shared_fraction))
    log_p1, log_p2, log_p12 = np.log([_SINGLE_TRAIT_PRIOR, _SINGLE_TRAIT_PRIOR, p12])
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
