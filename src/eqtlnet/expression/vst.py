"""Computes DESeq2's variance-stabilising transformation, blind to the design (Love et al. 2014).

The constants are the defaults of DESeq2's ``vst``, except where a comment says otherwise.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError

# The trend is fitted to this many genes, spread evenly over those whose mean is above the minimum.
_N_TREND_GENES = 1000
_MIN_MEAN_COUNT = 5
# DESeq2 requires all 1,000. This lower limit admits small panels, and was chosen by judgement.
_MIN_TREND_GENES = 20

_MIN_EXPECTED_COUNT = 0.5
_MIN_DISPERSION = 1e-8
_MIN_DISPERSION_FOR_TREND = 100 * _MIN_DISPERSION
_DISPERSION_CEILING = 10  # or the number of samples, if that is larger
# DESeq2 uses a line search instead. This many halvings find the log dispersion to about 1e-6.
_N_BISECTIONS = 24

_INITIAL_TREND = 0.1, 1
# A gene is an outlier unless the ratio of its dispersion to the trend is between these.
_MIN_TREND_RATIO = 1e-4
_MAX_TREND_RATIO = 15
_MAX_OUTLIER_ROUNDS = 11
_TREND_TOLERANCE = 1e-6
_N_IRLS_STEPS = 25  # the limit of R's glm
# DESeq2 gives up on the trend if a coefficient is not positive. Here it is raised to this floor.
_MIN_TREND_COEFFICIENT = 1e-9


@dataclass(frozen=True)
class VarianceStabiliser:
    """A fitted variance-stabilising transformation.

    Attributes
    ----------
    size_factors
        (samples,): each sample's median ratio to the genes' geometric means.
    asymptotic_dispersion, extra_poisson
        The trend: dispersion = asymptotic_dispersion + extra_poisson / mean.
    """

    size_factors: Floats
    asymptotic_dispersion: float
    extra_poisson: float

    @classmethod
    def fit(cls, counts: Floats) -> "VarianceStabiliser":
        """Fit to counts (samples, genes). Genes with a missing value are ignored."""
        counts = counts[:, ~np.isnan(counts).any(axis=0)]
        size_factors = _median_of_ratios(counts)
        means = (counts / size_factors[:, None]).mean(axis=0)
        genes = _trend_genes(means)
        expected = np.outer(size_factors, means[genes]).clip(_MIN_EXPECTED_COUNT)
        dispersions = _cox_reid_dispersions(counts[:, genes], expected)
        is_usable = dispersions > _MIN_DISPERSION_FOR_TREND
        return cls(size_factors, *_fit_trend(means[genes][is_usable], dispersions[is_usable]))

    @property
    def sample_scale(self) -> Floats:
        """Each sample's s in the transformation: a constant + asinh(√(s · count)) · 2 / ln 2."""
        return self.asymptotic_dispersion / ((1 + self.extra_poisson) * self.size_factors)

    def transform(self, counts: Floats) -> Floats:
        """Transform counts (samples, genes) of the fitted samples, to a scale that is near log2."""
        constant = np.log2((1 + self.extra_poisson) / (4 * self.asymptotic_dispersion))
        return constant + np.arcsinh(np.sqrt(counts * self.sample_scale[:, None])) * 2 / np.log(2)


def _median_of_ratios(counts: Floats) -> Floats:
    """Return the samples' size factors, from the genes that have reads in every sample."""
    log_counts = np.log(counts[:, (counts > 0).all(axis=0)])
    if log_counts.size == 0:
        raise InputError("vst needs genes that have reads in every sample")
    return np.exp(np.median(log_counts - log_counts.mean(axis=0), axis=1))


def _trend_genes(means: Floats) -> Indices:
    """Choose the genes to fit the trend to, evenly spaced in the order of their mean counts."""
    n_too_low = (means <= _MIN_MEAN_COUNT).sum()
    genes = np.argsort(means, kind="stable")[n_too_low:]
    if len(genes) < _MIN_TREND_GENES:
        raise InputError(
            f"vst needs {_MIN_TREND_GENES} genes with a mean over {_MIN_MEAN_COUNT} reads"
        )
    ranks = np.linspace(1, len(genes), _N_TREND_GENES).round().astype(int)  # from 1, as in R
    return genes[np.unique(ranks) - 1]


def _cox_reid_dispersions(counts: Floats, expected: Floats) -> Floats:
    """Estimate each gene's negative binomial dispersion, from arrays (samples, genes).

    The estimate maximises Cox and Reid's adjusted likelihood. It is found by bisection on the sign
    of that likelihood's slope in the log dispersion.
    """
    n_samples, n_genes = counts.shape
    low = np.full(n_genes, np.log(_MIN_DISPERSION))
    high = np.log(max(_DISPERSION_CEILING, n_samples))
    for _ in range(_N_BISECTIONS):
        log_dispersion = (low + high) / 2
        size = np.exp(-log_dispersion)
        variance_to_mean = 1 + np.exp(log_dispersion) * expected
        terms = special.digamma(size) - special.digamma(counts + size) + np.log(variance_to_mean)
        slope = (size * terms + (counts - expected) / variance_to_mean).sum(axis=0)
        # The adjustment is -½ ln Σ weights, for a model with only an intercept.
        weights = expected / variance_to_mean
        slope += (weights**2).sum(axis=0) / weights.sum(axis=0) / size / 2
        low = np.where(slope > 0, log_dispersion, low)
        high = np.where(slope > 0, high, log_dispersion)
    return np.exp(log_dispersion)


def _fit_trend(means: Floats, dispersions: Floats) -> tuple[float, float]:
    """Return a and b in dispersion = a + b / mean.

    This is a Gamma regression with the identity link, fitted by iteratively reweighted least
    squares. Outliers are left out and the fit is repeated, until the coefficients stop changing.
    """
    design = np.column_stack([np.ones(len(means)), 1 / means])
    coefficients = np.array(_INITIAL_TREND)
    for _ in range(_MAX_OUTLIER_ROUNDS):
        previous_coefficients = coefficients
        ratios = dispersions / (design @ coefficients)
        is_inlier = (ratios > _MIN_TREND_RATIO) & (ratios < _MAX_TREND_RATIO)
        for _ in range(_N_IRLS_STEPS):
            fitted = design[is_inlier] @ coefficients
            weighted_design = design[is_inlier] / fitted[:, None]
            solution = np.linalg.lstsq(weighted_design, dispersions[is_inlier] / fitted)[0]
            coefficients = solution.clip(_MIN_TREND_COEFFICIENT)
        if (np.log(coefficients / previous_coefficients) ** 2).sum() < _TREND_TOLERANCE:
            break
    return float(coefficients[0]), float(coefficients[1])
