"""Safeguards for Newton's steps: a secant correction, bounds on variances, and a trust region.

The limits here trade the number of iterations against safety. They shape the path to the optimum,
not the optimum itself, and were chosen by judgement.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.models.glmm.newton import NewtonSystem
from eqtlnet.models.glmm.units import Terms, Units

_MAX_SLOWDOWN = 8  # how much the secant correction may shorten a step
# The two variances can hardly be told apart where most batches have one donor.
_MAX_VARIANCE_CORRELATION = 0.99
_MAX_LEVEL_RISE = 2.0  # of a unit's η, in one step
_MAX_CELL_CHANGE = 4.0  # of a cell's η through any one slope, between two passes


class SecantCorrection:
    """Rescales steps whose curvature is only a guess, by how the previous step turned out."""

    def __init__(self, shape: tuple[int, ...], max_speedup: float) -> None:
        self._last_proposal = np.zeros(shape)
        self._last_step = np.zeros(shape)
        self._min_curvature_ratio = 1 / max_speedup

    def correct(self, rows: Indices, proposal: Floats) -> Floats:
        """Return the step to take in these rows, in place of the proposed one.

        With the right curvature, each proposal would fall short of the last by exactly the step
        that was taken. So the actual fall over that step is the true curvature over the guess.
        """
        last_step = self._last_step[rows]
        proposal_drop = self._last_proposal[rows] - proposal
        curvature_ratio = np.where(last_step != 0, proposal_drop / last_step, 1)
        step = proposal / curvature_ratio.clip(self._min_curvature_ratio, _MAX_SLOWDOWN)
        self._last_proposal[rows] = proposal
        self._last_step[rows] = step
        return step


def bounded_variance_step(
    variances: Floats, gradient: Floats, hessian: Floats, *, is_free: Mask, lower_bound: float
) -> tuple[Floats, Floats]:
    """Take Newton's step for the two variances, without passing their lower bound.

    ``is_free`` (2,) says which of the variances the model has.

    Returns
    -------
    step
        (genes, 2)
    size
        (genes,): the step's length in standard errors.
    """
    is_stuck_at_bound = (variances <= lower_bound) & (gradient > 0)
    is_moving = is_free & ~is_stuck_at_bound
    gradient = np.where(is_moving, gradient, 0)

    # In units of standard errors, the Hessian is a correlation matrix.
    scale = np.sqrt(np.einsum("gkk->gk", hessian).clip(1e-100))
    correlation = np.where(is_moving.all(axis=1), hessian[:, 0, 1] / scale.prod(axis=1), 0)
    correlation = correlation.clip(-_MAX_VARIANCE_CORRELATION, _MAX_VARIANCE_CORRELATION)[:, None]
    descent = -gradient / scale
    step = (descent - correlation * descent[:, ::-1]) / (1 - correlation**2)

    # If one variance reaches its bound, the other is solved given that.
    step_to_bound = (lower_bound - variances) * scale
    is_other_bounded = (step < step_to_bound)[:, ::-1]
    conditional_step = descent - correlation * step_to_bound[:, ::-1]
    step = np.where(is_other_bounded, conditional_step, step)
    step = np.maximum(step, step_to_bound) * is_moving
    return step / scale, np.abs(step).sum(axis=1)


def trusted_fraction(
    system: NewtonSystem, theta_since_pass: Floats, units: Units, terms: Terms
) -> tuple[Floats, Mask]:
    """Limit a count model's step to where the surrogate can be trusted.

    ``theta_since_pass`` (genes, units, 1 + x) is how far θ has already moved from the expansion.

    Returns
    -------
    fraction
        (genes, 1): how much of the step to take.
    needs_pass
        (genes,): whether that reaches the edge of the trust region of the slopes.
    """
    level_fraction = np.minimum(1, _MAX_LEVEL_RISE / system.level_step.max(axis=1).clip(1e-9))

    term_to_slopes = np.eye(units.n_basis_columns)[terms.basis_columns, 1:]
    slope_step = terms.multipliers @ (system.step[:, : terms.n_terms, None] * term_to_slopes)
    max_slope_change = _MAX_CELL_CHANGE / units.covariate_extent
    headroom = max_slope_change - theta_since_pass[..., 1:] * np.sign(slope_step)
    slope_fraction = (headroom / np.abs(slope_step)).min(axis=(1, 2), initial=np.inf)
    return np.minimum(level_fraction, slope_fraction)[:, None], slope_fraction < level_fraction
