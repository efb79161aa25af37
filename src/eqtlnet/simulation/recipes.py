"""Recipes by which a simulation that mimics a cohort chooses its eQTLs and its noise."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.simulation.template import CohortTemplate

MAX_CAUSAL_DISTANCE = 100_000  # from the gene's start, in base pairs

_SPARSE_INTERACTING_FRACTION = 0.5  # of the eQTLs
_MAIN_TO_INTERACTION_SD = 3  # with an interaction measured per SD of its state

# As in airqtl's published simulation.
_AIRQTL_DONOR_SD = 1.0
_AIRQTL_CELL_SD = 0.5
_AIRQTL_CAUSAL_FRACTION = 0.5  # of the cis pairs
_AIRQTL_INTERACTING_FRACTION = 0.5  # of the eQTLs
_AIRQTL_EFFECT_SCALE = 1.5
_AIRQTL_NULL_EFFECT_SCALE = 2 * _AIRQTL_EFFECT_SCALE

_RIDGE = 0.1  # of a variant's mean sum of squares


@dataclass(frozen=True)
class GeneEqtls:
    """A gene's causal variants, and their effects on its log expression."""

    variants: Indices  # (variants,)
    effects: Floats  # (variants,): per allele
    interactions: Floats  # (variants, states): per allele and unit of the state


class EqtlRecipe(Protocol):
    """The choices that a template leaves open."""

    def noise(self, template: CohortTemplate) -> tuple[Floats, Floats]:
        """Return the SD of each gene's log expression between donors, and between cells."""

    def choose_variants(self, distances: Indices, rng: np.random.Generator) -> Indices:
        """Return the indices of a gene's causal variants, among cis variants at these distances."""

    def draw_effects(
        self, template: CohortTemplate, gene: int, real_dosages: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the causal variants' main effects (variants,) and interactions (variants, states).

        ``real_dosages`` (variants, donors) are centred, and are those of the template's donors.
        """


@dataclass(frozen=True)
class SparseRecipe:
    """Some genes get one eQTL, and every gene keeps the noise that was measured."""

    egene_share: float  # the fraction of genes with an eQTL
    effect_sd: float

    def noise(self, template: CohortTemplate) -> tuple[Floats, Floats]:
        return template.donor_sd, template.cell_sd

    def choose_variants(self, distances: Indices, rng: np.random.Generator) -> Indices:
        """Choose one nearby variant at random, or none."""
        candidates = rng.permutation(np.flatnonzero(distances <= MAX_CAUSAL_DISTANCE))
        n_causal = 1 if rng.random() < self.egene_share else 0
        return candidates[:n_causal]

    def draw_effects(
        self, template: CohortTemplate, gene: int, real_dosages: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Draw normal effects. A variant interacts with all states or with none."""
        n_variants = len(real_dosages)
        n_states = template.states.shape[1]
        interaction_sd = self.effect_sd / _MAIN_TO_INTERACTION_SD
        per_state_sd = rng.normal(0, interaction_sd, (n_variants, n_states))
        interactions = per_state_sd / template.states.std(axis=0)
        main_effects = rng.normal(0, self.effect_sd, n_variants)
        is_interacting = rng.random((n_variants, 1)) < _SPARSE_INTERACTING_FRACTION
        return main_effects, interactions * is_interacting


@dataclass(frozen=True)
class AirqtlRecipe:
    """Half of the cis pairs get a multiple of their jointly fitted effects, and noise is fixed."""

    is_null: bool = False  # for airqtl's calibration: no interactions, and doubled main effects

    def noise(self, template: CohortTemplate) -> tuple[Floats, Floats]:
        """Return the same two SDs for every gene."""
        donor_sd = np.full_like(template.mean, _AIRQTL_DONOR_SD)
        return donor_sd, np.full_like(template.mean, _AIRQTL_CELL_SD)

    def choose_variants(self, distances: Indices, rng: np.random.Generator) -> Indices:
        return np.flatnonzero(rng.random(len(distances)) < _AIRQTL_CAUSAL_FRACTION)

    def draw_effects(
        self, template: CohortTemplate, gene: int, real_dosages: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Fit main effects to the real donors' levels, and interactions to their slopes."""
        n_variants = len(real_dosages)
        scale = _AIRQTL_NULL_EFFECT_SCALE if self.is_null else _AIRQTL_EFFECT_SCALE
        main_effects = scale * _ridge_regression(real_dosages, template.levels[gene])
        interactions = np.zeros((n_variants, template.states.shape[1]))
        is_interacting = rng.random(n_variants) < _AIRQTL_INTERACTING_FRACTION
        if not self.is_null and is_interacting.any() and interactions.size:
            fitted = _ridge_regression(real_dosages[is_interacting], template.slopes[gene])
            interactions[is_interacting] = _AIRQTL_EFFECT_SCALE * fitted
        return main_effects, interactions


def _ridge_regression(dosages: Floats, responses: Floats) -> Floats:
    """Regress the donors' responses on centred ``dosages`` (variants, donors).

    Variants can outnumber donors, hence the ridge. The smaller of the two systems is solved.
    """
    n_variants, n_donors = dosages.shape
    responses = responses - responses.mean(axis=0)
    ridge = _RIDGE * np.vecdot(dosages, dosages).mean() + 1e-9
    if n_variants < n_donors:
        system = dosages @ dosages.T + ridge * np.eye(n_variants)
        return np.linalg.solve(system, dosages @ responses)
    system = dosages.T @ dosages + ridge * np.eye(n_donors)
    return dosages @ np.linalg.solve(system, responses)
