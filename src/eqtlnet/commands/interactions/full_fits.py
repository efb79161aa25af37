"""Runs the method "nathan" on a block of genes: a full fit of the mixed model for each pair."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import (
    Floats,
    Indices,
    chunk_slices,
    concatenate_rows,
    indices_by_label,
    take_rows,
)
from eqtlnet.commands.interactions.block_outcomes import BlockOutcome, LeadEstimates
from eqtlnet.commands.interactions.block_tests import BlockTests
from eqtlnet.execute.files import atomic_write
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.interaction.likelihood_ratio import FullFits, fit_pairs
from eqtlnet.results.pair_writer import PairWriter
from eqtlnet.results.tables import Tables
from eqtlnet.scan.interactions.nathan import TermUnits, pair_tests, wald_tests
from eqtlnet.scan.interactions.rows import InteractionTotals, interaction_rows
from eqtlnet.scan.interactions.score_tests import InteractionTester
from eqtlnet.stats.tail import chi2_log_pvalues


@dataclass(frozen=True)
class _Pairs:
    """Pairs of a gene and a variant that has passed the filters."""

    block_indices: Indices  # (pairs,): the genes' indices in their block
    variants: Indices  # (pairs,)
    dosages: Floats  # (pairs, donors), centred
    af: Floats  # (pairs,): the frequency of alt


class BlockFullFits(BlockTests):
    """Fits each listed pair, or else each gene with its lead for the main effect.

    Besides its part of ``interactions``, a block writes every term of every fit to ``fits``.
    """

    def _test(self, block: GeneBlock, outcome: BlockOutcome, writer: PairWriter) -> None:
        """Fit the block's pairs, as many at a time as a block has genes."""
        pairs = self._pairs_to_fit(block, outcome)
        if pairs is None:
            return
        model = self.method.model
        all_covariates = range(1, model.design.matrix.shape[1])
        units = TermUnits(
            model.column_units(all_covariates), model.states, model.offset_coefficients
        )
        term_tables = []
        for part in chunk_slices(len(pairs.variants), model.blocks.genes_per_block):
            chunk = take_rows(pairs, part)
            fits = units.convert(self._fit(block, chunk))
            for rows in indices_by_label(chunk.block_indices).values():
                self._add_gene(take_rows(fits, rows), take_rows(chunk, rows), outcome, writer)
            genes = outcome.genes[chunk.block_indices]
            term_tables.append(self._term_table(fits, genes, chunk.variants))
        path = self.files.path(Tables.fits, self.files.name(outcome.genes))
        with atomic_write(path) as draft:
            pq.write_table(pa.concat_tables(term_tables), draft)

    def _pairs_to_fit(self, block: GeneBlock, outcome: BlockOutcome) -> _Pairs | None:
        """Return the block's pairs that pass the filters, gene by gene, or None if none does."""
        if self.candidates.are_listed:
            variants_by_gene = [self.candidates.for_gene(gene) for gene in outcome.genes]
        else:
            variants_by_gene = self._main_effect_leads(block, outcome)
        chunks = [
            _Pairs(np.full(len(variants), block_index), variants, dosages, af)
            for block_index, gene_variants in enumerate(variants_by_gene)
            for variants, dosages, af in self.candidates.testable_chunks(gene_variants)
        ]
        return concatenate_rows(chunks) if chunks else None

    def _main_effect_leads(self, block: GeneBlock, outcome: BlockOutcome) -> list[Indices]:
        """Return, for each gene of the block, an array of its one lead, or an empty array."""
        leads = [np.empty(0, int) for _ in outcome.genes]
        for block_indices, tester in self.method.testers(block, outcome.status):
            for tester_index, block_index in enumerate(block_indices):
                totals = self._scan_main_effects(tester, tester_index, outcome.genes[block_index])
                if totals.n_variants:
                    leads[block_index] = np.array([totals.lead], int)
        return leads

    def _scan_main_effects(
        self, tester: InteractionTester, tester_index: int, gene: int
    ) -> InteractionTotals:
        """Score-test a gene's cis variants, and return totals whose lead is for the main effect."""
        candidates = self.candidates
        totals = InteractionTotals(lead_column="log_main_pvalue")
        for variants, dosages, af in candidates.testable_chunks(candidates.cis(gene)):
            tests = tester.test(tester_index, dosages, af)
            totals.add(tests, variants, candidates.tss_offsets(gene, variants))
        return totals

    def _fit(self, block: GeneBlock, pairs: _Pairs) -> FullFits:
        """Fit the pairs' full models, with dosages from 0 to 2 and standardised covariates."""
        allele_counts = pairs.dosages + 2 * pairs.af[:, None]
        return fit_pairs(
            block.take(pairs.block_indices),
            allele_counts,
            self.method.model.states,
            all_tests=self.settings.all_tests,
        )

    def _add_gene(
        self, fits: FullFits, pairs: _Pairs, outcome: BlockOutcome, writer: PairWriter
    ) -> None:
        """Write the rows of some pairs of a single gene, and add them to that gene's outcome."""
        block_index = pairs.block_indices[0]
        gene = outcome.genes[block_index]
        gene_outcome = outcome.gene_outcomes[block_index]
        variants = pairs.variants
        tests = pair_tests(fits)
        gene_outcome.totals.add(tests, variants, self.candidates.tss_offsets(gene, variants))
        writer.add(self.files.group_name, interaction_rows(tests, gene, variants, pairs.af))

        n_states = len(self.method.model.states)
        genotype_terms = slice(-1 - n_states, None)  # the main effect and the interactions
        for lead_index in np.flatnonzero(variants == gene_outcome.totals.lead):
            gene_outcome.lead = LeadEstimates(
                pairs.af[lead_index],
                fits.effects[lead_index, genotype_terms],
                fits.covariance[lead_index, genotype_terms, genotype_terms],
            )

    def _term_table(self, fits: FullFits, genes: Indices, variants: Indices) -> "pa.Table":
        """Return the rows of ``fits``: one for each term of each pair's model."""
        model = self.method.model
        labels = self.files.labels
        interaction_terms = [f"genotype:{state}" for state in model.state_names]
        terms = ["intercept", *model.design.names, "genotype", *interaction_terms]
        pair_of_row = np.arange(len(genes)).repeat(len(terms))
        distinct_variants, variant_of_pair = np.unique(variants, return_inverse=True)
        variant_ids = labels.variants(distinct_variants)["variant_id"]
        wald = wald_tests(fits)
        columns: dict[str, Any] = {
            "group": np.full(len(pair_of_row), self.files.group_name, object),
            "gene_id": labels.gene_ids.take(genes[pair_of_row]),
            "variant_id": variant_ids.take(variant_of_pair[pair_of_row]),
            "status": fits.status[pair_of_row].astype(object),
            "term": terms * len(genes),
            "beta": wald["beta"].ravel(),
            "se": wald["se"].ravel(),
            "stat": wald["stat"].ravel(),
            "pvalue": np.exp(wald["log_pvalue"].ravel()),
            "lrt_pvalue": _term_lrt_pvalues(fits, len(model.states)),
            "donor_variance": fits.variances[pair_of_row, 0],
            "batch_variance": fits.variances[pair_of_row, 1],
            "dispersion": fits.dispersion[pair_of_row],
        }
        return pa.table(columns, Tables.fits.schema())


def _term_lrt_pvalues(fits: FullFits, n_states: int) -> Floats:
    """Return each term's likelihood-ratio p-value, pair by pair. Only interactions have one."""
    statistics = np.full(fits.effects.shape, np.nan)
    if n_states > 1:
        statistics[:, -n_states:] = fits.conditional_lrt
    else:
        statistics[:, -1] = fits.joint_lrt
    return np.exp(chi2_log_pvalues(statistics.ravel(), 1))
