"""A log likelihood expanded about one point, unit by unit, so that nearby points need no cells."""

from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Floats


@dataclass(frozen=True)
class Expansion:
    """Axes are genes, units, and the basis. With W a cell's weight and r its residual:

    Attributes
    ----------
    theta
        The point.
    weight, mean, covariance
        ΣW, and the W-weighted moments of the varying columns x.
    score, slope_score
        Σr, and Σr·(x - mean).
    sensitivity
        d ln(ΣW) / dη, which is 1 for the Poisson and 0 for the normal distribution.
    loglik
        Per gene, less a constant.
    """

    theta: Floats
    weight: Floats
    mean: Floats
    covariance: Floats
    score: Floats
    slope_score: Floats
    sensitivity: Floats
    loglik: Floats

    @property
    def moments(self) -> tuple[Floats, Floats, Floats]:
        return self.weight, self.mean, self.covariance

    @property
    def response(self) -> Floats:
        """dΣW / dη."""
        return self.sensitivity * self.weight

    def at(self, theta: Floats, is_quadratic: bool) -> "Expansion":
        """Move to another point. For counts, ln ΣW is taken to be quadratic in θ."""
        level, step, shift = self._move(theta)
        bend = np.vecdot(step, shift) / 2
        gain = self.score * level + np.vecdot(self.slope_score, step)
        if is_quadratic:
            return replace(
                self,
                theta=theta,
                score=self.score - self.weight * level,
                slope_score=self.slope_score - self.weight[..., None] * shift,
                loglik=self.loglik + (gain - self.weight * (level**2 / 2 + bend)).sum(axis=1),
            )
        rise = self.weight * np.expm1(level + bend)
        return replace(
            self,
            theta=theta,
            weight=self.weight * np.exp(level + bend),
            mean=self.mean + shift,
            score=self.score - rise,
            slope_score=self.slope_score - (self.weight + self.score)[..., None] * shift,
            loglik=self.loglik + (gain + self.weight * level - rise).sum(axis=1),
        )

    def distances(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return how many standard errors away another point is, in levels and in slopes."""
        level, step, shift = self._move(theta)
        squares = level**2, np.vecdot(step, shift).clip(0)
        return np.sqrt(np.vecdot(self.weight, squares[0])), np.sqrt(
            np.vecdot(self.weight, squares[1])
        )

    def _move(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        change = theta - self.theta
        step = change[..., 1:]
        shift = np.einsum("gujk,guk->guj", self.covariance, step)
        return change[..., 0] + np.einsum("guj,guj->gu", self.mean, step), step, shift
