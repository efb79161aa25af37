"""Changes loaded data so that what an analysis looks for is known to be absent."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from eqtlnet.arrays import offsets_of, positions_by_label
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.expression.matrix import Tile
from eqtlnet.expression.moments import varies_within_donors
from eqtlnet.io.genotypes.views import ShuffledGenotypes, SomeGenotypes
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.registry import POISSON
from eqtlnet.workflow.scanning.groups import ReadyGroup
from eqtlnet.workflow.scanning.inputs import Genome, Perturbation
from eqtlnet.workflow.scanning.replaced_counts import tile_of, with_counts

Work = Callable[[ReadyGroup, Advance], object]
_KEPT_SHARE = 0.2


def perturbed_genome(genome: Genome, perturbation: Perturbation | None) -> Genome:
    """Return the genome to test. Ancestry is still judged on the real one."""
    if perturbation is not None and perturbation.check == "genotypes":
        return replace(genome, genotypes=ShuffledGenotypes(genome.genotypes, perturbation.seed))
    if perturbation is not None and perturbation.check == "trans":
        numbers = genome.genotypes.find(np.array(perturbation.variant_ids, object))[0]
        return replace(genome, genotypes=SomeGenotypes(genome.genotypes, numbers))
    return genome


def on_perturbed_cells(work: Work, perturbation: Perturbation | None, folder: Path) -> Work:
    if perturbation is None or perturbation.check in ("genotypes", "trans"):
        return work
    check, rng = perturbation.check, np.random.default_rng(perturbation.seed)

    def perturbed(ready: ReadyGroup, advance: Advance) -> None:
        if check != "state" and not ready.study.rules.are_counts:
            raise InputError(f"--check {check} draws reads, so it needs raw counts")
        with ready.job.scratch(ready.job.memory.cells, folder) as scratch:
            if check != "bootstrap":  # thinning would keep the real interactions
                ready = _with_shuffled_states(ready, rng)
            if check != "state":
                tiles = (_bootstrap if check == "bootstrap" else _thinned)(ready, rng)
                ready = with_counts(ready, tiles, scratch, keep_depth=True)
            work(ready, advance)

    return perturbed


def _with_shuffled_states(ready: ReadyGroup, rng: np.random.Generator) -> ReadyGroup:
    """Shuffle cells' states within donors, and donors' states among them."""
    donor = ready.cells.donor
    matrix = ready.design.matrix.copy()
    places = ready.design.places(ready.study.roster.states)
    of_cells, by_donor = varies_within_donors(matrix[:, places], donor), positions_by_label(donor)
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


def _bootstrap(ready: ReadyGroup, rng: np.random.Generator) -> Iterator[Tile]:
    """Draw from the Poisson null fit's means, with its fitted donor and batch effects."""
    treatment = replace(ready.study.treatment, model=POISSON)
    as_counts = replace(ready, study=replace(ready.study, treatment=treatment))
    seed = int(rng.integers(2**63))
    batch = ready.study.batches(ready.group) if ready.random_batch else None
    blocks, _ = as_counts.mixed_model(ready.design, batch, with_depth=True)
    units = blocks.units

    def draw(block: GeneBlock) -> Tile:
        fit, own = block.fit(), np.random.default_rng([seed, block.genes[0]])
        theta = np.where(fit.converged[:, None, None], fit.local.theta, 0)
        rows = [sparse.csr_array(own.poisson(np.exp(eta))) for _, eta in units.predictors(theta)]
        return tile_of(sparse.vstack(rows, "csr"), units.order, block.genes[0])

    return blocks.stream(None, draw, np.arange(len(ready.measured)))


def _thinned(ready: ReadyGroup, rng: np.random.Generator) -> Iterator[Tile]:
    """Keep a fifth of the reads where the first state is high, or more the lower it is."""
    matrix, places = ready.cells.matrix, ready.design.places(ready.study.roster.states)
    state = ready.design.matrix[:, places[0] if len(places) else 0]
    share = _KEPT_SHARE ** ((state - state.min()) / (np.ptp(state) or 1))
    for fetch in matrix.tiles:
        tile = fetch()
        cells, genes = matrix.cell_index[tile.cells], matrix.gene_index[tile.genes]
        row = np.arange(len(cells)).repeat(np.diff(tile.starts))
        kept = np.flatnonzero((cells[row] >= 0) & (genes >= 0))
        values = rng.binomial(np.rint(tile.values[kept]).astype(int), share[cells[row[kept]]])
        starts = offsets_of(np.bincount(row[kept], minlength=len(cells))[cells >= 0])
        yield Tile(
            cells[cells >= 0], starts, genes[kept].astype(np.uint32), values.astype(np.float32)
        )
