"""One Newton step for the effects, and one for the two variances, with donors eliminated."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.units import Terms, Units, unit_means

_RIDGE = 1e-11  # keeps a direction solvable when the data have nothing to say of it


@dataclass(frozen=True)
class Point:
    """Per gene: fixed and then batch effects, donor effects, their two variances, and φ."""

    effects: Floats
    donors: Floats
    variances: Floats
    dispersion: Floats

    def theta(self, units: Units, terms: Terms) -> Floats:
        count = len(terms.basis)
        onto = self.effects[:, :count, None] * np.eye(units.basis.shape[1])[terms.basis]
        theta = terms.scalars @ onto
        theta[..., 0] += units.by_unit(self.donors) + self.effects[:, count:] @ units.batches.T
        return theta

    def penalty(self, variances: Floats, terms: Terms) -> Floats:
        batches = self.effects[:, len(terms.basis) :]
        squares = np.vecdot(self.donors, self.donors), np.vecdot(batches, batches)
        return squares[0] / variances[:, 0] + squares[1] / variances[:, 1]


class NewtonSystem:
    """The working linear model at one point.

    Attributes
    ----------
    step, donor_scores
        The change in the effects, and the new donor effects over their variance.
    information
        (genes, columns, columns): of fixed and batch effects, with the donors' integrated out.
    leverage
        (genes, units): the variance of a unit's random part, given the fixed effects.
    log_determinant
        The Laplace approximation's term.
    """

    def __init__(self, local: Expansion, point: Point, units: Units, terms: Terms) -> None:
        self._local, self._point, self._units = local, point, units
        self._batches = slice(len(terms.basis), None)
        self._rows = self._means = rows = unit_means(local.mean, units, terms)
        total = units.by_donor(local.weight)
        if len(units.shared):
            self._means = units.by_donor(rows * local.weight[..., None]) / total[..., None]
        self._shrinkage = 1 / (1 + point.variances[:, :1] * total)
        self._weights = weights = total * self._shrinkage
        pull = units.by_donor(local.score) * self._shrinkage + weights * point.donors
        information = self._means.mT @ (self._means * weights[..., None])
        gradient = (pull[:, None] @ self._means)[:, 0]
        self._add_within_donors(information, gradient, terms)
        self.log_determinant = -np.log(self._shrinkage).sum(axis=1)
        self.leverage = units.by_unit(point.variances[:, :1] * self._shrinkage)
        self._traces = np.column_stack([weights.sum(axis=1), np.ones(len(total))])
        if units.batches.shape[1]:
            self._add_batches(information, gradient)
        diagonal = np.einsum("gcc->gc", information)
        diagonal += _RIDGE * (diagonal + weights.mean(axis=1, keepdims=True))
        self.information, self._inverse = information, np.linalg.inv(information)
        self.step = self._solve(gradient)
        self.donor_scores = pull - weights * self._at_donors(self.step)
        donor_step = self.donor_scores * point.variances[:, :1] - point.donors
        self.level_step = (rows @ self.step[..., None])[..., 0] + units.by_unit(donor_step)
        # Σ(step · gradient), the square of the step in standard errors.
        self.decrement = np.vecdot(self.step, gradient) + np.vecdot(
            total * self._shrinkage,
            (donor_step + (1 - self._shrinkage) * self._at_donors(self.step)) ** 2,
        )

    def variance_derivatives(self) -> tuple[Floats, Floats]:
        """Return the deviance's gradient in the two variances, and roughly its expected Hessian."""
        local, units, variances = self._local, self._units, self._point.variances
        scores, weights = self.donor_scores, self._weights
        batch_scores = (self._point.effects + self.step)[:, self._batches] / variances[:, 1:]
        pulls = np.zeros((2, *self.step.shape))
        pulls[0] = -((weights * scores)[:, None] @ self._means)[:, 0]
        pulls[1][:, self._batches] = batch_scores / variances[:, 1:]
        squares = np.column_stack(
            [np.vecdot(scores, scores), np.vecdot(batch_scores, batch_scores)]
        )
        gradient, curvature = self._traces - squares, np.zeros((len(scores), 2, 2))
        for k in range(2 if units.batches.shape[1] else 1):
            # How the optimum moves with this variance, and so the weights in the determinant.
            moved, own = self._solve(pulls[k]), scores * (k == 0)
            fall = weights * (own + self._at_donors(moved))
            levels = (self._rows @ moved[..., None])[..., 0]
            levels += units.by_unit(own - variances[:, :1] * fall)
            gradient[:, k] += np.vecdot(self.leverage * local.response, levels)
            curvature[:, 0, k] = curvature[:, k, 0] = np.vecdot(scores, fall)
            if k == 1:
                rest = batch_scores - moved[:, self._batches]
                curvature[:, 1, 1] = np.vecdot(batch_scores, rest) / variances[:, 1]
        # That is the average information. Scaled like this it is Fisher's in a balanced design.
        scale = np.sqrt(self._traces / squares.clip(1e-150))
        return gradient, curvature * scale[:, :, None] * scale[:, None, :]

    def _solve(self, vectors: Floats) -> Floats:
        return (self._inverse @ vectors[..., None])[..., 0]

    def _at_donors(self, effects: Floats) -> Floats:
        return (self._means @ effects[..., None])[..., 0]

    def _add_within_donors(self, information: Floats, gradient: Floats, terms: Terms) -> None:
        local, shared = self._local, self._units.shared
        if len(shared):
            apart = self._rows[:, shared] - self._means[:, self._units.donor[shared]]
            information += apart.mT @ (apart * local.weight[:, shared, None])
            gradient += (local.score[:, None, shared] @ apart)[:, 0]
        varying = np.flatnonzero(terms.basis)
        _add_within_units(
            information,
            gradient,
            (varying, terms.basis[varying] - 1, np.ascontiguousarray(terms.scalars[..., varying])),
            (local.weight, local.covariance, local.slope_score),
        )

    def _add_batches(self, information: Floats, gradient: Floats) -> None:
        own, units, variances = self._batches, self._units, self._point.variances
        block, variance = information[:, own, own].copy(), variances[:, 1, None, None]
        identity = np.eye(units.batches.shape[1])
        information[:, own, own] += identity / variance
        gradient[:, own] -= self._point.effects[:, own] / variances[:, 1:]
        scaled = identity + variance * block
        inverse, shares = np.linalg.inv(scaled), self._means[..., own]
        self.log_determinant += np.linalg.slogdet(scaled)[1]
        spread = np.vecdot(shares @ inverse, shares) * variances[:, 1:]
        self._traces[:, 0] -= np.vecdot(self._weights**2, spread)
        self._traces[:, 1] = np.einsum("gij,gij->g", inverse, block)
        left = units.batches - units.by_unit(shares * (1 - self._shrinkage)[..., None])
        self.leverage = self.leverage + np.vecdot(left @ inverse, left) * variances[:, 1:]


@kernel
def _add_within_units(
    information: Floats,
    gradient: Floats,
    terms: tuple[Indices, Indices, Floats],
    moments: tuple[Floats, Floats, Floats],
) -> None:
    """Add what varies within units, for terms given as their places, columns of x and scalars."""
    (places, columns, scalars), (weight, covariance, slope_score) = terms, moments
    for gene in range(len(weight)):
        own_scalars, total = scalars[min(gene, len(scalars) - 1)], information[gene]
        for unit in range(weight.shape[1]):
            own, own_covariance = own_scalars[unit], covariance[gene, unit]
            for a in range(len(places)):
                gradient[gene, places[a]] += own[a] * slope_score[gene, unit, columns[a]]
                factor, row = own[a] * weight[gene, unit], own_covariance[columns[a]]
                for b in range(a + 1):
                    total[places[a], places[b]] += factor * own[b] * row[columns[b]]
        for a in range(len(places)):
            for b in range(a):
                total[places[b], places[a]] = total[places[a], places[b]]
