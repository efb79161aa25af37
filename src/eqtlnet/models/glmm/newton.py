"""Newton's step for the effects, and the derivatives for a step in the two variances.

The donors' block of the Hessian is diagonal, so their effects are eliminated in closed form. Only a
system of the fixed effects and the batches is inverted.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel
from eqtlnet.models.glmm.expansion import Expansion
from eqtlnet.models.glmm.parameters import GlmmParameters
from eqtlnet.models.glmm.units import Terms, Units, unit_design

# Relative to the diagonal. It keeps a direction solvable when the data say nothing of it, and was
# chosen by judgement to lie above rounding and far below any tolerance.
_RIDGE = 1e-11
_DONOR = 0  # the indices of the two variances
_BATCH = 1


class NewtonSystem:
    """The working linear mixed model at one point, solved. Its columns are terms, then batches.

    Attributes
    ----------
    step
        (genes, columns): the change in the fixed and batch effects.
    donor_scores
        (genes, donors): the donors' effects after the step, divided by their variance.
    level_step
        (genes, units): the change that the step makes in each unit's mean η.
    decrement
        (genes,): Σ step · gradient, which is the squared length of the step in standard errors.
    information
        (genes, columns, columns): of the fixed and batch effects, with the donors' integrated out.
    leverage
        (genes, units): the posterior variance of a unit's random effects, given the fixed effects.
    log_determinant
        (genes,): the term that the Laplace approximation adds to the deviance.
    """

    def __init__(
        self, expansion: Expansion, parameters: GlmmParameters, units: Units, terms: Terms
    ) -> None:
        self._expansion = expansion
        self._parameters = parameters
        self._units = units
        self._batch_columns = slice(terms.n_terms, None)

        donor_weight = units.sum_by_donor(expansion.weight)
        self._unit_design = unit_design(expansion.mean, units, terms)
        self._donor_design = self._unit_design
        if units.has_split_donors:
            design_sums = units.sum_by_donor(self._unit_design * expansion.weight[..., None])
            self._donor_design = design_sums / donor_weight[..., None]

        # Integrating out a donor's effect shrinks the weight of its mean working response.
        self._shrinkage = 1 / (1 + parameters.donor_variance * donor_weight)
        self._marginal_weights = donor_weight * self._shrinkage
        marginal_scores = (
            units.sum_by_donor(expansion.score) * self._shrinkage
            + self._marginal_weights * parameters.donor_effects
        )
        self.log_determinant = -np.log(self._shrinkage).sum(axis=1)
        self.leverage = units.repeat_by_unit(parameters.donor_variance * self._shrinkage)
        # The log determinant's derivatives in the two variances, with the weights held fixed.
        self._traces = np.column_stack(
            [self._marginal_weights.sum(axis=1), np.ones(len(donor_weight))]
        )

        self.information, gradient = self._normal_equations(marginal_scores, terms)
        self._inverse = np.linalg.inv(self.information)
        self.step = self._solve(gradient)

        fitted_change = self._predict_donors(self.step)
        self.donor_scores = marginal_scores - self._marginal_weights * fitted_change
        donor_step = self.donor_scores * parameters.donor_variance - parameters.donor_effects
        self.level_step = self._predict_units(self.step) + units.repeat_by_unit(donor_step)
        conditional_donor_step = donor_step + (1 - self._shrinkage) * fitted_change
        self.decrement = np.vecdot(self.step, gradient) + np.vecdot(
            self._marginal_weights, conditional_donor_step**2
        )

    def variance_derivatives(self) -> tuple[Floats, Floats]:
        """Differentiate the deviance in the donors' and the batches' variance.

        Returns
        -------
        gradient
            (genes, 2)
        hessian
            (genes, 2, 2): an approximation to the expected Hessian.
        """
        parameters = self._parameters
        donor_scores = self.donor_scores
        batch_effects = (parameters.effects + self.step)[:, self._batch_columns]
        batch_scores = batch_effects / parameters.batch_variance
        score_squares = np.column_stack(
            [np.vecdot(donor_scores, donor_scores), np.vecdot(batch_scores, batch_scores)]
        )
        gradient = self._traces - score_squares
        average_information = np.zeros((len(donor_scores), 2, 2))

        right_sides = self._optimum_right_sides(batch_scores)
        components = [_DONOR, _BATCH] if self._units.n_batches else [_DONOR]
        for k in components:
            # The optimum moves with a variance, and with it the weights in the determinant.
            effect_change = self._solve(right_sides[k])
            direct_change = donor_scores * float(k == _DONOR)
            score_drop = self._marginal_weights * (
                direct_change + self._predict_donors(effect_change)
            )
            donor_change = direct_change - parameters.donor_variance * score_drop
            level_change = self._predict_units(effect_change)
            level_change += self._units.repeat_by_unit(donor_change)
            gradient[:, k] += np.vecdot(
                self.leverage * self._expansion.weight_derivative, level_change
            )

            with_donors = np.vecdot(donor_scores, score_drop)
            average_information[:, _DONOR, k] = with_donors
            average_information[:, k, _DONOR] = with_donors
            if k == _BATCH:
                batch_drop = batch_scores - effect_change[:, self._batch_columns]
                average_information[:, k, k] = (
                    np.vecdot(batch_scores, batch_drop) / parameters.variances[:, k]
                )
        # Scaled like this, the average information is Fisher's in a balanced design.
        scale = np.sqrt(self._traces / score_squares.clip(1e-150))
        return gradient, average_information * scale[:, :, None] * scale[:, None, :]

    def _optimum_right_sides(self, batch_scores: Floats) -> Floats:
        """Return the derivative of the effects' gradient in each variance, (2, genes, columns)."""
        right_sides = np.zeros((2, *self.step.shape))
        weighted_scores = self._marginal_weights * self.donor_scores
        right_sides[_DONOR] = -(weighted_scores[:, None] @ self._donor_design)[:, 0]
        right_sides[_BATCH][:, self._batch_columns] = batch_scores / self._parameters.batch_variance
        return right_sides

    def _solve(self, right_sides: Floats) -> Floats:
        return (self._inverse @ right_sides[..., None])[..., 0]

    def _predict_donors(self, effects: Floats) -> Floats:
        return (self._donor_design @ effects[..., None])[..., 0]

    def _predict_units(self, effects: Floats) -> Floats:
        return (self._unit_design @ effects[..., None])[..., 0]

    def _normal_equations(self, marginal_scores: Floats, terms: Terms) -> tuple[Floats, Floats]:
        """Return the effects' information and gradient, from between and within donors."""
        design = self._donor_design
        information = design.mT @ (design * self._marginal_weights[..., None])
        gradient = (marginal_scores[:, None] @ design)[:, 0]
        self._add_within_donors(information, gradient, terms)
        if self._units.n_batches:
            self._add_batch_prior(information, gradient)
        diagonal = np.einsum("gcc->gc", information)  # a view
        diagonal += _RIDGE * (diagonal + self._marginal_weights.mean(axis=1, keepdims=True))
        return information, gradient

    def _add_within_donors(self, information: Floats, gradient: Floats, terms: Terms) -> None:
        """Add the variation between a donor's units, and then that among a unit's cells."""
        expansion = self._expansion
        if self._units.has_split_donors:
            split_units = self._units.split_donor_units
            donors = self._units.donor_of_unit[split_units]
            deviations = self._unit_design[:, split_units] - self._donor_design[:, donors]
            information += deviations.mT @ (deviations * expansion.weight[:, split_units, None])
            gradient += (expansion.score[:, None, split_units] @ deviations)[:, 0]
        cell_level = terms.cell_level
        _add_within_units(
            information,
            gradient,
            cell_level,
            terms.basis_columns[cell_level] - 1,
            np.ascontiguousarray(terms.multipliers[..., cell_level]),
            expansion.weight,
            expansion.covariance,
            expansion.slope_score,
        )

    def _add_batch_prior(self, information: Floats, gradient: Floats) -> None:
        """Make the batches random. This also updates the determinant, traces and leverage."""
        units = self._units
        batches = self._batch_columns
        variance = self._parameters.batch_variance
        identity = np.eye(units.n_batches)
        data_information = information[:, batches, batches].copy()
        information[:, batches, batches] += identity / variance[..., None]
        gradient[:, batches] -= self._parameters.effects[:, batches] / variance

        # The batches' posterior precision and covariance, relative to their prior's.
        precision = identity + variance[..., None] * data_information
        covariance = np.linalg.inv(precision)
        self.log_determinant += np.linalg.slogdet(precision)[1]

        batch_fractions = self._donor_design[..., batches]  # of each donor's weight
        mean_batch_variance = np.vecdot(batch_fractions @ covariance, batch_fractions) * variance
        self._traces[:, _DONOR] -= np.vecdot(self._marginal_weights**2, mean_batch_variance)
        self._traces[:, _BATCH] = np.einsum("gij,gij->g", covariance, data_information)

        # A donor's effect absorbs a part of its batches' effects.
        unabsorbed = units.batch_indicators - units.repeat_by_unit(
            batch_fractions * (1 - self._shrinkage)[..., None]
        )
        self.leverage = self.leverage + np.vecdot(unabsorbed @ covariance, unabsorbed) * variance


