"""One group's tests, a block of genes at a time. Each block writes its own files."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, indices_by_label, take_rows
from eqtlnet.commands.interactions.candidates import Candidates
from eqtlnet.commands.interactions.methods import Method
from eqtlnet.execute.files import atomic_write
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.interaction.likelihood_ratio import FullFits, fit_pairs
from eqtlnet.models.interaction.reduced import GeneInteractionScores
from eqtlnet.results.fit_table import fit_table
from eqtlnet.results.pair_writer import PairLabels, PairWriter
from eqtlnet.results.tables import (
    Tables,
    conditions_of,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.scan.interactions.nathan import TermUnits, pair_tests
from eqtlnet.scan.interactions.rows import InteractionTotals, interaction_rows
from eqtlnet.scan.interactions.score_tests import InteractionTester, RandomSlopeTester
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR, InteractionSettings

_SCREENED_AT_ONCE = 512


@dataclass
class GeneOutcome:
    """``estimates`` are the lead's main effect and interactions, and their covariance."""

    tally: InteractionTotals = field(default_factory=InteractionTotals)
    af: float = np.nan
    estimates: tuple[Floats, Floats] | None = None
    reduced: GeneInteractionScores | None = None


@dataclass
class BlockOutcome:
    """``genes`` are places among the input genes, and ``verdicts`` are from `Candidates.seen`."""

    genes: Indices
    status: Array
    outcomes: list[GeneOutcome]
    verdicts: Indices
    trans: list[Associations] = field(default_factory=list)
    n_trans_tests: int = 0


