"""Calibrates airqtl's p-values on a copy of the group that is simulated with no interactions.

The copy has the real cells, states and genotypes, and new reads. It is tested as the real group
will be, and a Beta distribution is fitted to its p-values; see `eqtlnet.stats.null_beta`.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.interactions.candidates import CandidateVariants
from eqtlnet.commands.interactions.methods import QuadraticMethod
from eqtlnet.commands.interactions.state_model import StateModel, build_state_model
from eqtlnet.errors import InputError
from eqtlnet.expression.matrix import ExpressionTile, tile_from_counts
from eqtlnet.expression.totals import count_detections
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.scan.interactions.score_tests import PAIR_STATUSES
from eqtlnet.simulation.mimic import TemplateSample, draw_read_model
from eqtlnet.simulation.recipes import AirqtlRecipe, GeneEqtls
from eqtlnet.simulation.template import CohortTemplate
from eqtlnet.stats.null_beta import NullBeta, beta_sufficient_statistics
from eqtlnet.workflow.scanning.groups import PreparedGroup
from eqtlnet.workflow.scanning.replaced_counts import with_counts

# Both were chosen by judgement, not tuned. More tests make the Beta fit steadier, and take longer.
_NULL_TESTS_PER_GENE = 100
_MIN_NULL_TESTS = 100

# The sufficient statistics of the Beta fits are held in arrays (2, genes, 3). The first axis is for
# the two kinds of test below, and the last is that of `beta_sufficient_statistics`.
_SINGLE_STATE = 0
_JOINT = 1


def calibrate_airqtl(
    group: PreparedGroup, model: StateModel, candidates: CandidateVariants, folder: Path
) -> QuadraticMethod:
    """Return airqtl's method with calibrated p-values. Simulated reads may spill to ``folder``."""
    if not group.study.filter_rules.has_counts:
        raise InputError(
            "--method airqtl simulates reads for its calibration, so it needs raw counts"
        )
    rng = np.random.default_rng(group.job.settings.seed)
    with group.job.scratch(group.job.memory.cells, folder) as scratch:
        null_tiles = _simulate_null_counts(group, model, candidates, rng)
        null_group = with_counts(group, null_tiles, scratch, keep_depth=False)
        sums = _test_null_group(null_group, candidates)
        n_joint_tests = sums[_JOINT, :, 0].sum()
        if n_joint_tests < _MIN_NULL_TESTS:
            raise InputError("--method airqtl has too few genes and variants for its calibration")
        null_zeros = _zero_fractions(null_group, model)
        real_zeros = _zero_fractions(group, model)
    state_null = NullBeta.fit(null_zeros, sums[_SINGLE_STATE], real_zeros)
    joint_null = NullBeta.fit(null_zeros, sums[_JOINT], real_zeros)
    return QuadraticMethod(model, (state_null, joint_null))


def _test_null_group(null_group: PreparedGroup, candidates: CandidateVariants) -> Floats:
    """Test the simulated genes, and return the sufficient statistics of their raw p-values."""
    method = QuadraticMethod(build_state_model(null_group, "airqtl"))
    measured_genes = null_group.measured_genes
    test_block = partial(_test_null_block, method, candidates, measured_genes)
    sums = np.zeros((2, len(measured_genes), 3))
    outcomes = method.model.blocks.stream("calibrating", test_block, null_group.genes_to_fit)
    for columns, block_sums in outcomes:
        sums[:, columns] = block_sums
    return sums


def _test_null_block(
    method: QuadraticMethod,
    candidates: CandidateVariants,
    measured_genes: Indices,
    block: GeneBlock,
) -> tuple[Indices, Floats]:
    """Return a block's columns of the cells' matrix, and its genes' sufficient statistics."""
    sums = np.zeros((2, len(block.genes), 3))
    gene_status = np.full(len(block.genes), "ok", object)
    for block_indices, tester in method.testers(block, gene_status):
        for tester_index, block_index in enumerate(block_indices):
            gene = measured_genes[block.genes[block_index]]
            variants = candidates.sample(gene, _NULL_TESTS_PER_GENE)
            for chunk in candidates.testable_chunks(variants, record_statuses=False):
                tests = tester.test(tester_index, chunk.dosages, chunk.af)
                is_ok = tests.status == PAIR_STATUSES.index("ok")
                state_log_p = tests.states["log_pvalue"][:, is_ok]
                joint_log_p = tests.joint["log_pvalue"][is_ok]
                sums[_SINGLE_STATE, block_index] += beta_sufficient_statistics(state_log_p)
                sums[_JOINT, block_index] += beta_sufficient_statistics(joint_log_p)
    return block.genes, sums


def _simulate_null_counts(
    group: PreparedGroup, model: StateModel, candidates: CandidateVariants, rng: np.random.Generator
) -> Iterator[ExpressionTile]:
    """Yield new reads for the real cells, with cis-eQTLs that do not depend on any state."""
    cells = group.cells
    recipe = AirqtlRecipe(is_null=True)
    states = group.design.matrix[:, model.states]
    template = CohortTemplate.measure(cells.matrix, cells.donor, states, group.job.workers)
    all_genes = np.arange(len(group.measured_genes))
    all_cells = np.arange(len(cells.donor))
    sample = TemplateSample(all_genes, all_cells, cells.donor)

    def draw_eqtls() -> Iterator[tuple[int, GeneEqtls, Floats]]:
        """Yield each gene's column, its eQTLs, and their centred dosages."""
        for column in group.genes_to_fit:
            cis_variants = candidates.cis(group.measured_genes[column])
            causal_variants = cis_variants[recipe.choose_variants(cis_variants, rng)]
            chunks = list(candidates.testable_chunks(causal_variants, record_statuses=False))
            if chunks:
                dosages = np.concatenate([chunk.dosages for chunk in chunks])
                effects, interactions = recipe.draw_effects(template, column, dosages, rng)
                yield column, GeneEqtls(causal_variants, effects, interactions), dosages

    read_model = draw_read_model(template, sample, draw_eqtls(), recipe=recipe, rng=rng)
    first_cell = 0
    for counts in read_model.counts():
        n_cells = counts.shape[0]
        yield tile_from_counts(counts, first_cell + np.arange(n_cells))
        first_cell += n_cells


def _zero_fractions(group: PreparedGroup, model: StateModel) -> Floats:
    """Return each gene's fraction of cells with no read, in the stratum where that is lowest.

    This is the feature of a gene on which airqtl lets the null distribution depend. The strata are
    the combinations of the binary states, so continuous states leave a single one.
    """
    states = group.design.matrix[:, model.states]
    is_binary = ((states == 0) | (states == 1)).all(axis=0)
    bit_patterns = states[:, is_binary] @ 2 ** np.arange(is_binary.sum())
    _, stratum = np.unique(bit_patterns, return_inverse=True)
    n_detecting = count_detections(
        group.cells.matrix, stratum.astype(np.int32), stratum.max() + 1, group.job.workers
    )
    detection_rates = n_detecting / np.bincount(stratum)[:, None]
    return 1 - detection_rates.max(axis=0)
