"""Changes the loaded data for `calibrate`, so that what an analysis looks for is absent.

The checks "genotypes" and "trans" change the genotypes. The checks "state", "bootstrap" and
"thinning" change each group's cells. docs/checks.md says what each can show.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.expression.matrix import ExpressionTile, tile_from_counts
from eqtlnet.io.genotypes.views import GenotypeSubset, ShuffledGenotypes
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.registry import POISSON
from eqtlnet.simulation.perturbations import shuffle_state_columns, thin_along_state
from eqtlnet.workflow.scanning.group_runner import GroupWork
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, Perturbation
from eqtlnet.workflow.scanning.replaced_counts import with_counts


def perturbed_genotypes(panel: GenotypePanel, perturbation: Perturbation | None) -> GenotypePanel:
    """Return the genotypes to test. Ancestry should still be estimated from the real ones."""
    if perturbation is None:
        return panel
    if perturbation.check == "genotypes":
        return replace(panel, genotypes=ShuffledGenotypes(panel.genotypes, perturbation.seed))
    if perturbation.check == "trans":
        variants, _ = panel.genotypes.find_by_id(np.array(perturbation.variant_ids, object))
        return replace(panel, genotypes=GenotypeSubset(panel.genotypes, variants))
    return panel


def on_perturbed_cells(
    work: GroupWork, perturbation: Perturbation | None, folder: Path
) -> GroupWork:
    """Wrap ``work`` so that it gets perturbed cells, whose new counts may spill into ``folder``."""
    if perturbation is None or perturbation.check in ("genotypes", "trans"):
        return work
    check = perturbation.check
    rng = np.random.default_rng(perturbation.seed)

    def perturb_and_work(group: PreparedGroup, advance: Advance) -> None:
        """Perturb one group's cells, and analyse them."""
        if check != "state" and not group.study.filter_rules.has_counts:
            raise InputError(f"--check {check} draws reads, so it needs raw counts")
        with group.job.scratch(group.job.memory.cells, folder) as scratch:
            if check == "state":
                group = _with_shuffled_states(group, rng)
            elif check == "bootstrap":
                group = with_counts(group, _bootstrap_counts(group, rng), scratch, keep_depth=True)
            else:
                # Thinning alone would keep the real interactions.
                group = _with_shuffled_states(group, rng)
                group = with_counts(group, _thinned_counts(group, rng), scratch, keep_depth=True)
            work(group, advance)

    return perturb_and_work


def _state_columns(group: PreparedGroup) -> Indices:
    return group.design.column_indices(group.study.metadata.state_names)


def _with_shuffled_states(group: PreparedGroup, rng: np.random.Generator) -> PreparedGroup:
    """Shuffle cells' states within donors, and donors' states among the donors."""
    cells = group.cells
    matrix = shuffle_state_columns(group.design.matrix, _state_columns(group), cells.donor, rng)
    if cells.covariates is group.design.matrix:  # the normalisation sees the states too
        cells = replace(cells, covariates=matrix)
    return replace(group, cells=cells, design=replace(group.design, matrix=matrix))


def _bootstrap_counts(group: PreparedGroup, rng: np.random.Generator) -> Iterator[ExpressionTile]:
    """Draw counts from the Poisson null fit's means, with its fitted donor and batch effects."""
    poisson_choice = replace(group.study.model_choice, model=POISSON)
    poisson_group = replace(group, study=replace(group.study, model_choice=poisson_choice))
    seed = int(rng.integers(2**63))
    batch = group.study.batch_indices(group.group) if group.is_batch_random else None
    blocks, _ = poisson_group.mixed_model(group.design, batch, with_depth=True)
    units = blocks.units

    def draw_block(block: GeneBlock) -> ExpressionTile:
        """Fit a block of genes and draw its counts, from a generator that no other block shares."""
        fit = block.fit()
        first_gene = block.genes[0]
        block_rng = np.random.default_rng([seed, first_gene])
        # A gene whose fit failed is drawn from the offset alone.
        coefficients = np.where(fit.is_converged[:, None, None], fit.expansion.theta, 0)
        runs_of_cells = [
            sparse.csr_array(block_rng.poisson(np.exp(log_means)))
            for _, log_means in units.linear_predictors(coefficients)
        ]
        return tile_from_counts(sparse.vstack(runs_of_cells, "csr"), units.cell_order, first_gene)

    return blocks.stream(None, draw_block, np.arange(len(group.measured_genes)))


def _thinned_counts(group: PreparedGroup, rng: np.random.Generator) -> Iterator[ExpressionTile]:
    """Thin the reads along the first state."""
    state_columns = _state_columns(group)
    # If every state was dropped as redundant, the intercept stands in, and all reads are kept.
    column = state_columns[0] if len(state_columns) else 0
    return thin_along_state(group.cells.matrix, group.design.matrix[:, column], rng)
