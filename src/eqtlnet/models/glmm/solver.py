"""Fits the mixed model, by alternating passes over the cells with fits of the surrogate.

The limits on steps and iterations here trade the number of passes against safety. They shape the
path to the optimum, not the optimum itself, and were chosen by judgement.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, put_rows, take_rows
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.families import Family, PassResult
from eqtlnet.models.glmm.parameters import GlmmParameters
from eqtlnet.models.glmm.steps import SecantCorrection
from eqtlnet.models.glmm.surrogate import SurrogateFit, SurrogateSolver
from eqtlnet.models.glmm.units import Terms

MIN_VARIANCE = 1e-10  # stands for 0 in a random effect's variance, by which the solver divides

# After this many passes a gene is called not converged. Chosen by judgement; a few usually do.
_MAX_PASSES = 60
_START_BATCH_RATIO = 0.3  # the first guess of the batches' variance, over that of donors' means
_DISPERSION_RATIO_RANGE = (0.1, 100)  # what Newton's step may multiply the dispersion by
_MAX_DISPERSION_SPEEDUP = 3  # how much the secant correction may lengthen that step
_MAX_LOGLIK_LOSS = 1  # a pass that finds a larger loss backtracks


@dataclass(frozen=True)
class GlmmFit:
    """The fitted mixed models of a block of genes."""

    parameters: GlmmParameters  # the estimates
    expansion: Expansion  # the log likelihood's expansion at the estimates
    information: Floats  # (genes, columns, columns): of the fixed and batch effects
    deviance: Floats  # (genes,): the Laplace approximation, less a constant
    is_converged: Mask  # (genes,)

    def take(self, genes: Indices | slice) -> "GlmmFit":
        """Return the fits of some of the genes."""
        return GlmmFit(
            take_rows(self.parameters, genes),
            take_rows(self.expansion, genes),
            self.information[genes],
            self.deviance[genes],
            self.is_converged[genes],
        )


class _DispersionStep(NamedTuple):
    """Each gene's new dispersion, and how many standard errors it moved."""

    dispersion: Floats
    size: Floats


class _Backtracker:
    """Remembers each gene's last good point, to go back towards if a pass finds a worse one.

    That happens where a heavy-tailed covariate makes the surrogate misleading.
    """

    def __init__(self, start: GlmmParameters) -> None:
        n_genes = len(start.effects)
        self._parameters = take_rows(start, np.arange(n_genes))
        self._loglik = np.full(n_genes, -np.inf)

    def review(
        self, active: Indices, current: GlmmParameters, loglik: Floats, terms: Terms
    ) -> tuple[Mask, GlmmParameters]:
        """Judge the ``active`` genes' current points by their penalised log likelihood.

        Returns which genes got worse, and for those genes the points half way back.
        """
        previous = take_rows(self._parameters, active)
        previous_loglik = self._loglik[active]
        variances = current.variances
        gain = loglik - previous_loglik
        gain -= (current.penalty(variances, terms) - previous.penalty(variances, terms)) / 2
        rounding = 1e-9 * np.abs(previous_loglik)
        # A gain of NaN counts as worse. The first pass has nothing to go back to.
        is_worse = ~(gain > -_MAX_LOGLIK_LOSS - rounding) & np.isfinite(previous_loglik)

        put_rows(self._parameters, active[~is_worse], take_rows(current, ~is_worse))
        self._loglik[active[~is_worse]] = loglik[~is_worse]
        return is_worse, take_rows(current, is_worse).halfway_back_to(take_rows(previous, is_worse))


