"""Whether two traits with at most one causal variant each share it (Giambartolomei 2014)."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats

PRIORS = (1e-4, 1e-4, 1e-5)  # that a variant acts on the first trait, the second, and both
QUANTITATIVE_SD, LOG_ODDS_SD = 0.15, 0.2  # of effects; the first is per SD of the trait


def log_bayes_factors(beta: Floats, se: Floats, prior_sd: float) -> Floats:
    """Wakefield's approximation."""
    rest = se**2 / (prior_sd**2 + se**2)
    return (np.log(rest) + (1 - rest) * (beta / se) ** 2) / 2


def hypotheses(first: Floats, second: Floats, priors: tuple[float, float, float]) -> Floats:
    """Return the chances of no signal, the first's, the second's, two apart, and one shared."""
    one, two, shared = (special.logsumexp(each) for each in (first, second, first + second))
    with np.errstate(divide="ignore"):
        apart = one + two + np.log(-np.expm1(min(shared - one - two, 0)))
    p1, p2, p12 = np.log(priors)
    return special.softmax([0, p1 + one, p2 + two, p1 + p2 + apart, p12 + shared])


def trait_sd(se: Floats, frequency: Floats, n: Floats) -> float:
    """Estimate it from 2n·f(1 - f) = variance / se², by a line through the origin."""
    precision = se**-2
    return float(
        np.sqrt(precision @ (2 * n * frequency * (1 - frequency)) / (precision @ precision))
    )
