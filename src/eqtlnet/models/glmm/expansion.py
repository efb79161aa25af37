"""A log likelihood expanded about one point, unit by unit, so that nearby points need no cells."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.models.glmm.units import UnitMoments


class _Displacement(NamedTuple):
    """A change of θ, in the terms that an expansion responds to."""

    level: Floats  # (genes, units): the change of η at the unit's weighted mean of x
    slopes: Floats  # (genes, units, x): the change of the slopes
    mean_shift: Floats  # (genes, units, x): the covariance of x times the change of the slopes


@dataclass(frozen=True)
class Expansion:
    """The surrogate of some genes' log likelihoods: a value and derivatives at one θ.

    Below, W is a cell's working weight, r is its score d loglik / dη, and sums are over the cells
    of a unit.
    """

    theta: Floats  # (genes, units, 1 + x): each unit's level and slopes
    weight: Floats  # (genes, units): ΣW
    mean: Floats  # (genes, units, x): the W-weighted mean of x
    covariance: Floats  # (genes, units, x, x): the W-weighted covariance of x
    score: Floats  # (genes, units): Σr
    slope_score: Floats  # (genes, units, x): Σr·(x - mean)
    weight_sensitivity: Floats  # (genes, units): d ln(ΣW) / dη; 1 if Poisson, and 0 if normal
    loglik: Floats  # (genes,): the log likelihood, less a constant

    @property
    def moments(self) -> UnitMoments:
        return UnitMoments(self.weight, self.mean, self.covariance)

    @property
    def weight_derivative(self) -> Floats:
        """dΣW / dη, as (genes, units)."""
        return self.weight_sensitivity * self.weight

    def moved_to(self, theta: Floats, is_quadratic: bool) -> "Expansion":
        """Return the expansion at another θ, without a pass over the cells.

        That is exact if the log likelihood ``is_quadratic``. For counts, ln ΣW is taken to be
        quadratic in θ: a change Δ of the slopes adds meanᵀΔ + ½ Δᵀ covariance Δ.
        """
        level, slopes, mean_shift = self._displacement(theta)
        curvature = np.vecdot(slopes, mean_shift) / 2
        linear_gain = self.score * level + np.vecdot(self.slope_score, slopes)
        if is_quadratic:
            gain = linear_gain - self.weight * (level**2 / 2 + curvature)
            return replace(
                self,
                theta=theta,
                score=self.score - self.weight * level,
                slope_score=self.slope_score - self.weight[..., None] * mean_shift,
                loglik=self.loglik + gain.sum(axis=1),
            )
        log_weight_ratio = level + curvature
        weight_change = self.weight * np.expm1(log_weight_ratio)
        gain = linear_gain + self.weight * level - weight_change
        return replace(
            self,
            theta=theta,
            weight=self.weight * np.exp(log_weight_ratio),
            mean=self.mean + mean_shift,
            score=self.score - weight_change,
            slope_score=self.slope_score - (self.weight + self.score)[..., None] * mean_shift,
            loglik=self.loglik + gain.sum(axis=1),
        )

    def distances_to(self, theta: Floats) -> tuple[Floats, Floats]:
        """Return how many standard errors away another θ is, in the levels and in the slopes."""
        level, slopes, mean_shift = self._displacement(theta)
        level_distance = np.sqrt(np.vecdot(self.weight, level**2))
        slope_distance = np.sqrt(np.vecdot(self.weight, np.vecdot(slopes, mean_shift).clip(0)))
        return level_distance, slope_distance

    def _displacement(self, theta: Floats) -> _Displacement:
        """Describe the move from the expansion's θ to another."""
        change = theta - self.theta
        slopes = change[..., 1:]
        return _Displacement(
            level=change[..., 0] + np.einsum("guj,guj->gu", self.mean, slopes),
            slopes=slopes,
            mean_shift=np.einsum("gujk,guk->guj", self.covariance, slopes),
        )
