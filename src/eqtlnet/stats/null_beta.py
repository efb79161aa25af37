"""airqtl's null for p-values: Beta(exp(a₀ + a₁t), exp(b₀ + b₁t)), with t a feature of the gene."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats

_SMALLEST = 1e-300


@dataclass(frozen=True)
class NullBeta:
    """Each gene's two shapes."""

    first: Floats
    second: Floats

    @classmethod
    def fit(cls, feature: Floats, sums: Floats, real: Floats) -> "NullBeta":
        """Fit the null genes' features and ``null_sums``, and return the ``real`` genes' shapes."""
        from scipy import optimize

        scaled = (np.array([feature, real]) - feature.mean()) / (feature.std() or 1)
        design, at_real = np.stack([np.ones_like(scaled), scaled], axis=2)
        counts, logs = sums[:, :1] / sums[:, 0].sum(), sums[:, 1:] / sums[:, 0].sum()

        def loss(parameters: Floats) -> tuple[float, Floats]:
            shapes = np.exp(design @ parameters.reshape(2, 2))
            value = counts[:, 0] @ special.betaln(*shapes.T) - ((shapes - 1) * logs).sum()
            means = special.digamma(shapes) - special.digamma(shapes.sum(axis=1, keepdims=True))
            return value, (design.T @ (shapes * (counts * means - logs))).ravel()

        best = optimize.minimize(
            loss, np.zeros(4), jac=True, method="L-BFGS-B", bounds=[(-5, 5)] * 4, tol=1e-12
        )
        return cls(*np.exp(at_real @ best.x.reshape(2, 2)).T)

    def log_cdf(self, gene: int, log_p: Floats) -> Floats:
        first, second = self.first[gene], self.second[gene]
        near = special.betainc(first, second, np.exp(log_p)).clip(_SMALLEST)
        far = first * log_p - np.log(first) - special.betaln(first, second)
        return np.where(log_p < -40, far, np.log(near))

    def quantiles(self, pvalue: float) -> Floats:
        return special.betaincinv(self.first, self.second, pvalue)


def null_sums(log_p: Floats) -> Floats:
    """Return the number of p-values, Σ ln p and Σ ln(1 - p)."""
    pvalues = np.exp(log_p[np.isfinite(log_p)]).clip(_SMALLEST, 1 - 1e-12)
    return np.array([len(pvalues), np.log(pvalues).sum(), np.log1p(-pvalues).sum()])