@dataclass(frozen=True)
class GlmmSolver:
    """Fits genes until the error that remains is about ``tolerance`` standard errors.

    Each gene stops by itself, so its result does not depend on the others. Genes are given as
    ``rows`` of the family's data.
    """

    family: Family
    terms: Terms
    tolerance: float
    has_donor_effect: bool

    def initial_guess(self, rows: Indices) -> GlmmParameters:
        """Return starting values from the donors' totals, with no effect of any covariate."""
        units = self.family.units
        sums = take_rows(self.family.sums, rows)
        donor_totals = units.sum_by_donor(sums.totals)
        donor_sizes = units.sum_by_donor(units.base_moments.weight)
        mean = donor_totals.sum(axis=1) / donor_sizes.sum()
        if self.family.is_quadratic:
            intercept = mean
            donor_effects = donor_totals / donor_sizes - mean[:, None]
            dispersion = (sums.squares / donor_sizes.sum() - mean**2).clip(1e-100)
        else:
            intercept = np.log(mean)
            donor_effects = np.log((donor_totals + 1) / (mean[:, None] * donor_sizes + 1))
            dispersion = np.ones(len(rows))

        effects = np.zeros((len(rows), self.terms.n_terms + units.n_batches))
        effects[:, 0] = intercept
        donor_scale = 1.0 if self.has_donor_effect else 0.0
        mean_square = (donor_effects**2).mean(axis=1, keepdims=True)
        variances = (mean_square * np.array([donor_scale, _START_BATCH_RATIO])).clip(MIN_VARIANCE)
        return GlmmParameters(effects, donor_effects * donor_scale, variances, dispersion)

    def fit(self, rows: Indices, start: GlmmParameters) -> GlmmFit:
        """Fit the genes from these starting values, which are left unchanged."""
        with np.errstate(all="ignore"):  # a gene that overflows ends as not converged
            return self._make_passes(rows, start)

    def _make_passes(self, rows: Indices, start: GlmmParameters) -> GlmmFit:
        """Repeat the pass for the genes that have neither converged nor overflowed."""
        active = np.arange(len(rows))
        backtracker = _Backtracker(start)
        secant = SecantCorrection((len(rows),), max_speedup=_MAX_DISPERSION_SPEEDUP)
        # The first pass covers all genes, and later ones overwrite the rows of those still active.
        final = latest = self._make_pass(
            rows, active, take_rows(start, active), backtracker, secant
        )
        for _ in range(_MAX_PASSES - 1):
            is_finite = np.isfinite(latest.parameters.effects).all(axis=1)
            active = active[~latest.summary.is_converged & is_finite]
            if len(active) == 0:
                break
            current = take_rows(final.parameters, active)
            latest = self._make_pass(rows, active, current, backtracker, secant)
            put_rows(final.parameters, active, latest.parameters)
            put_rows(final.expansion, active, latest.expansion)
            put_rows(final.summary, active, latest.summary)
        parameters, expansion, summary = final
        return GlmmFit(
            parameters, expansion, summary.information, summary.deviance, summary.is_converged
        )

    def _make_pass(
        self,
        rows: Indices,
        active: Indices,
        current: GlmmParameters,
        backtracker: _Backtracker,
        secant: SecantCorrection,
    ) -> SurrogateFit:
        """Expand the ``active`` genes at their current values, and fit the surrogate."""
        terms = self.terms.take_genes(active)
        theta = current.theta(self.family.units, terms)
        pass_result = self.family.expand(rows[active], theta, current.dispersion)
        surrogate = SurrogateSolver(
            self.family, self.tolerance, self.has_donor_effect, MIN_VARIANCE
        )
        parameters, expansion, summary = surrogate.fit(pass_result.expansion, current, terms)

        step = self._dispersion_step(
            parameters.dispersion, pass_result, summary.leverage, secant, active
        )
        parameters = replace(parameters, dispersion=step.dispersion)
        error = self._surrogate_error(pass_result.expansion, expansion.theta) + step.size

        is_worse, halfway = backtracker.review(active, current, pass_result.expansion.loglik, terms)
        put_rows(parameters, is_worse, halfway)
        summary.is_converged[is_worse | ~(error < self.tolerance)] = False
        return SurrogateFit(parameters, expansion, summary)

    def _surrogate_error(self, expansion: Expansion, theta: Floats) -> Floats:
        """Return roughly what the omitted third-order terms amount to at θ, in standard errors."""
        if self.family.is_quadratic:
            return np.zeros(len(theta))
        level_distance, slope_distance = expansion.distances_to(theta)
        if not self.family.is_exact_in_levels:
            return (level_distance + slope_distance) / 2
        slope_changes = np.abs(theta - expansion.theta)[..., 1:]
        return slope_distance * slope_changes.max(axis=(1, 2), initial=0)

    def _dispersion_step(
        self,
        dispersion: Floats,
        pass_result: PassResult,
        leverage: Floats,
        secant: SecantCorrection,
        active: Indices,
    ) -> _DispersionStep:
        """Step the dispersion φ, allowing for its effect on the Laplace determinant."""
        information = pass_result.dispersion_information
        determinant_derivative = np.vecdot(leverage, pass_result.weight_derivative)
        score = pass_result.dispersion_score - determinant_derivative / 2
        # This is Newton's step for φ itself, which unlike ln φ can leave a tiny value at once.
        log_ratio = np.log((1 + score / information).clip(*_DISPERSION_RATIO_RANGE))
        updated = dispersion * np.exp(secant.correct(active, log_ratio))
        updated = updated.clip(*self.family.dispersion_range)
        return _DispersionStep(updated, np.abs(updated / dispersion - 1) * np.sqrt(information))
