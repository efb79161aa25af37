"""Alternates passes over the cells with solutions of the expanded problem."""

from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, put_rows, take_rows
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.families import Family, Pass
from eqtlnet.models.glmm.newton import NewtonSystem, Point
from eqtlnet.models.glmm.units import Terms

LEAST_VARIANCE = 1e-10  # stands for 0
_MOST_PASSES, _MOST_STEPS = 60, 60
_FARTHEST_LEVEL, _FARTHEST_CELL = 2.0, 4.0  # in η, of a unit in a step and of a cell in a pass


@dataclass(frozen=True)
class Fit:
    """The optimum, the expansion there, and per gene the deviance less a constant."""

    point: Point
    local: Expansion
    information: Floats
    deviance: Floats
    converged: Mask

    def take(self, genes: Indices | slice) -> "Fit":
        point, local = take_rows(self.point, genes), take_rows(self.local, genes)
        return Fit(
            point, local, self.information[genes], self.deviance[genes], self.converged[genes]
        )


@dataclass(frozen=True)
class _Outcome:
    information: Floats
    leverage: Floats
    deviance: Floats
    converged: Mask


class _Secant:
    """Corrects steps whose curvature is only a guess, from how the last step turned out."""

    def __init__(self, shape: tuple[int, ...], most_gain: float) -> None:
        self._proposed, self._taken, self._least = np.zeros(shape), np.zeros(shape), 1 / most_gain

    def step(self, rows: Indices, proposed: Floats) -> Floats:
        taken = self._taken[rows]
        stiffness = np.where(taken != 0, (self._proposed[rows] - proposed) / taken, 1)
        self._proposed[rows] = proposed
        self._taken[rows] = step = proposed / stiffness.clip(self._least, 8)
        return step


