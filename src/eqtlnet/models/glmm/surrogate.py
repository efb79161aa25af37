"""The solver's inner loop, which fits the effects and the variances to one expansion."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, put_rows, take_rows
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.families import Family
from eqtlnet.models.glmm.newton import NewtonSystem
from eqtlnet.models.glmm.parameters import GlmmParameters
from eqtlnet.models.glmm.steps import SecantCorrection, bounded_variance_step, trusted_fraction
from eqtlnet.models.glmm.units import Terms

_MAX_STEPS = 60  # chosen by judgement; a gene that needs more goes on after the next pass


@dataclass(frozen=True)
class StepSummary:
    """What each gene's last Newton step says of its fit."""

    information: Floats  # (genes, columns, columns): of the fixed and batch effects
    leverage: Floats  # (genes, units): the posterior variance of a unit's random effects
    deviance: Floats  # (genes,): the Laplace approximation after the step, less a constant
    is_converged: Mask  # (genes,)


class SurrogateFit(NamedTuple):
    """The optimum of a surrogate, and the expansion moved to that optimum."""

    parameters: GlmmParameters
    expansion: Expansion
    summary: StepSummary


class _NewtonStep(NamedTuple):
    """Where one step leads, and which genes should take another on the same expansion."""

    parameters: GlmmParameters
    summary: StepSummary
    is_unfinished: Mask


@dataclass(frozen=True)
class SurrogateSolver:
    """Takes Newton steps on an expansion. The dispersion stays as it is."""

    family: Family
    tolerance: float  # in standard errors, of which this loop may use half
    has_donor_effect: bool
    min_variance: float

    def fit(self, expansion: Expansion, start: GlmmParameters, terms: Terms) -> SurrogateFit:
        """Step from ``start``, where the expansion was made, as far as the expansion holds."""
        active = np.arange(len(start.effects))
        active_expansion = expansion
        active_terms = terms
        secant = SecantCorrection(start.variances.shape, max_speedup=1)
        # The first step covers all genes, and later ones overwrite the rows of those still active.
        step = self._step(start, expansion, expansion, terms, secant, active)
        parameters = take_rows(step.parameters, active)
        summary = take_rows(step.summary, active)
        for _ in range(_MAX_STEPS - 1):
            if not step.is_unfinished.any():
                break
            if not step.is_unfinished.all():
                active = active[step.is_unfinished]
                active_expansion = take_rows(active_expansion, step.is_unfinished)
                active_terms = terms.take_genes(active)
            current = take_rows(parameters, active)
            moved = self._move(active_expansion, current, active_terms)
            step = self._step(current, moved, active_expansion, active_terms, secant, active)
            put_rows(parameters, active, step.parameters)
            put_rows(summary, active, step.summary)
        return SurrogateFit(parameters, self._move(expansion, parameters, terms), summary)

    def _move(self, expansion: Expansion, parameters: GlmmParameters, terms: Terms) -> Expansion:
        """Return the expansion at these parameters."""
        theta = parameters.theta(self.family.units, terms)
        return expansion.moved_to(theta, self.family.is_quadratic)

    def _step(
        self,
        current: GlmmParameters,
        expansion: Expansion,
        pass_expansion: Expansion,
        terms: Terms,
        secant: SecantCorrection,
        active: Indices,
    ) -> _NewtonStep:
        """Step the effects and the variances at once.

        ``expansion`` is at the current parameters, and ``pass_expansion`` where the pass was made.
        """
        units = self.family.units
        system = NewtonSystem(expansion, current, units, terms)
        variances, variance_step_size = self._next_variances(current, system, secant, active)
        step_size = np.sqrt(np.abs(system.decrement)) + variance_step_size
        is_converged = step_size < self.tolerance / 2

        if self.family.is_quadratic:
            fraction: Floats = np.ones((len(active), 1))
            needs_pass: Mask = np.zeros(len(active), bool)
        else:
            theta_since_pass = expansion.theta - pass_expansion.theta
            fraction, needs_pass = trusted_fraction(system, theta_since_pass, units, terms)

        donor_step = system.donor_scores * current.donor_variance - current.donor_effects
        keeps_variances = is_converged[:, None] | (fraction < 1)
        parameters = GlmmParameters(
            effects=current.effects + fraction * system.step,
            donor_effects=current.donor_effects + fraction * donor_step,
            variances=np.where(keeps_variances, current.variances, variances),
            dispersion=current.dispersion,
        )
        penalty = current.penalty(current.variances, terms)
        deviance = penalty - 2 * expansion.loglik - system.decrement + system.log_determinant
        return _NewtonStep(
            parameters,
            StepSummary(system.information, system.leverage, deviance, is_converged),
            is_unfinished=~is_converged & ~needs_pass & np.isfinite(system.decrement),
        )

    def _next_variances(
        self,
        current: GlmmParameters,
        system: NewtonSystem,
        secant: SecantCorrection,
        active: Indices,
    ) -> tuple[Floats, Floats]:
        """Return the variances after a step, and the length of Newton's step in standard errors."""
        gradient, hessian = system.variance_derivatives()
        is_free = np.array([self.has_donor_effect, self.family.units.n_batches > 0])
        step, size = bounded_variance_step(
            current.variances, gradient, hessian, is_free=is_free, lower_bound=self.min_variance
        )
        return np.maximum(current.variances + secant.correct(active, step), self.min_variance), size
