"""airqtl's calibration, on a copy of the group that is simulated with no interactions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.interactions.candidates import Candidates
from eqtlnet.commands.interactions.methods import QuadraticMethod, StateModel, state_model
from eqtlnet.errors import InputError
from eqtlnet.expression.matrix import ExpressionTile
from eqtlnet.expression.totals import count_detections
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.simulation.mimic import TemplateSample, draw_read_model
from eqtlnet.simulation.recipes import AirqtlRecipe, GeneEqtls
from eqtlnet.simulation.template import CohortTemplate
from eqtlnet.stats.null_beta import NullBeta, beta_sufficient_statistics
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.replaced_counts import tile_from_counts, with_counts

_TESTS_PER_GENE = 100
_FEWEST_TESTS = 100


def calibrated_on_null(
    ready: PreparedGroup, model: StateModel, candidates: Candidates, folder: Path
) -> QuadraticMethod:
    if not ready.study.filter_rules.has_counts:
        raise InputError(
            "--method airqtl simulates reads for its calibration, so it needs raw counts"
        )
    rng = np.random.default_rng(ready.job.settings.seed)
    sums = np.zeros((2, len(ready.measured_genes), 3))
    with ready.job.scratch(ready.job.memory.cells, folder) as scratch:
        null = with_counts(
            ready, _null_tiles(ready, model, candidates, rng), scratch, keep_depth=False
        )
        method = QuadraticMethod(state_model(null, "airqtl"))

        def test(block: GeneBlock) -> tuple[Indices, Floats]:
            found = np.zeros((2, len(block.genes), 3))
            for places, tester in method.testers(block, np.full(len(block.genes), "ok", object)):
                for own, gene in enumerate(block.genes[places]):
                    variants = candidates.sample(ready.measured_genes[gene], _TESTS_PER_GENE)
                    for _, x, af in candidates.testable(variants, remember=False):
                        tests = tester.test(own, x, af)
                        for kind, columns in enumerate((tests.states, tests.joint)):
                            found[kind, places[own]] += beta_sufficient_statistics(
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
    ready: PreparedGroup, model: StateModel, candidates: Candidates, rng: np.random.Generator
) -> Iterator[ExpressionTile]:
    """Keep the real cells and genotypes, and draw new reads."""
    cells = ready.cells
    recipe = AirqtlRecipe(is_null=True)
    states = ready.design.matrix[:, model.states]
    template = CohortTemplate.measure(cells.matrix, cells.donor, states, ready.job.workers)
    sample = TemplateSample(
        np.arange(len(ready.measured_genes)), np.arange(len(cells.donor)), cells.donor
    )

    def genetics() -> Iterator[tuple[int, GeneEqtls, Floats]]:
        for gene in ready.genes_to_fit:
            near = candidates.cis(ready.measured_genes[gene])
            chosen = near[recipe.choose_variants(near, rng)]
            runs = [x for _, x, _ in candidates.testable(chosen, remember=False)]
            if runs:
                x = np.concatenate(runs)
                yield gene, GeneEqtls(chosen, *recipe.draw_effects(template, gene, x, rng)), x

    done = 0
    for counts in draw_read_model(template, sample, genetics(), recipe=recipe, rng=rng).counts():
        yield tile_from_counts(counts, done + np.arange(counts.shape[0]))
        done += counts.shape[0]


def _zero_shares(group: PreparedGroup, model: StateModel) -> Floats:
    """Return each gene's share of cells with no read, in the state where that is least."""
    states = group.design.matrix[:, model.states]
    is_gate = ((states == 0) | (states == 1)).all(axis=0)
    level = np.unique(states[:, is_gate] @ 2 ** np.arange(is_gate.sum()), return_inverse=True)[1]
    found = count_detections(
        group.cells.matrix, level.astype(np.int32), level.max() + 1, group.job.workers
    )
    return 1 - (found / np.bincount(level)[:, None]).max(axis=0)