@dataclass(frozen=True)
class Solver:
    """Fits genes until the error left is about ``tolerance`` standard errors.

    Each gene stops by itself, so its result does not depend on the others.
    """

    family: Family
    terms: Terms
    tolerance: float
    has_donor_effect: bool

    def start(self, genes: Indices) -> Point:
        """Return a first guess from the donors' totals."""
        units, sums = self.family.units, take_rows(self.family.sums, genes)
        totals, sizes = units.by_donor(sums.totals), units.by_donor(units.at_rest[0])
        level, dispersion = totals.sum(axis=1) / sizes.sum(), np.ones(len(genes))
        if self.family.is_quadratic:
            donors = totals / sizes - level[:, None]
            dispersion = (sums.squares / sizes.sum() - level**2).clip(1e-100)
        else:
            donors = np.log((totals + 1) / (level[:, None] * sizes + 1))
            level = np.log(level)
        effects = np.zeros((len(genes), len(self.terms.basis) + units.batches.shape[1]))
        effects[:, 0] = level
        spread = (donors**2).mean(axis=1, keepdims=True) * [self.has_donor_effect, 0.3]
        return Point(
            effects, donors * self.has_donor_effect, spread.clip(LEAST_VARIANCE), dispersion
        )

    def fit(self, genes: Indices, start: Point) -> Fit:
        with np.errstate(all="ignore"):  # a gene that overflows ends as not converged
            return self._fit(genes, start)

    def _fit(self, genes: Indices, start: Point) -> Fit:
        family, units, active = self.family, self.family.units, np.arange(len(genes))
        point, before = take_rows(start, active), take_rows(start, active)
        loglik, secant = np.full(len(genes), -np.inf), _Secant((len(genes),), most_gain=3)
        final: tuple[Expansion, _Outcome] | None = None
        for _ in range(_MOST_PASSES):
            here, terms = take_rows(point, active), self.terms.take(active)
            found = family.expand(genes[active], here.theta(units, terms), here.dispersion)
            last = take_rows(before, active)
            gain = found.expansion.loglik - loglik[active]
            gain -= (here.penalty(here.variances, terms) - last.penalty(here.variances, terms)) / 2
            moved, local, outcome = self._solve(found.expansion, here, terms)
            error = self._error(found.expansion, local.theta)
            moved, dispersion_error = self._with_dispersion(moved, found, outcome, secant, active)
            # Where a heavy-tailed covariate misled the expansion, go half way back.
            worse = ~(gain > -1 - 1e-9 * np.abs(loglik[active])) & np.isfinite(loglik[active])
            put_rows(moved, worse, _between(take_rows(last, worse), take_rows(here, worse)))
            put_rows(before, active[~worse], take_rows(here, ~worse))
            loglik[active[~worse]] = found.expansion.loglik[~worse]
            put_rows(point, active, moved)
            outcome.converged[worse | ~(error + dispersion_error < self.tolerance)] = False
            if final is None:
                final = local, outcome
            else:
                put_rows(final[0], active, local)
                put_rows(final[1], active, outcome)
            active = active[~outcome.converged & np.isfinite(moved.effects).all(axis=1)]
            if len(active) == 0:
                break
        assert final is not None
        return Fit(point, final[0], final[1].information, final[1].deviance, final[1].converged)

    def _error(self, expansion: Expansion, theta: Floats) -> Floats:
        """Return what the expansion's third-order terms amount to over this distance."""
        if self.family.is_quadratic:
            return np.zeros(len(theta))
        levels, slopes = expansion.distances(theta)
        if not self.family.is_exact_in_levels:
            return (levels + slopes) / 2
        return slopes * np.abs(theta - expansion.theta)[..., 1:].max(axis=(1, 2), initial=0)

    def _with_dispersion(
        self, point: Point, found: Pass, outcome: _Outcome, secant: _Secant, rows: Indices
    ) -> tuple[Point, Floats]:
        slope = found.slope - np.vecdot(outcome.leverage, found.response) / 2
        # Newton's step for φ itself, which can leave a tiny value at once.
        proposed = np.log((1 + slope / found.information).clip(0.1, 100))
        dispersion = point.dispersion * np.exp(secant.step(rows, proposed))
        dispersion = dispersion.clip(*self.family.dispersion_range)
        error = np.abs(dispersion / point.dispersion - 1) * np.sqrt(found.information)
        return replace(point, dispersion=dispersion), error

    def _solve(
        self, expansion: Expansion, start: Point, terms: Terms
    ) -> tuple[Point, Expansion, _Outcome]:
        """Find the effects and variances that are best for the expansion, as far as it holds."""
        units, active = self.family.units, np.arange(len(start.effects))
        is_quadratic, all_terms, whole = self.family.is_quadratic, terms, expansion
        point, secant = take_rows(start, active), _Secant(start.variances.shape, most_gain=1)
        free = np.array([self.has_donor_effect, units.batches.shape[1] > 0])
        outcome, local = None, expansion
        for step_number in range(_MOST_STEPS):
            here = take_rows(point, active)
            if step_number:
                local = expansion.at(here.theta(units, terms), is_quadratic)
            system = NewtonSystem(local, here, units, terms)
            change, size = _variance_step(here.variances, *system.variance_derivatives(), free)
            variances = np.maximum(here.variances + secant.step(active, change), LEAST_VARIANCE)
            settled = np.sqrt(np.abs(system.decrement)) + size < self.tolerance / 2
            share, at_limit = self._share(system, local, expansion, terms)
            donors = system.donor_scores * here.variances[:, :1]
            moved = Point(
                here.effects + share * system.step,
                here.donors + share * (donors - here.donors),
                np.where(settled[:, None] | (share < 1), here.variances, variances),
                here.dispersion,
            )
            deviance = here.penalty(here.variances, terms) - 2 * local.loglik - system.decrement
            found = _Outcome(
                system.information, system.leverage, deviance + system.log_determinant, settled
            )
            outcome = outcome or take_rows(found, active)
            put_rows(point, active, moved)
            put_rows(outcome, active, found)
            going = ~settled & ~at_limit & np.isfinite(system.decrement)
            if not going.any():
                break
            if not going.all():
                active, expansion = active[going], take_rows(expansion, going)
                terms = all_terms.take(active)
        assert outcome is not None
        return point, whole.at(point.theta(units, all_terms), is_quadratic), outcome

    def _share(
        self, system: NewtonSystem, local: Expansion, expansion: Expansion, terms: Terms
    ) -> tuple[Floats, Mask]:
        """Return how much of the step is safe, and whether the next one needs a new pass."""
        if self.family.is_quadratic:
            return np.ones((len(system.step), 1)), np.zeros(len(system.step), bool)
        units = self.family.units
        share = np.minimum(1, _FARTHEST_LEVEL / system.level_step.max(axis=1).clip(1e-9))
        onto = (
            system.step[:, : len(terms.basis), None] * np.eye(units.basis.shape[1])[terms.basis, 1:]
        )
        step, gone = terms.scalars @ onto, (local.theta - expansion.theta)[..., 1:]
        room = (_FARTHEST_CELL / units.reach - gone * np.sign(step)) / np.abs(step)
        room = room.min(axis=(1, 2), initial=np.inf)
        return np.minimum(share, room)[:, None], room < share


def _variance_step(
    variances: Floats, gradient: Floats, curvature: Floats, free: Mask
) -> tuple[Floats, Floats]:
    """Return Newton's step within the bounds, and its size in standard errors."""
    moving = free & ~((variances <= LEAST_VARIANCE) & (gradient > 0))
    gradient = np.where(moving, gradient, 0)
    root = np.sqrt(np.einsum("gkk->gk", curvature).clip(1e-100))
    # The two can hardly be told apart where most batches have one donor.
    r = np.where(moving.all(axis=1), curvature[:, 0, 1] / root.prod(axis=1), 0).clip(-0.99, 0.99)
    pull = -gradient / root
    step = (pull - r[:, None] * pull[:, ::-1]) / (1 - r**2)[:, None]
    lowest = (LEAST_VARIANCE - variances) * root
    # If one variance reaches its bound, the other is solved given that.
    given = pull - r[:, None] * lowest[:, ::-1]
    step = np.maximum(np.where((step < lowest)[:, ::-1], given, step), lowest) * moving
    return step / root, np.abs(step).sum(axis=1)


def _between(first: Point, second: Point) -> Point:
    return Point(
        (first.effects + second.effects) / 2,
        (first.donors + second.donors) / 2,
        second.variances,
        (first.dispersion + second.dispersion) / 2,
    )
