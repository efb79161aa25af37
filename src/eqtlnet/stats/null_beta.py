"""airqtl's calibration of p-values against those of simulated null genes.

The null p-values of a gene with the feature t are taken to be Beta(exp(a₀ + a₁t), exp(b₀ + b₁t)).
The four coefficients are fitted by maximum likelihood, and the CDF calibrates a real p-value.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats

# These two keep ln p and ln(1 - p) finite.
_MIN_PVALUE = 1e-300
_MAX_PVALUE = 1 - 1e-12
_TINY_LOG_PVALUE = -40  # below this, the first term of the CDF's series is exact to rounding
_MAX_COEFFICIENT = 5  # keeps the search finite; chosen by judgement, as uniform p-values give 0


@dataclass(frozen=True)
class NullBeta:
    """The Beta distribution of each gene's null p-values, as its two shapes (genes,)."""

    shape1: Floats
    shape2: Floats

    @classmethod
    def fit(cls, null_feature: Floats, sums: Floats, real_feature: Floats) -> "NullBeta":
        """Fit the model to simulated genes, and return the distributions of the real genes.

        Both features are (genes,). ``sums`` (genes, 3) holds the sufficient statistics of each
        simulated gene's p-values.
        """
        from scipy import optimize

        feature_sd = null_feature.std() or 1
        standardised = (np.array([null_feature, real_feature]) - null_feature.mean()) / feature_sd
        null_design, real_design = np.stack([np.ones_like(standardised), standardised], axis=2)
        n_pvalues = sums[:, 0].sum()
        weights = sums[:, :1] / n_pvalues
        log_sums = sums[:, 1:] / n_pvalues

        def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
            """Return the negative log-likelihood per p-value, and its gradient."""
            shapes = np.exp(null_design @ coefficients.reshape(2, 2))
            loss = weights[:, 0] @ special.betaln(*shapes.T) - ((shapes - 1) * log_sums).sum()
            shape_sums = shapes.sum(axis=1, keepdims=True)
            expected_logs = special.digamma(shapes) - special.digamma(shape_sums)
            gradient = null_design.T @ (shapes * (weights * expected_logs - log_sums))
            return loss, gradient.ravel()

        bounds = [(-_MAX_COEFFICIENT, _MAX_COEFFICIENT) for _ in range(4)]
        optimum = optimize.minimize(
            loss_and_gradient, np.zeros(4), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12
        )
        shape1, shape2 = np.exp(real_design @ optimum.x.reshape(2, 2)).T
        return cls(shape1, shape2)

    def log_cdf(self, gene: int, log_p: Floats) -> Floats:
        """Return the calibrated ln p of one gene's raw ln p."""
        shape1 = self.shape1[gene]
        shape2 = self.shape2[gene]
        cdf = special.betainc(shape1, shape2, np.exp(log_p)).clip(_MIN_PVALUE)
        leading_term = shape1 * log_p - np.log(shape1) - special.betaln(shape1, shape2)
        return np.where(log_p < _TINY_LOG_PVALUE, leading_term, np.log(cdf))

    def quantiles(self, pvalue: float) -> Floats:
        """Return, for each gene, the raw p-value that is calibrated to ``pvalue``."""
        return special.betaincinv(self.shape1, self.shape2, pvalue)


def beta_sufficient_statistics(log_p: Floats) -> Floats:
    """Return a Beta fit's sufficient statistics: the number of p-values, Σ ln p and Σ ln(1 - p)."""
    pvalues = np.exp(log_p[np.isfinite(log_p)]).clip(_MIN_PVALUE, _MAX_PVALUE)
    return np.array([len(pvalues), np.log(pvalues).sum(), np.log1p(-pvalues).sum()])
