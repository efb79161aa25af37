"""Tests a block of genes: the steps that all methods share, and the score tests."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Indices, indices_by_label
from eqtlnet.commands.interactions.block_outcomes import (
    BlockOutcome,
    GeneOutcome,
    LeadEstimates,
    PartFiles,
)
from eqtlnet.commands.interactions.candidates import CandidateVariants
from eqtlnet.commands.interactions.methods import ScoreTestMethod
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.results.pair_writer import PairWriter
from eqtlnet.results.tables import Tables
from eqtlnet.scan.interactions.rows import interaction_rows
from eqtlnet.scan.interactions.score_tests import InteractionTester, RandomSlopeTester
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR, InteractionSettings

_VARIANTS_PER_SCREEN = 512  # bounds the size of the trans screen's matrix products


@dataclass(frozen=True)
class BlockTests(ABC):
    """What any block of a group's genes needs to be tested. It is pickled for a cluster."""

    method: ScoreTestMethod
    candidates: CandidateVariants
    measured_genes: Indices  # the input gene of each column of the cells' matrix
    settings: InteractionSettings
    files: PartFiles

    def run(self, block: GeneBlock) -> BlockOutcome:
        """Test a block's genes, write its part of ``interactions``, and return its outcome."""
        # Blocks run side by side, so each records the variants' filter statuses in its own copy.
        block_tests = replace(self, candidates=self.candidates.fresh_copy())
        outcome = BlockOutcome.before_tests(self.measured_genes[block.genes])
        writer = self.files.open_writer(Tables.interactions, self.files.name(outcome.genes))
        block_tests._test(block, outcome, writer)
        writer.close()
        outcome.variant_status_runs = block_tests.candidates.status_runs()
        return outcome

    @abstractmethod
    def _test(self, block: GeneBlock, outcome: BlockOutcome, writer: PairWriter) -> None:
        """Fill in ``outcome``, and give the rows of the cis or listed pairs to ``writer``."""


class BlockScoreTests(BlockTests):
    """Fits each gene once, with no variant, and then tests all its variants by their scores.

    A tester covers a few of the block's genes, which it numbers from 0. That number is called
    ``tester_index`` here, and ``gene`` is an index among the input genes.
    """

    def _test(self, block: GeneBlock, outcome: BlockOutcome, writer: PairWriter) -> None:
        """Test each gene's cis or listed pairs and, with ``--trans``, its distant variants."""
        for block_indices, tester in self.method.testers(block, outcome.status):
            for tester_index, block_index in enumerate(block_indices):
                gene = outcome.genes[block_index]
                gene_outcome = self._test_gene(tester, tester_index, gene, writer)
                outcome.gene_outcomes[block_index] = gene_outcome
            if self.settings.trans:
                self._test_trans(tester, outcome.genes[block_indices], outcome)

    def _test_gene(
        self, tester: InteractionTester, tester_index: int, gene: int, writer: PairWriter
    ) -> GeneOutcome:
        """Test one gene's cis or listed pairs, and estimate the effects of its lead."""
        candidates = self.candidates
        outcome = GeneOutcome()
        lead_dosage = None
        lead_af = np.nan
        for variants, dosages, af in candidates.testable_chunks(candidates.for_gene(gene)):
            tests = tester.test(tester_index, dosages, af)
            outcome.totals.add(tests, variants, candidates.tss_offsets(gene, variants))
            for lead_index in np.flatnonzero(variants == outcome.totals.lead):
                lead_dosage = dosages[lead_index]
                lead_af = af[lead_index]
            writer.add(self.files.group_name, interaction_rows(tests, gene, variants, af))
        if lead_dosage is None:
            return outcome

        effects, covariance = tester.estimates(tester_index, lead_dosage)
        outcome.lead = LeadEstimates(lead_af, effects, covariance)
        gene_log_p, _, lead_log_p = outcome.totals.log_pvalues
        # Scores are large, so they are kept only if the gene could pass the FDR: q is at least p.
        if isinstance(tester, RandomSlopeTester) and gene_log_p <= np.log(REPORTED_FDR):
            outcome.scores = tester.reduce_gene(tester_index, lead_dosage, lead_log_p)
        return outcome

    def _test_trans(self, tester: InteractionTester, genes: Indices, outcome: BlockOutcome) -> None:
        """Screen all variants in a tester's genes, and test the distant hits exactly."""
        candidates = self.candidates
        hit_genes, hit_variants = self._screen(tester)
        # The screen has filtered every variant, so these counts are complete.
        n_cis_tests = sum(candidates.n_tested(candidates.for_gene(gene)) for gene in genes)
        outcome.n_trans_tests += len(genes) * candidates.n_tested() - n_cis_tests

        passing_rows = []
        for tester_index, hit_indices in indices_by_label(hit_genes).items():
            gene = genes[tester_index]
            distant_hits = candidates.without_cis(gene, np.sort(hit_variants[hit_indices]))
            for variants, dosages, af in candidates.testable_chunks(distant_hits):
                rows = interaction_rows(tester.test(tester_index, dosages, af), gene, variants, af)
                passing_rows.append(self._passing_trans_rows(rows, n_pairs=len(variants)))
        if passing_rows:
            outcome.trans_rows.append(Associations.concatenate(passing_rows))

    def _screen(self, tester: InteractionTester) -> tuple[Indices, Indices]:
        """Return the tester's genes, and the variants, of the pairs that may pass ``--trans-p``."""
        all_variants = np.arange(self.candidates.n_variants)
        hit_genes = [np.empty(0, int)]
        hit_variants = [np.empty(0, int)]
        for chunk in self.candidates.testable_chunks(all_variants, _VARIANTS_PER_SCREEN):
            genes, chunk_indices = tester.hits(chunk.dosages, chunk.af, self.settings.trans_p)
            hit_genes.append(genes)
            hit_variants.append(chunk.variants[chunk_indices])
        return np.concatenate(hit_genes), np.concatenate(hit_variants)

    def _passing_trans_rows(self, rows: Associations, n_pairs: int) -> Associations:
        """Keep the rows of the pairs whose joint test is under ``--trans-p``, or all if it is 1."""
        threshold = self.settings.trans_p
        joint_pvalues = rows.columns["pvalue"][-n_pairs:]
        is_passing = (joint_pvalues < threshold) | (threshold >= 1)
        # The pairs repeat in the same order for each state, and last for the joint test.
        return rows.take(np.resize(is_passing, len(rows)))
