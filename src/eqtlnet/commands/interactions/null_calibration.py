"""airqtl's calibration, on a copy of the group that is simulated with no interactions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.interactions.candidates import Candidates
from eqtlnet.commands.interactions.methods import QuadraticMethod, StateModel, state_model
from eqtlnet.errors import InputError
from eqtlnet.expression.matrix import Tile
from eqtlnet.expression.totals import detections
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.simulation.mimic import Resample, draw_reads
from eqtlnet.simulation.recipes import AirqtlRecipe, Eqtls
from eqtlnet.simulation.template import Template
from eqtlnet.stats.null_beta import NullBeta, null_sums
from eqtlnet.workflow.scanning.groups import ReadyGroup
from eqtlnet.workflow.scanning.replaced_counts import tile_of, with_counts

_TESTS_PER_GENE = 100
_FEWEST_TESTS = 100


def calibrated_on_null(
    ready: ReadyGroup, model: StateModel, candidates: Candidates, folder: Path
) -> QuadraticMethod:
    if not ready.study.rules.are_counts:
        raise InputError(
            "--method airqtl simulates reads for its calibration, so it needs raw counts"
        )
    rng = np.random.default_rng(ready.job.settings.seed)
    sums = np.zeros((2, len(ready.measured), 3))
    with ready.job.scratch(ready.job.memory.cells, folder) as scratch:
        null = with_counts(
            ready, _null_tiles(ready, model, candidates, rng), scratch, keep_depth=False
        )
        method = QuadraticMethod(state_model(null, "airqtl"))

        def test(block: GeneBlock) -> tuple[Indices, Floats]:
            found = np.zeros((2, len(block.genes), 3))
            for places, tester in method.testers(block, np.full(len(block.genes), "ok", object)):
                for own, gene in enumerate(block.genes[places]):
                    variants = candidates.sample(ready.measured[gene], _TESTS_PER_GENE)
                    for _, x, af in candidates.testable(variants, remember=False):
                        tests = tester.test(own, x, af)
                        for kind, columns in enumerate((tests.states, tests.joint)):
                            found[kind, places[own]] += null_sums(
                                columns["log_pvalue"][..., tests.status == 0]
                            )
            return block.genes, found

        for genes, found in method.model.blocks.stream("calibrating", test, ready.genes_to_fit):
            sums[:, genes] = found
        if sums[1, :, 0].sum() < _FEWEST_TESTS:
            raise InputError("--method airqtl has too few genes and variants for its calibration")
        simulated, real = _zero_shares(null, model), _zero_shares(ready, model)
    of_states, joint = (NullBeta.fit(simulated, each, real) for each in sums)
    return QuadraticMethod(model, (of_states, joint))


def _null_tiles(
    ready: ReadyGroup, model: StateModel, candidates: Candidates, rng: np.random.Generator
) -> Iterator[Tile]:
    """Keep the real cells and genotypes, and draw new reads."""
    cells = ready.cells
    recipe = AirqtlRecipe(is_null=True)
    states = ready.design.matrix[:, model.states]
    template = Template.measure(cells.matrix, cells.donor, states, ready.job.workers)
    sample = Resample(np.arange(len(ready.measured)), np.arange(len(cells.donor)), cells.donor)

    def genetics() -> Iterator[tuple[int, Eqtls, Floats]]:
        for gene in ready.genes_to_fit:
            near = candidates.cis(ready.measured[gene])
            chosen = near[recipe.choose(near, rng)]
            runs = [x for _, x, _ in candidates.testable(chosen, remember=False)]
            if runs:
                x = np.concatenate(runs)
                yield gene, Eqtls(chosen, *recipe.effects(template, gene, x, rng)), x

    done = 0
    for counts in draw_reads(template, sample, genetics(), recipe=recipe, rng=rng).counts():
        yield tile_of(counts, done + np.arange(counts.shape[0]))
        done += counts.shape[0]


def _zero_shares(group: ReadyGroup, model: StateModel) -> Floats:
    """Return each gene's share of cells with no read, in the state where that is least."""
    states = group.design.matrix[:, model.states]
    is_gate = ((states == 0) | (states == 1)).all(axis=0)
    level = np.unique(states[:, is_gate] @ 2 ** np.arange(is_gate.sum()), return_inverse=True)[1]
    found = detections(
        group.cells.matrix, level.astype(np.int32), level.max() + 1, group.job.workers
    )
    return 1 - (found / np.bincount(level)[:, None]).max(axis=0)
