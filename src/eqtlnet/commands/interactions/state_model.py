"""Builds a group's null model for `interact`: the covariates and states, with no variant."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.models.glmm.blocks import GeneBlockRunner
from eqtlnet.models.interaction.design import MIN_INFORMATIVE_DONORS, count_informative_donors
from eqtlnet.scan.interactions.score_tests import StateUnits
from eqtlnet.settings import InteractionMethod
from eqtlnet.study.design import Design, RawColumn
from eqtlnet.workflow.scanning.groups import PreparedGroup

# The `DesignColumn.source` of a product of two covariates, which comes from no one of them.
PRODUCT_SOURCE = ""
_NORMALISR_SOURCE = "Normalisr's covariate"

# Chosen by judgement, not tuned. With their products, 16 covariates and states make 136 terms.
_MAX_AIRQTL_COVARIATES = 16


@dataclass(frozen=True)
class StateModel:
    """A group's mixed model, and the states in it whose interactions are tested.

    Attributes
    ----------
    blocks
        Runs work on blocks of the group's genes, under this model.
    design
        The fixed effects.
    states
        The states' columns of ``design.matrix``, whose column 0 is the intercept.
    """

    blocks: GeneBlockRunner
    design: Design
    states: Indices

    @property
    def state_names(self) -> list[str]:
        return [self.design.names[column - 1] for column in self.states]

    @cached_property
    def offset_coefficients(self) -> Floats:
        """The model's offset as coefficients of the design's columns, which always span it."""
        matrix = self.design.matrix
        units = self.blocks.units
        offset = np.empty_like(units.offset)
        offset[units.cell_order] = units.offset
        return np.linalg.solve(matrix.T @ matrix, offset @ matrix)

    def column_units(self, column_indices: Indices | range) -> StateUnits:
        """Return how these columns of the design's matrix were standardised."""
        columns = [self.design.columns[index - 1] for index in column_indices]
        origins = np.array([column.origin for column in columns])
        units = np.array([column.unit for column in columns])
        return StateUnits(origins, units)


def build_state_model(group: PreparedGroup, method: InteractionMethod) -> StateModel:
    """Return a method's null model. A state that varies in too few donors is only a covariate."""
    study = group.study
    takes_counts = study.model.takes_counts
    is_normalisr = not takes_counts and study.normalization == "normalisr"
    design = group.design
    if method == "airqtl":
        design = _quadratic_design(group)
    elif is_normalisr:
        design = design.with_columns(_normalisr_columns(group.normaliser.covariates[:, 1:]))

    # Nathan et al. (2022) keep ln depth in their linear model, whose values are scaled by depth.
    is_scaled_by_depth = study.normalization != "none" and not is_normalisr
    with_depth = takes_counts or (method == "nathan" and is_scaled_by_depth)
    batch = study.batch_indices(group.group) if group.is_batch_random else None
    blocks, design = group.mixed_model(design, batch, with_depth=with_depth)

    states = design.column_indices(study.metadata.state_names)
    if len(states):
        states = states[count_informative_donors(blocks.units, states) >= MIN_INFORMATIVE_DONORS]
    return StateModel(blocks, design, states)


def _normalisr_columns(covariates: Floats) -> list[RawColumn]:
    """Give numbered names to covariates (cells, k) that come from the normalisation."""
    return [
        (_NORMALISR_SOURCE, f"{_NORMALISR_SOURCE} {number}", values)
        for number, values in enumerate(covariates.T, start=1)
    ]


def _quadratic_design(group: PreparedGroup) -> Design:
    """Return airqtl's design: all covariates and states, and the products of all pairs of them."""
    # The normalisation returns its version of the design's columns, and then its technical ones.
    covariates = group.normaliser.covariates
    n_columns = group.design.matrix.shape[1]
    design = replace(group.design, matrix=covariates[:, :n_columns])
    donor_columns = [
        covariate.for_cells(group.cells.donor) for covariate in group.inferred_covariates
    ]
    design = design.with_columns(_normalisr_columns(covariates[:, n_columns:]) + donor_columns)
    if len(design.columns) > _MAX_AIRQTL_COVARIATES:
        raise InputError(
            f"--method airqtl multiplies all pairs of covariates and states, so it takes at most "
            f"{_MAX_AIRQTL_COVARIATES}, not {len(design.columns)}"
        )
    named_columns = zip(design.names, design.matrix.T[1:], strict=True)
    products = [
        (PRODUCT_SOURCE, f"{first_name} × {second_name}", first * second)
        for (first_name, first), (second_name, second) in combinations(named_columns, 2)
    ]
    return design.with_columns(products)