@kernel
def _add_within_units(
    information: Floats,
    gradient: Floats,
    terms: Indices,
    covariates: Indices,
    multipliers: Floats,
    weight: Floats,
    covariance: Floats,
    slope_score: Floats,
) -> None:
    """Add the cell-level terms' variation within units to ``information`` and ``gradient``.

    Term ``terms[a]`` is ``multipliers[gene, unit, a]`` times covariate ``covariates[a]`` of x. The
    last three arguments are fields of an expansion.
    """
    for gene in range(len(weight)):
        gene_multipliers = multipliers[min(gene, len(multipliers) - 1)]
        gene_information = information[gene]
        for unit in range(weight.shape[1]):
            multiplier = gene_multipliers[unit]
            unit_covariance = covariance[gene, unit]
            for a in range(len(terms)):
                gradient[gene, terms[a]] += multiplier[a] * slope_score[gene, unit, covariates[a]]
                factor = multiplier[a] * weight[gene, unit]
                row = unit_covariance[covariates[a]]
                for b in range(a + 1):
                    gene_information[terms[a], terms[b]] += (
                        factor * multiplier[b] * row[covariates[b]]
                    )
        for a in range(len(terms)):
            for b in range(a):
                gene_information[terms[b], terms[a]] = gene_information[terms[a], terms[b]]
