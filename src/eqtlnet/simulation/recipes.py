"""How a simulation that mimics a cohort chooses its eQTLs and its noise."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.simulation.template import Template

_RIDGE = 0.1  # of a variant's sum of squares
CAUSAL_REACH = 100_000


@dataclass(frozen=True)
class Eqtls:
    """A gene's causal variants, with their effects (variants,) and (variants, states)."""

    variants: Indices
    effects: Floats
    interactions: Floats


class Recipe(Protocol):
    def noise(self, template: Template) -> tuple[Floats, Floats]:
        """Return each gene's spread between donors, and between cells."""

    def choose(self, distances: Indices, rng: np.random.Generator) -> Indices:
        """Return the places of a gene's causal variants, given its cis variants' distances."""

    def effects(
        self, template: Template, gene: int, real: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Return the main effects and interactions of variants with these ``real`` dosages."""


@dataclass(frozen=True)
class SparseRecipe:
    """Some genes get one eQTL, and every gene keeps the noise that was measured."""

    egene_share: float
    effect_sd: float

    def noise(self, template: Template) -> tuple[Floats, Floats]:
        return template.donor_sd, template.cell_sd

    def choose(self, distances: Indices, rng: np.random.Generator) -> Indices:
        near = np.flatnonzero(distances <= CAUSAL_REACH)
        return rng.permutation(near)[: int(rng.random() < self.egene_share)]

    def effects(
        self, template: Template, gene: int, real: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        shape = len(real), template.states.shape[1]
        interactions = rng.normal(0, self.effect_sd / 3, shape) / template.states.std(axis=0)
        return rng.normal(0, self.effect_sd, len(real)), interactions * (
            rng.random((len(real), 1)) < 0.5
        )


@dataclass(frozen=True)
class AirqtlRecipe:
    """Half of the cis pairs get a multiple of their jointly fitted effects."""

    is_null: bool = False

    def noise(self, template: Template) -> tuple[Floats, Floats]:
        return np.ones_like(template.mean), np.full_like(template.mean, 0.5)

    def choose(self, distances: Indices, rng: np.random.Generator) -> Indices:
        return np.flatnonzero(rng.random(len(distances)) < 0.5)

    def effects(
        self, template: Template, gene: int, real: Floats, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        effects = 1.5 * (1 + self.is_null) * _joint_fit(real, template.levels[gene])
        interactions = np.zeros((len(real), template.states.shape[1]))
        own = (rng.random(len(real)) < 0.5) & (not self.is_null)
        if own.any() and interactions.size:
            interactions[own] = 1.5 * _joint_fit(real[own], template.slopes[gene])
        return effects, interactions


def _joint_fit(x: Floats, values: Floats) -> Floats:
    """Regress on centred dosages (variants, donors), with a ridge as they can outnumber donors."""
    values, ridge = values - values.mean(axis=0), _RIDGE * np.vecdot(x, x).mean() + 1e-9
    if len(x) < x.shape[1]:
        return np.linalg.solve(x @ x.T + ridge * np.eye(len(x)), x @ values)
    return x @ np.linalg.solve(x.T @ x + ridge * np.eye(x.shape[1]), values)