@dataclass(frozen=True)
class GroupTests:
    """``measured`` gives the input gene of each column of the cells' matrix."""

    method: Method
    candidates: Candidates
    measured: Indices
    settings: InteractionSettings
    group: tuple[int, str]
    labels: PairLabels
    out: Path

    def file(self, genes: Indices) -> str:
        return f"part-{self.group[0]:03}-{genes[0]:07}-{genes[-1]}.parquet"

    def writer(self, table: Table, file: str) -> PairWriter:
        schema = table.schema(*conditions_of(self.settings))
        return PairWriter(self.out / table.file / file, schema, self.labels)

    def run(self, block: GeneBlock) -> BlockOutcome:
        return replace(self, candidates=self.candidates.afresh())._run(block)

    def _run(self, block: GeneBlock) -> BlockOutcome:
        genes = self.measured[block.genes]
        found = BlockOutcome(
            genes, np.full(len(genes), "ok", object), [GeneOutcome() for _ in genes], genes[:0]
        )
        writer = self.writer(Tables.interactions, self.file(genes))
        if self.settings.method == "nathan":
            self._fit_fully(block, found, writer)
        else:
            for places, tester in self.method.testers(block, found.status):
                for own, place in enumerate(places):
                    self._test_gene(tester, own, genes[place], found.outcomes[place], writer)
                if self.settings.trans:
                    self._test_trans(tester, genes[places], found)
        writer.close()
        return replace(found, verdicts=self.candidates.seen())

    def _test_gene(
        self,
        tester: InteractionTester,
        own: int,
        gene: int,
        outcome: GeneOutcome,
        writer: PairWriter | None,
    ) -> None:
        candidates, lead = self.candidates, None
        for variants, x, af in candidates.testable(candidates.of(gene)):
            tests = tester.test(own, x, af)
            outcome.tally.add(tests, variants, candidates.offsets(gene, variants))
            for place in np.flatnonzero(variants == outcome.tally.lead):
                lead, outcome.af = x[place], af[place]
            if writer is not None:
                writer.add(self.group[1], interaction_rows(tests, gene, variants, af))
        if lead is None:
            return
        outcome.estimates = tester.estimates(own, lead)
        of_gene, _, of_lead = outcome.tally.log_pvalues
        # Scores take much room, so only those of genes worth fine-mapping are kept.
        if writer and isinstance(tester, RandomSlopeTester) and of_gene <= np.log(REPORTED_FDR):
            outcome.reduced = tester.reduce_gene(own, lead, of_lead)

    def _test_trans(self, tester: InteractionTester, genes: Indices, found: BlockOutcome) -> None:
        candidates, limit = self.candidates, self.settings.trans_p
        everything, hits = np.arange(candidates.genome.genotypes.n_variants), []
        for variants, x, af in candidates.testable(everything, _SCREENED_AT_ONCE):
            owners, places = tester.hits(x, af, limit)
            hits.append(np.array([owners, variants[places]]))
        found.n_trans_tests += len(genes) * candidates.n_tested()
        found.n_trans_tests -= sum(candidates.n_tested(candidates.of(gene)) for gene in genes)
        owners, numbers = np.hstack([np.empty((2, 0), int), *hits])
        kept = []
        for own, places in indices_by_label(owners).items():
            for variants, x, af in candidates.testable(
                candidates.far_from(genes[own], np.sort(numbers[places]))
            ):
                rows = interaction_rows(tester.test(own, x, af), genes[own], variants, af)
                passes = (rows.columns["pvalue"][-len(x) :] < limit) | (limit >= 1)
                kept.append(rows.take(np.resize(passes, len(rows))))
        if kept:
            found.trans.append(Associations.concatenate(kept))

    def _fit_fully(self, block: GeneBlock, found: BlockOutcome, writer: PairWriter) -> None:
        candidates, model, runs = self.candidates, self.method.model, []
        for place, listed in enumerate(self._to_fit(block, found)):
            runs += [(np.full(len(x), place), v, x, af) for v, x, af in candidates.testable(listed)]
        if not runs:
            return
        places, variants, x, af = map(np.concatenate, zip(*runs, strict=True))
        tables, units = [], self._term_units()
        for part in chunk_slices(len(places), model.blocks.genes_per_block):
            dosages, all_tests = x[part] + 2 * af[part, None], self.settings.all_tests
            fits = units.convert(
                fit_pairs(block.take(places[part]), dosages, model.states, all_tests=all_tests)
            )
            for place, rows in indices_by_label(places[part]).items():
                gene, own = found.genes[place], (variants[part][rows], af[part][rows])
                self._add_fits(take_rows(fits, rows), gene, own, found.outcomes[place], writer)
            pairs = self.group[1], found.genes[places[part]], variants[part]
            tables.append(fit_table(fits, pairs, (model.design.names, model.names), self.labels))
        with atomic_write(self.out / Tables.fits.file / self.file(found.genes)) as draft:
            pq.write_table(pa.concat_tables(tables), draft)

    def _to_fit(self, block: GeneBlock, found: BlockOutcome) -> list[Indices]:
        """Return each gene's listed variants, or else the one with the strongest main effect."""
        if self.candidates.listed is not None:
            return [self.candidates.of(gene) for gene in found.genes]
        leads = [GeneOutcome(InteractionTotals("log_main_pvalue")) for _ in found.genes]
        for places, tester in self.method.testers(block, found.status):
            for own, place in enumerate(places):
                self._test_gene(tester, own, found.genes[place], leads[place], None)
        return [np.array([each.tally.lead] if each.tally.n_variants else [], int) for each in leads]

    def _add_fits(
        self,
        fits: FullFits,
        gene: int,
        pairs: tuple[Indices, Floats],
        outcome: GeneOutcome,
        writer: PairWriter,
    ) -> None:
        (variants, af), tests = pairs, pair_tests(fits)
        outcome.tally.add(tests, variants, self.candidates.offsets(gene, variants))
        writer.add(self.group[1], interaction_rows(tests, gene, variants, af))
        own = slice(-1 - len(self.method.model.states), None)
        for lead in np.flatnonzero(variants == outcome.tally.lead):
            outcome.af = af[lead]
            outcome.estimates = fits.effects[lead, own], fits.covariance[lead, own, own]

    def _term_units(self) -> TermUnits:
        model = self.method.model
        return TermUnits(
            model.units(range(1, len(model.design.matrix.T))), model.states, model.offset
        )
