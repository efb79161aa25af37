"""One pass over the genes that cohorts share, which both compares the cohorts and pools them."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from eqtlnet.commands.compare.agreement import CohortAgreement, SignComparison, compare_lead_signs
from eqtlnet.commands.compare.catalogue import VariantCatalogue
from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.commands.compare.pooling import POOLED_GROUP, PooledGene, pool_gene, pooled_prior
from eqtlnet.commands.finemapping.selection import VariantSelector
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.results.pair_writer import single_file_writer
from eqtlnet.results.step_records import SelectionCounts
from eqtlnet.results.tables import Tables
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.stored_study import StoredGene


@dataclass
class ComparisonRows:
    """What the pass collects over all genes. Genes and credible sets are the pooled ones."""

    signs: list[SignComparison] = field(default_factory=list)
    anovas: list[dict[str, Any]] = field(default_factory=list)
    genes: list[dict[str, Any]] = field(default_factory=list)
    credible_sets: list[dict[str, Any]] = field(default_factory=list)


class _GeneOutcome(NamedTuple):
    """The comparison of one gene between cohorts."""

    signs: list[SignComparison]
    anovas: list[dict[str, Any]]
    pooled: PooledGene | None


class GeneComparison:
    """Compares the genes that have cis variants in at least two cohorts."""

    def __init__(self, cohorts: list[Cohort], catalogue: VariantCatalogue) -> None:
        self._cohorts = cohorts
        self.agreement = CohortAgreement(cohorts)
        n_cohorts_by_gene = Counter(gene for cohort in cohorts for gene in cohort.cis_genes)
        self._unversioned_ids = [gene for gene, count in n_cohorts_by_gene.items() if count > 1]
        if not self._unversioned_ids:
            raise InputError("the cohorts share no gene that has cis variants")
        self._gene_ids = [self._reported_id(gene) for gene in self._unversioned_ids]
        self._labels = catalogue.labels(self._gene_ids)
        self._prior = pooled_prior(cohorts)

    def run(self, out: Path, job: Job, *, can_pool: bool) -> tuple[ComparisonRows, SelectionCounts]:
        """Write ``pooled.parquet``, and return the other tables' rows and the counts of selection.

        Without ``can_pool`` the cohorts are only compared, and that file has no rows.
        """
        n_genes = len(self._gene_ids)
        rows = ComparisonRows()
        path = out / Tables.pooled.file
        with (
            Scratch(job.memory.trans_rows, out) as scratch,
            job.progress.step("Comparing genes", n_genes) as advance,
            single_file_writer(path, Tables.pooled.schema(), self._labels) as writer,
        ):
            selector = VariantSelector(scratch, by_probability=True)
            outcomes = job.workers.stream(
                lambda index: self._compare_gene(index, can_pool, job.settings.seed), range(n_genes)
            )
            for gene_id, outcome in zip(self._gene_ids, outcomes, strict=True):
                rows.signs += outcome.signs
                rows.anovas += outcome.anovas
                if outcome.pooled is not None:
                    selector.add(outcome.pooled.pairs, outcome.pooled.has_evidence)
                    rows.genes.append(outcome.pooled.gene_row(gene_id))
                    rows.credible_sets += outcome.pooled.set_rows(gene_id, self._labels)
                advance(1)
            n_causal = self._prior.mean_size * len(rows.genes)
            counts = selector.write(writer, POOLED_GROUP, n_causal)
        return rows, counts

    def _compare_gene(self, gene_index: int, can_pool: bool, seed: int) -> _GeneOutcome:
        """Compare one gene between its cohorts and, if their scales allow, pool it."""
        unversioned_id = self._unversioned_ids[gene_index]
        gene_by_cohort = self._open_gene(unversioned_id)
        pooled = pool_gene(gene_by_cohort, gene_index, self._prior, seed) if can_pool else None
        signs = compare_lead_signs(gene_by_cohort)
        anovas = self.agreement.anova_rows(unversioned_id, gene_by_cohort)
        return _GeneOutcome(signs, anovas, pooled)

    def _open_gene(self, unversioned_id: str) -> dict[Cohort, StoredGene]:
        """Open a gene in each cohort in which it has a variant that passes the filters."""
        gene_by_cohort = {}
        for cohort in self._cohorts:
            if unversioned_id in cohort.cis_genes:
                gene = cohort.open_gene(unversioned_id)
                if len(gene.locus.variants):
                    gene_by_cohort[cohort] = gene
        return gene_by_cohort

    def _reported_id(self, unversioned_id: str) -> str:
        """Return a gene's id as the first cohort that has the gene writes it."""
        cohort = next(cohort for cohort in self._cohorts if unversioned_id in cohort.cis_genes)
        return str(cohort.cis_genes[unversioned_id].gene_id)
