"""DESeq2's variance-stabilising transformation, blind to the design (Love et al. 2014)."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError

_TREND_GENES, _LEAST_MEAN, _FEWEST_GENES = 1000, 5, 20
_LEAST_DISPERSION = 1e-8


@dataclass(frozen=True)
class Stabiliser:
    """Samples' size factors, and the trend dispersion = ``asymptote`` + ``extra`` / mean."""

    size_factors: Floats
    asymptote: float
    extra: float

    @classmethod
    def fit(cls, counts: Floats) -> "Stabiliser":
        """Take counts (samples, genes)."""
        counts = counts[:, ~np.isnan(counts).any(axis=0)]
        logs = np.log(counts[:, (counts > 0).all(axis=0)])
        if logs.size == 0:
            raise InputError("vst needs genes that have reads in every sample")
        sizes = np.exp(np.median(logs - logs.mean(axis=0), axis=1))
        means = (counts / sizes[:, None]).mean(axis=0)
        genes = np.argsort(means, kind="stable")[(means <= _LEAST_MEAN).sum() :]
        if len(genes) < _FEWEST_GENES:
            raise InputError(
                f"vst needs {_FEWEST_GENES} genes with a mean over {_LEAST_MEAN} reads"
            )
        genes = genes[np.unique(np.linspace(1, len(genes), _TREND_GENES).round().astype(int)) - 1]
        dispersions = _dispersions(counts[:, genes], np.outer(sizes, means[genes]).clip(0.5))
        usable = dispersions > 100 * _LEAST_DISPERSION
        return cls(sizes, *_trend(means[genes][usable], dispersions[usable]))

    @property
    def scale(self) -> Floats:
        """Per sample. The result is a constant plus asinh(√(scale·count)) times 2 / ln 2."""
        return self.asymptote / ((1 + self.extra) * self.size_factors)

    def transformed(self, counts: Floats) -> Floats:
        level = np.log2((1 + self.extra) / (4 * self.asymptote))
        return level + np.arcsinh(np.sqrt(counts * self.scale[:, None])) * 2 / np.log(2)


def _dispersions(counts: Floats, means: Floats) -> Floats:
    """Maximise Cox and Reid's adjusted likelihood, by bisection on its slope."""
    low, high = np.log(_LEAST_DISPERSION) + np.zeros(counts.shape[1]), np.log(max(10, len(counts)))
    for _ in range(24):
        middle = (low + high) / 2
        size, spread = np.exp(-middle), 1 + np.exp(middle) * means
        terms = special.digamma(size) - special.digamma(counts + size) + np.log(spread)
        slope = (size * terms + (counts - means) / spread).sum(axis=0)
        slope += ((means / spread) ** 2).sum(axis=0) / (means / spread).sum(axis=0) / size / 2
        low, high = np.where(slope > 0, middle, low), np.where(slope > 0, high, middle)
    return np.exp(middle)


def _trend(means: Floats, dispersions: Floats) -> tuple[float, float]:
    """Fit a Gamma regression with the identity link, leaving out genes far from it."""
    design, fit = np.column_stack([np.ones(len(means)), 1 / means]), np.array([0.1, 1])
    for _ in range(11):
        ratios, before = dispersions / (design @ fit), fit
        near = (ratios > 1e-4) & (ratios < 15)
        for _ in range(25):
            weighted = design[near] / (design[near] @ fit)[:, None]
            fit = np.linalg.lstsq(weighted, dispersions[near] / (design[near] @ fit))[0].clip(1e-9)
        if (np.log(fit / before) ** 2).sum() < 1e-6:
            break
    return float(fit[0]), float(fit[1])
