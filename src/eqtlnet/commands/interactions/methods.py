"""The two kinds of score test. Each fits the null models of a block of genes, and makes testers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, take_rows
from eqtlnet.commands.interactions.state_model import PRODUCT_SOURCE, StateModel
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.solver import GlmmFit
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.models.interaction.quadratic import quadratic_scores
from eqtlnet.models.interaction.responses import DonorResponses
from eqtlnet.models.interaction.slopes import slope_scores
from eqtlnet.scan.interactions.score_tests import (
    InteractionTester,
    QuadraticTester,
    RandomSlopeTester,
)
from eqtlnet.stats.null_beta import NullBeta
from eqtlnet.workflow.scanning.groups import GENOTYPE_PC

_VALUES_PER_TESTER = 1 << 20  # bounds a tester's arrays, and so its number of genes

# The error, in standard errors, that may remain in airqtl's null fit. It trades passes against
# accuracy, and was chosen by judgement.
_QUADRATIC_TOLERANCE = 1e-3
# A gene is constant if its residual variance is not above this fraction of its mean square, plus
# the floor. Both only tell a variance from rounding error, and were chosen by judgement.
_MIN_VARIANCE_FRACTION = 1e-12
_VARIANCE_FLOOR = 1e-99


class ScoreTestMethod(Protocol):
    """A way to test variants for interactions, given only each gene's null fit."""

    model: StateModel

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        """Fit a block's genes, and yield a few genes' indices in the block with their tester.

        A gene that cannot be tested is left out, and the reason is written into ``status``.
        """


class RandomSlopeMethod:
    """The default method, in which each donor has a random intercept and a slope per state."""

    def __init__(self, model: StateModel, kinship: Floats | None) -> None:
        self.model = model
        self._kinship = kinship
        genotype_pcs = model.design.column_indices([GENOTYPE_PC])
        self.design = SlopeDesign.from_units(model.blocks.units, model.states, genotype_pcs)

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        """See `ScoreTestMethod.testers`."""
        design = self.design
        state_units = self.model.column_units(self.model.states)
        block_indices, fit = _usable_fits(block, block.fit(), status)
        if len(block_indices) == 0:
            return
        responses = DonorResponses.from_fit(block.take(block_indices), fit, design)
        values_per_gene = design.values.size * (1 + len(design.states))
        for part in chunk_slices(len(block_indices), _VALUES_PER_TESTER // values_per_gene):
            scores, calibration = slope_scores(take_rows(responses, part), design, self._kinship)
            yield block_indices[part], RandomSlopeTester(scores, calibration, design, state_units)


@dataclass
class QuadraticMethod:
    """airqtl's method, in which the variant is multiplied by every covariate and state.

    Attributes
    ----------
    model
        A model with the products of all pairs of covariates and states.
    nulls
        The null distributions of single states' p-values and of the joint test's, with an entry
        per column of the cells' matrix. Without them, p-values are not calibrated.
    """

    model: StateModel
    nulls: tuple[NullBeta, NullBeta] | None = None

    def testers(
        self, block: GeneBlock, status: Array
    ) -> Iterator[tuple[Indices, InteractionTester]]:
        """See `ScoreTestMethod.testers`."""
        model = self.model
        state_units = model.column_units(model.states)
        block_indices, fit = _usable_fits(block, block.fit(tolerance=_QUADRATIC_TOLERANCE), status)
        crossed_terms = self._crossed_terms()
        n_terms = model.design.matrix.shape[1]
        values_per_gene = model.blocks.units.n_donors * len(crossed_terms) * n_terms
        for part in chunk_slices(len(block_indices), _VALUES_PER_TESTER // values_per_gene):
            sub_block = block.take(block_indices[part])
            scores = quadratic_scores(sub_block, fit.take(part), crossed_terms)
            nulls = self._gene_nulls(sub_block.genes)
            yield block_indices[part], QuadraticTester(scores, state_units, nulls)

    def _crossed_terms(self) -> Indices:
        """Return the terms that the variant multiplies: all but the products, with states last.

        The intercept comes twice: first for the indicator of carriers, and then for the dosage.
        """
        design = self.model.design
        states = self.model.states
        products = design.column_indices([PRODUCT_SOURCE])
        covariates = np.setdiff1d(range(design.matrix.shape[1]), [*states, *products])
        return np.array([0, *covariates, *states])

    def _gene_nulls(self, columns: Indices) -> tuple[NullBeta, NullBeta] | None:
        """Return ``nulls`` for the genes in these columns of the cells' matrix."""
        if self.nulls is None:
            return None
        state_null, joint_null = self.nulls
        return take_rows(state_null, columns), take_rows(joint_null, columns)


def _usable_fits(block: GeneBlock, fit: GlmmFit, status: Array) -> tuple[Indices, GlmmFit]:
    """Mark failed fits in ``status``, and return the other genes' indices in the block and fits."""
    status[~fit.is_converged] = "not_converged"
    if block.family.is_quadratic:  # normal errors, whose dispersion is the residual variance
        mean_squares = block.family.sums.squares[block.rows] / len(block.units.unit_of_cell)
        min_variance = _MIN_VARIANCE_FRACTION * mean_squares + _VARIANCE_FLOOR
        is_variable = fit.parameters.dispersion > min_variance
        status[~is_variable] = "constant"
    block_indices = np.flatnonzero(status == "ok")
    return block_indices, fit.take(block_indices)
