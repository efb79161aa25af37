"""A finished scan opened again: its donor scores, beside the genotypes that it was made from.

Later steps go down three levels: a `StoredStudy` yields each `StoredGroup`, which opens each
`StoredGene`. A variant's number is its row of the genotypes. A gene's or a variant's locus is its
chromosome and position as one integer, from `encode_loci`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.finemapping.locus import Locus
from eqtlnet.finemapping.stepwise import Signal, independent_signals, lead_row
from eqtlnet.input_types import GenotypesLike
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.models.scores.donor_scores import GeneScores
from eqtlnet.networks.genes import centre_dosages, unit_rows
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables
from eqtlnet.scan.variants import PERMISSIVE_FILTER, VariantFilter
from eqtlnet.scan.windows import CisWindows, VariantIndex, encode_loci
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.fdr import bh_threshold
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.study.matching.genes import number_chromosomes, tss_loci
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.recorded_inputs import reopen_genotypes

Outcome = TypeVar("Outcome")
# A row of `StoredStudy.genes`, as the named tuple that ``itertuples`` yields.
GeneRow: TypeAlias = Any

# How genes are cut into parts. More parts spread better over threads, but each is a checkpoint.
_MIN_GENES_PER_PART = 8
_TARGET_N_PARTS = 256


@dataclass(frozen=True)
class Region:
    """Which variants count as a gene's."""

    window: int  # the greatest distance from the gene, in bases
    is_gene_body: bool = False  # whether that is measured from the whole gene, and not from its TSS


