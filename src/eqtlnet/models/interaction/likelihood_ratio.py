"""The test of Nathan et al. (2022): the mixed model fitted with and without the interactions."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.parameters import GlmmParameters
from eqtlnet.models.glmm.solver import MIN_VARIANCE, GlmmFit

# These three were chosen by judgement, not tuned. The tolerance, in standard errors, is tight
# because a likelihood ratio is a small difference of two deviances.
_TOLERANCE = 1e-4
# A genotype's term is not estimable if the other terms inflate its variance by more than this,
_MAX_VARIANCE_INFLATION = 1e8
# or if its standard error in natural logs is larger than this: it is on its way to infinity.
_MAX_STANDARD_ERROR = 30


@dataclass(frozen=True)
class FullFits:
    """The full model of each pair of a gene and a variant, and its likelihood-ratio statistics.

    The terms are the design's, then the genotype, then its products with the states. All numbers
    are NaN unless the pair's status is "ok", and the last four are NaN unless they were asked for.
    """

    status: Array  # (pairs,): "ok", "not_estimable" or "not_converged"
    effects: Floats  # (pairs, terms)
    covariance: Floats  # (pairs, terms, terms): of the effects
    variances: Floats  # (pairs, 2): of the donors' and the batches' intercepts
    dispersion: Floats  # (pairs,): the family's parameter
    joint_lrt: Floats  # (pairs,): tests all interactions
    conditional_lrt: Floats  # (pairs, states): tests each interaction, given the others
    single_state_lrt: (
        Floats  # (pairs, states): tests each interaction, in a model with no other state
    )
    main_lrt: Floats  # (pairs,): tests the genotype, in a model with no state
    total_lrt: Floats  # (pairs,): tests the genotype and all interactions together


class _OptionalRatios(NamedTuple):
    """The last four likelihood-ratio statistics of `FullFits`, in its order."""

    conditional: Floats
    single_state: Floats
    main: Floats
    total: Floats


class _NestedModels:
    """Fits the full model and models that lack some of its terms.

    Each starts from ``null``, the model with the genotype but no interactions. ``is_converged``
    marks the pairs for which every fit so far has converged.
    """

    def __init__(self, block: GeneBlock, dosages: Floats, states: Indices) -> None:
        units = block.units
        self._block = block
        intercept_and_states = np.append(0, states)
        unit_dosages = dosages[:, units.donor_of_unit]
        self._terms = units.terms.with_products(unit_dosages, intercept_and_states)

        self.all_terms = np.arange(self._terms.n_terms)
        self.states = states
        self.genotype = units.terms.n_terms
        self.interactions = self.all_terms[self.genotype + 1 :]
        self.is_converged = np.ones(len(dosages), bool)

        self._null_terms = self.all_terms[: self.genotype + 1]
        self.null = self._fit(self._null_terms, start=None)
        self.full = self._fit_from_null(self.all_terms)

    def deviance_without(self, *dropped_terms: Indices | int) -> Floats:
        """Fit the model that lacks these terms, and return its deviance."""
        return self._fit_from_null(np.setdiff1d(self.all_terms, np.hstack(dropped_terms))).deviance

    def _fit_from_null(self, terms: Indices) -> GlmmFit:
        """Fit these terms, starting at the null model's estimates and at 0 for any others."""
        estimates = self.null.parameters
        n_terms = len(self.all_terms)
        batches = np.arange(n_terms, n_terms + self._block.units.n_batches)
        effects = np.zeros((len(estimates.effects), n_terms + len(batches)))
        effects[:, np.append(self._null_terms, batches)] = estimates.effects
        return self._fit(terms, replace(estimates, effects=effects[:, np.append(terms, batches)]))

    def _fit(self, terms: Indices, start: GlmmParameters | None) -> GlmmFit:
        """Fit these terms, and note the pairs that did not converge."""
        fit = self._block.fit(self._terms.select(terms), _TOLERANCE, start)
        self.is_converged &= fit.is_converged
        return fit


def fit_pairs(block: GeneBlock, dosages: Floats, states: Indices, *, all_tests: bool) -> FullFits:
    """Fit each of the block's genes with its row of ``dosages`` (genes, donors).

    ``states`` are indices of terms. Without ``all_tests``, only the joint test is made.
    """
    models = _NestedModels(block, dosages, states)
    ratios = _optional_ratios(models, all_tests)
    covariance, is_estimable = _effect_covariance(models, block.family.is_quadratic)
    status = np.where(is_estimable, "ok", "not_estimable")
    status = np.where(models.is_converged, status, "not_converged")

    def blank_failures(values: Floats) -> Floats:
        return np.where(status == "ok", values.T, np.nan).T

    estimates = models.full.parameters
    joint_ratio = models.null.deviance - models.full.deviance
    return FullFits(
        status,
        blank_failures(estimates.effects[:, models.all_terms]),
        blank_failures(covariance),
        blank_failures(estimates.variances * (estimates.variances > MIN_VARIANCE)),
        blank_failures(estimates.dispersion),
        *(blank_failures(ratio.clip(0)) for ratio in (joint_ratio, *ratios)),
    )


def _optional_ratios(models: _NestedModels, all_tests: bool) -> _OptionalRatios:
    """Fit the further models that ``all_tests`` needs, or else return NaN."""
    states = models.states
    interactions = models.interactions
    n_pairs = len(models.is_converged)
    conditional, single_state = np.full((2, n_pairs, len(states)), np.nan)
    if not all_tests:
        return _OptionalRatios(conditional, single_state, *np.full((2, n_pairs), np.nan))

    deviance_without = models.deviance_without
    for k, interaction in enumerate(interactions):
        conditional[:, k] = deviance_without(interaction) - models.full.deviance
        other_terms = np.append(np.delete(states, k), np.delete(interactions, k))
        single_null = deviance_without(other_terms, interaction)
        single_state[:, k] = single_null - deviance_without(other_terms)
    main_null = deviance_without(states, interactions, models.genotype)
    main = main_null - deviance_without(states, interactions)
    total = deviance_without(interactions, models.genotype) - models.full.deviance
    return _OptionalRatios(conditional, single_state, main, total)


def _effect_covariance(models: _NestedModels, is_linear: bool) -> tuple[Floats, Mask]:
    """Return the full model's covariance of effects, and whether the genotype's are estimable."""
    terms = models.all_terms
    # The identity stands in for a failed fit, whose information may not be invertible.
    identity = np.eye(models.full.information.shape[-1])
    information = np.where(models.is_converged[:, None, None], models.full.information, identity)
    covariance = np.linalg.inv(information)[:, terms[:, None], terms]

    genotype_terms = slice(models.genotype, len(terms))
    variances = np.einsum("gkk->gk", covariance)[:, genotype_terms]
    precisions = np.einsum("gkk->gk", information)[:, genotype_terms]
    is_estimable = (variances * precisions < _MAX_VARIANCE_INFLATION) & (variances > 0)
    if not is_linear:
        is_estimable &= variances < _MAX_STANDARD_ERROR**2
    return covariance, is_estimable.all(axis=1)
