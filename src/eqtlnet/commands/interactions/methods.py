"""Each method's model of a group, and the testers that it makes of blocks of genes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Protocol

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, take_rows
from eqtlnet.errors import InputError
from eqtlnet.models.glmm.blocks import GeneBlock, GeneBlockRunner
from eqtlnet.models.glmm.solver import GlmmFit
from eqtlnet.models.interaction.design import (
    MIN_INFORMATIVE_DONORS,
    SlopeDesign,
    count_informative_donors,
)
from eqtlnet.models.interaction.quadratic import quadratic_scores
from eqtlnet.models.interaction.responses import DonorResponses
from eqtlnet.models.interaction.slopes import slope_scores
from eqtlnet.scan.interactions.score_tests import (
    InteractionTester,
    QuadraticTester,
    RandomSlopeTester,
    StateUnits,
)
from eqtlnet.stats.null_beta import NullBeta
from eqtlnet.study.design import Design
from eqtlnet.workflow.scanning.groups import ANCESTRY, PreparedGroup

_VALUES_AT_ONCE = 1 << 20
_MOST_CROSSED = 16  # covariates and states of airqtl's model, which has the square of that
_TECHNICAL = "Normalisr's covariate"


@dataclass(frozen=True)
class StateModel:
    """A group's mixed model, in which ``states`` are the terms whose interactions are tested."""

    blocks: GeneBlockRunner
    design: Design
    states: Indices

    @property
    def names(self) -> list[str]:
        return [self.design.names[place - 1] for place in self.states]

    @cached_property
    def offset(self) -> Floats:
        """The offset as coefficients of the design, which always spans it."""
        matrix, units = self.design.matrix, self.blocks.units
        offset = np.empty_like(units.offset)
        offset[units.cell_order] = units.offset
        return np.linalg.solve(matrix.T @ matrix, offset @ matrix)

    def units(self, terms: Indices | range) -> StateUnits:
        columns = [self.design.columns[place - 1] for place in terms]
        return StateUnits(
            np.array([c.origin for c in columns]), np.array([c.unit for c in columns])
        )


class Method(Protocol):
    model: StateModel

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        """Yield places in the block with their tester, and fill in the others' ``status``."""


def state_model(ready: PreparedGroup, method: str) -> StateModel:
    study, design = ready.study, ready.design
    is_normalisr = not study.model.takes_counts and study.normalization == "normalisr"
    if method == "airqtl":
        design = _quadratic(ready)
    elif is_normalisr:
        columns = ready.normaliser.covariates.T[1:]
        design = design.with_columns(
            [(_TECHNICAL, f"{_TECHNICAL} {k + 1}", c) for k, c in enumerate(columns)]
        )
    divided = study.normalization != "none" and not is_normalisr
    with_depth = study.model.takes_counts or (method == "nathan" and divided)
    batch = study.batch_indices(ready.group) if ready.is_batch_random else None
    blocks, design = ready.mixed_model(design, batch, with_depth=with_depth)
    states = design.column_indices(study.metadata.state_names)
    if len(states):
        states = states[count_informative_donors(blocks.units, states) >= MIN_INFORMATIVE_DONORS]
    return StateModel(blocks, design, states)


def _quadratic(ready: PreparedGroup) -> Design:
    """Return the normalisation's covariates, states among them, and the products of all pairs."""
    given, matrix = ready.design, ready.normaliser.covariates
    design = replace(given, matrix=matrix[:, : given.matrix.shape[1]])
    added = [
        (_TECHNICAL, f"{_TECHNICAL} {k + 1}", c)
        for k, c in enumerate(matrix.T[len(design.matrix.T) :])
    ]
    added += [
        (kind, name, values[ready.cells.donor]) for kind, name, values in ready.donor_covariates
    ]
    design = design.with_columns(added)
    if len(design.columns) > _MOST_CROSSED:
        raise InputError(
            f"--method airqtl multiplies all pairs of covariates and states, so it takes at most "
            f"{_MOST_CROSSED}, not {len(design.columns)}"
        )
    pairs = combinations(zip(design.names, design.matrix.T[1:], strict=True), 2)
    return design.with_columns(
        [("", f"{a} × {b}", left * right) for (a, left), (b, right) in pairs]
    )


class SlopeMethod:
    def __init__(self, model: StateModel, kinship: Floats | None) -> None:
        self.model, self._kinship = model, kinship
        self.design = SlopeDesign.from_units(
            model.blocks.units, model.states, model.design.column_indices([ANCESTRY])
        )

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        design, units = self.design, self.model.units(self.model.states)
        places, fit = _fitted(block, block.fit(), status)
        if len(places) == 0:
            return
        responses = DonorResponses.from_fit(block.take(places), fit, design)
        per_gene = design.values.size * (1 + len(design.states))
        for part in chunk_slices(len(places), _VALUES_AT_ONCE // per_gene):
            scores, calibration = slope_scores(take_rows(responses, part), design, self._kinship)
            yield places[part], RandomSlopeTester(scores, calibration, design, units)


@dataclass
class QuadraticMethod:
    """``nulls`` have an entry per column of the cells' matrix."""

    model: StateModel
    nulls: tuple[NullBeta, NullBeta] | None = None

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        model = self.model
        places, fit = _fitted(block, block.fit(tolerance=1e-3), status)
        others = np.setdiff1d(
            range(len(model.design.matrix.T)), [*model.states, *model.design.column_indices([""])]
        )
        crossed = np.array([0, *others, *model.states])  # the first is for carriers
        per_gene = model.blocks.units.n_donors * len(crossed) * len(model.design.matrix.T)
        for part in chunk_slices(len(places), _VALUES_AT_ONCE // per_gene):
            own = block.take(places[part])
            nulls = self.nulls and (
                take_rows(self.nulls[0], own.genes),
                take_rows(self.nulls[1], own.genes),
            )
            scores = quadratic_scores(own, fit.take(part), crossed)
            yield places[part], QuadraticTester(scores, model.units(model.states), nulls)


def _fitted(block: GeneBlock, fit: GlmmFit, status: Array) -> tuple[Indices, GlmmFit]:
    status[~fit.is_converged] = "not_converged"
    if block.family.is_quadratic:
        squares = block.family.sums.squares[block.rows] / len(block.units.unit_of_cell)
        status[~(fit.parameters.dispersion > 1e-12 * squares + 1e-99)] = "constant"
    places = np.flatnonzero(status == "ok")
    return places, fit.take(places)