class StoredStudy:
    """A scan's results together with its genotypes.

    Attributes
    ----------
    sample_ids
        The donor id of each column of the genotypes.
    variant_filter, cis_region
        Which variants the scan tested, and which of them were in cis.
    chromosome_numbers
        The number of each of the genotypes' chromosomes, as used in loci.
    variant_index
        Finds variants by locus.
    genes
        The table ``genes`` of all groups, with the added columns ``tss_locus``,
        ``last_tss_locus``, ``start_locus`` and ``end_locus``.
    """

    def __init__(self, results: Results, genotypes: Genotypes, samples: pd.Index, job: Job) -> None:
        self.results = results
        self.genotypes = genotypes
        self.sample_ids = samples
        self.job = job
        settings = results.settings
        self.variant_filter = VariantFilter(settings.maf, settings.max_missing)
        self.cis_region = Region(settings.window)
        genes = results.genes
        self.chromosome_numbers, gene_chromosomes = number_chromosomes(
            genotypes.chromosomes, genes["chrom"], source=genotypes.source, needs_cis=False
        )
        self.variant_index = VariantIndex(genotypes.position_chunks(), self.chromosome_numbers)
        self.genes = _with_loci(genes, gene_chromosomes)

    def groups(self, names: list[str] | None = None) -> Iterator["StoredGroup"]:
        """Open the analysed groups one at a time: all of them, or those with these names."""
        for number, name in self.results.analysed_groups.items():
            if names is None or name in names:
                yield StoredGroup(self, number)

    @cached_property
    def labels(self) -> PairLabels:
        """What names the pairs in a table. A gene's number is its row of ``genes``."""
        gene_ids = pa.array(self.genes["gene_id"].tolist(), pa.string())
        return PairLabels(gene_ids, pa.array(self.genotypes.chromosomes), self.genotypes.labels)

    def with_variant_labels(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Add to each row the id, position and alleles of the variant numbered ``variant``."""
        variants = np.array([row["variant"] for row in rows], int)
        distinct_variants, label_rows = np.unique(variants, return_inverse=True)
        labels = self.genotypes.labels(distinct_variants).take(label_rows).to_pylist()
        chromosome_names = self.genotypes.chromosomes
        return [
            {**row, **label, "chrom": chromosome_names[label["chrom"]]}
            for row, label in zip(rows, labels, strict=True)
        ]

    def find_variants(self, ids: str | list[str] | None) -> Indices:
        """Return the numbers of the variants that ``--given`` names, and refuse an unknown id."""
        requested_ids = parse_names(ids, pd.Index([]))
        if not requested_ids:
            return np.empty(0, int)
        variants, matched_ids = self.genotypes.find_by_id(np.array(requested_ids, object))
        unknown_ids = [name for name in requested_ids if name not in matched_ids]
        if unknown_ids:
            raise InputError(
                f"{self.genotypes.source}: has no variant {quote_examples(unknown_ids)} for --given"
            )
        return variants


def _with_loci(genes: pd.DataFrame, chromosome_numbers: Indices) -> pd.DataFrame:
    """Return a copy of the genes table with each gene's loci, given its chromosome's number."""
    tss, last_tss = tss_loci(genes, chromosome_numbers)
    starts = genes["start"].fillna(0).to_numpy(np.int64)
    ends = genes["end"].fillna(0).to_numpy(np.int64)
    return genes.assign(
        tss_locus=tss,
        last_tss_locus=last_tss,
        start_locus=encode_loci(chromosome_numbers, starts),
        end_locus=encode_loci(chromosome_numbers, ends),
    )


class StoredGroup:
    """One analysed group of a scan, with its donor scores in memory.

    The three tables of genes are rows of `StoredStudy.genes`, and keep its index.

    Attributes
    ----------
    number
        The group's index among the groups of ``run.json``.
    fit
        Its null model.
    fitted_genes
        The genes that have scores.
    cis_genes
        The fitted genes that have cis variants.
    egenes
        The cis genes that are significant at the reported FDR.
    pvalues
        The gene-level p-values of all genes that have one.
    egene_threshold
        The gene-level p-value that made an eGene, which further signals must reach too.
    score_sets
        The donor scores. A set's genes are positions in ``fitted_genes``.
    donor_columns
        (donors,): each donor's column of the genotypes.
    """

    def __init__(self, study: StoredStudy, number: int) -> None:
        self.study = study
        self.number = number
        self.name = study.results.analysed_groups[number]
        self.fit = IndividualData(study.results.path).fit(number)

        genes = study.genes[study.genes["group"] == self.name]
        self.fitted_genes = genes.iloc[self.fit.genes]
        self.cis_genes = self.fitted_genes[self.fitted_genes["n_variants"] > 0]
        self.egenes = self.cis_genes[self.cis_genes["qvalue"] <= REPORTED_FDR]
        self.pvalues = genes["pvalue"].dropna().to_numpy()
        self.egene_threshold = bh_threshold(REPORTED_FDR, len(self.egenes), len(self.pvalues))

        study.job.memory.require(2 * self.fit.model.scores_nbytes, "one group's donor scores")
        self.score_sets = self.fit.model.score_sets(study.job.workers)
        self.donor_columns = study.sample_ids.get_indexer(self.fit.donor_ids)
        # For each fitted gene's row of the table: its score set, and its index in that set.
        self._score_locations = {
            table_row: (score_set, index_in_set)
            for score_set in self.score_sets
            for index_in_set, table_row in enumerate(self.fitted_genes.index[score_set.genes])
        }

    @cached_property
    def windows(self) -> CisWindows:
        """The cis windows of the fitted genes."""
        tss = self.fitted_genes["tss_locus"].to_numpy()
        last_tss = self.fitted_genes["last_tss_locus"].to_numpy()
        return CisWindows(tss, last_tss, self.study.cis_region.window)

    @cached_property
    def credible_set_members(self) -> pd.DataFrame:
        """The variants of the group's credible sets; no rows if `finemap` has not run."""
        results = self.study.results
        columns = ["gene_id", "variant_id", "pos", "credible_set"]
        if "finemap" not in results.record:
            return Tables.finemap.schema().empty_table().select(columns).to_pandas()
        filters = [("group", "=", self.name), ("credible_set", ">", 0)]
        return results.read(Tables.finemap, columns=columns, filters=filters)

    def open_gene(self, gene: GeneRow, region: Region | None = None) -> "StoredGene":
        """Read a fitted gene's variants in the ``region``, by default the scan's cis window."""
        scores, donor_indices = self.scores(gene)
        donor_columns = self.donor_columns[donor_indices]
        variants = self.variants(gene, region)
        dosages = self.study.genotypes.dosages(variants)
        locus = Locus.from_dosages(
            scores, variants, dosages, donor_columns, self.study.variant_filter
        )
        return StoredGene(self, gene, scores, donor_columns, locus)

    def scores(self, gene: GeneRow) -> tuple[GeneScores, Indices]:
        """Return a gene's scores, and the indices of the group's donors that they cover."""
        score_set, index_in_set = self._score_locations[gene.Index]
        return GeneScores(score_set.scores, index_in_set), score_set.donors

    def variants(self, gene: GeneRow, region: Region | None = None) -> Indices:
        """Return the numbers of all variants in a gene's region, before any filter."""
        if region is None:
            region = self.study.cis_region
        first_locus = gene.start_locus if region.is_gene_body else gene.tss_locus
        last_locus = gene.end_locus if region.is_gene_body else gene.last_tss_locus
        return self.study.variant_index.between(
            first_locus - region.window, last_locus + region.window
        )

    def genes_near(self, variants: Indices, region: Region | None = None) -> pd.DataFrame:
        """Return the cis genes that have one of these variants in their region."""
        is_near = [
            np.isin(variants, self.variants(gene, region)).any()
            for gene in self.cis_genes.itertuples()
        ]
        return self.cis_genes[np.array(is_near, bool)]

    def map_genes(
        self,
        work: Callable[["StoredGene"], Outcome],
        genes: pd.DataFrame,
        step: str,
        region: Region | None = None,
    ) -> Iterator[Outcome]:
        """Yield ``work(gene)`` in order, for the genes that have testable variants in the region.

        The genes run in parallel as a heavy step, so the outcomes must be of types that a
        checkpoint can hold. ``step`` names the progress bar and the checkpoints.
        """
        job = self.study.job
        rows = list(genes.itertuples())

        def run_part(part: slice) -> list[Outcome]:
            """Open and work on the part's genes one at a time, to bound the memory."""
            opened_genes = (self.open_gene(row, region) for row in rows[part])
            return [work(gene) for gene in opened_genes if len(gene.locus.variants)]

        genes_per_part = max(_MIN_GENES_PER_PART, len(rows) // _TARGET_N_PARTS)
        parts = chunk_slices(len(rows), genes_per_part)
        with job.progress.step(step, len(parts)) as advance:
            for outcomes in job.workers.stream_resumable(f"{step} {self.number}", run_part, parts):
                yield from outcomes
                advance(1)


@dataclass(frozen=True)
class StoredGene:
    """One gene in one group, with the variants of its region."""

    group: StoredGroup
    row: GeneRow
    scores: GeneScores
    donor_columns: Indices  # the genotypes' column of each donor whom the scores cover
    locus: Locus  # the region's variants that pass the scan's filter

    @property
    def key_columns(self) -> dict[str, str]:
        """The columns that identify this gene's rows in any table."""
        return {"group": self.group.name, "gene_id": self.row.gene_id}

    @cached_property
    def lead_index(self) -> int:
        """The index of the lead variant among the locus's variants."""
        return lead_row(self.locus.r, self.tss_distances(self.locus.variants))

    def tss_distances(self, variants: Indices) -> Indices:
        """Return the positions of variants on the gene's chromosome, less that of its TSS."""
        return self.group.study.variant_index.loci[variants] - self.row.tss_locus

    def unit_dosages(self) -> Floats:
        """Return the locus's centred dosages as rows of length 1, whose products are LD."""
        dosages = self.group.study.genotypes.dosages(self.locus.variants)
        return unit_rows(centre_dosages(dosages.take(self.donor_columns, axis=1)))

    def conditioning_basis(self, variants: Indices) -> Floats:
        """Return orthonormal columns (donors, k) that span these variants, however rare."""
        if len(variants) == 0:
            return np.empty((len(self.donor_columns), 0))
        dosages = self.group.study.genotypes.dosages(variants)
        locus = Locus.from_dosages(
            self.scores, variants, dosages, self.donor_columns, PERMISSIVE_FILTER
        )
        return locus.orthonormal_basis(np.arange(len(locus.variants)))

    def signals(self, basis: Floats | None = None) -> list[Signal]:
        """Return the gene's independent signals, given any ``basis`` from `conditioning_basis`."""
        if basis is None:
            basis = self.conditioning_basis(np.empty(0, int))
        return independent_signals(
            self.locus,
            self.scores,
            self.tss_distances(self.locus.variants),
            conditioning_basis=basis,
            max_pvalue=self.group.egene_threshold,
        )


@contextmanager
def reopen_study(
    results: Results, genotypes: GenotypesLike | None, job: Job
) -> Iterator[StoredStudy]:
    """Yield a scan beside its genotypes. Pass ``genotypes`` only if the scan's have moved."""
    with reopen_genotypes(results, genotypes, job) as (loaded_genotypes, sample_ids):
        yield StoredStudy(results, loaded_genotypes, sample_ids, job)
