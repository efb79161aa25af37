"""Changes loaded data so that what an analysis looks for is known to be absent."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from eqtlnet.arrays import indices_by_label, offsets_from_sizes
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.expression.matrix import ExpressionTile
from eqtlnet.expression.moments import varies_within_donors
from eqtlnet.io.genotypes.views import GenotypeSubset, ShuffledGenotypes
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.registry import POISSON
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, Perturbation
from eqtlnet.workflow.scanning.replaced_counts import tile_from_counts, with_counts

Work = Callable[[PreparedGroup, Advance], object]
_KEPT_SHARE = 0.2


def perturbed_genotypes(genome: GenotypePanel, perturbation: Perturbation | None) -> GenotypePanel:
    """Return the genome to test. Ancestry is still judged on the real one."""
    if perturbation is not None and perturbation.check == "genotypes":
        return replace(genome, genotypes=ShuffledGenotypes(genome.genotypes, perturbation.seed))
    if perturbation is not None and perturbation.check == "trans":
        numbers = genome.genotypes.find_by_id(np.array(perturbation.variant_ids, object))[0]
        return replace(genome, genotypes=GenotypeSubset(genome.genotypes, numbers))
    return genome


def on_perturbed_cells(work: Work, perturbation: Perturbation | None, folder: Path) -> Work:
    if perturbation is None or perturbation.check in ("genotypes", "trans"):
        return work
    check, rng = perturbation.check, np.random.default_rng(perturbation.seed)

    def perturbed(ready: PreparedGroup, advance: Advance) -> None:
        if check != "state" and not ready.study.filter_rules.has_counts:
            raise InputError(f"--check {check} draws reads, so it needs raw counts")
        with ready.job.scratch(ready.job.memory.cells, folder) as scratch:
            if check != "bootstrap":  # thinning would keep the real interactions
                ready = _with_shuffled_states(ready, rng)
            if check != "state":
                tiles = (_bootstrap if check == "bootstrap" else _thinned)(ready, rng)
                ready = with_counts(ready, tiles, scratch, keep_depth=True)
            work(ready, advance)

    return perturbed


def _with_shuffled_states(ready: PreparedGroup, rng: np.random.Generator) -> PreparedGroup:
    """Shuffle cells' states within donors, and donors' states among them."""
    donor = ready.cells.donor
    matrix = ready.design.matrix.copy()
    places = ready.design.column_indices(ready.study.metadata.state_names)
    of_cells, by_donor = varies_within_donors(matrix[:, places], donor), indices_by_label(donor)
    source = np.arange(len(donor))
    for own in by_donor.values():
        source[own] = rng.permutation(own)
    matrix[:, places[of_cells]] = matrix[np.ix_(source, places[of_cells])]
    source = rng.permutation([cells[0] for cells in by_donor.values()])[donor]
    matrix[:, places[~of_cells]] = matrix[np.ix_(source, places[~of_cells])]
    cells = ready.cells
    if cells.covariates is ready.design.matrix:
        cells = replace(cells, covariates=matrix)
    return replace(ready, cells=cells, design=replace(ready.design, matrix=matrix))


def _bootstrap(ready: PreparedGroup, rng: np.random.Generator) -> Iterator[ExpressionTile]:
    """Draw from the Poisson null fit's means, with its fitted donor and batch effects."""
    treatment = replace(ready.study.model_choice, model=POISSON)
    as_counts = replace(ready, study=replace(ready.study, model_choice=treatment))
    seed = int(rng.integers(2**63))
    batch = ready.study.batch_indices(ready.group) if ready.is_batch_random else None
    blocks, _ = as_counts.mixed_model(ready.design, batch, with_depth=True)
    units = blocks.units

    def draw(block: GeneBlock) -> ExpressionTile:
        fit, own = block.fit(), np.random.default_rng([seed, block.genes[0]])
        theta = np.where(fit.is_converged[:, None, None], fit.expansion.theta, 0)
        rows = [
            sparse.csr_array(own.poisson(np.exp(eta))) for _, eta in units.linear_predictors(theta)
        ]
        return tile_from_counts(sparse.vstack(rows, "csr"), units.cell_order, block.genes[0])

    return blocks.stream(None, draw, np.arange(len(ready.measured_genes)))


def _thinned(ready: PreparedGroup, rng: np.random.Generator) -> Iterator[ExpressionTile]:
    """Keep a fifth of the reads where the first state is high, or more the lower it is."""
    matrix, places = (
        ready.cells.matrix,
        ready.design.column_indices(ready.study.metadata.state_names),
    )
    state = ready.design.matrix[:, places[0] if len(places) else 0]
    share = _KEPT_SHARE ** ((state - state.min()) / (np.ptp(state) or 1))
    for fetch in matrix.tile_fetchers:
        tile = fetch()
        cells, genes = matrix.cell_index[tile.cells], matrix.gene_index[tile.genes]
        row = np.arange(len(cells)).repeat(np.diff(tile.row_starts))
        kept = np.flatnonzero((cells[row] >= 0) & (genes >= 0))
        values = rng.binomial(np.rint(tile.values[kept]).astype(int), share[cells[row[kept]]])
        starts = offsets_from_sizes(np.bincount(row[kept], minlength=len(cells))[cells >= 0])
        yield ExpressionTile(
            cells[cells >= 0], starts, genes[kept].astype(np.uint32), values.astype(np.float32)
        )
