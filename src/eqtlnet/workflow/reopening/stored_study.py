"""A finished scan opened again: its donor scores, beside the genotypes that it was made from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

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
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.variants import PERMISSIVE_FILTER, VariantFilter
from eqtlnet.scan.windows import CisWindows, VariantIndex, encode_loci
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.study.joining.covariates import parse_names
from eqtlnet.study.matching.genes import number_chromosomes, tss_loci
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.reopening.recorded_inputs import open_genotypes_of

Outcome = TypeVar("Outcome")
_GENES_AT_ONCE, _PARTS = 8, 256


@dataclass(frozen=True)
class Region:
    """Variants within ``window`` of the TSS or, with ``body``, of the whole gene."""

    window: int
    body: bool = False


class StoredStudy:
    """``samples`` are the ids of the genotypes' columns."""

    def __init__(self, results: Results, genotypes: Genotypes, samples: pd.Index, job: Job) -> None:
        self.results, self.genotypes, self.samples, self.job = results, genotypes, samples, job
        parameters, genes = results.record["parameters"], results.genes
        self.variant_filter = VariantFilter(parameters["maf"], parameters["max_missing"])
        self.cis_region = Region(parameters["window"])
        self.chromosome_numbers, of_genes = number_chromosomes(
            genotypes.chromosomes, genes["chrom"], source=genotypes.source, needs_cis=False
        )
        self.variant_index = VariantIndex(genotypes.position_chunks(), self.chromosome_numbers)
        tss, last_tss = tss_loci(genes, of_genes)
        self.genes = genes.assign(
            tss_locus=tss,
            last_tss_locus=last_tss,
            **{
                f"{name}_locus": encode_loci(of_genes, genes[name].fillna(0).to_numpy(np.int64))
                for name in ("start", "end")
            },
        )

    def groups(self, names: list[str] | None = None) -> Iterator["StoredGroup"]:
        for number, name in self.results.analysed_groups.items():
            if names is None or name in names:
                yield StoredGroup(self, number)

    @cached_property
    def labels(self) -> PairLabels:
        """Genes are numbered by their rows of the genes table."""
        ids = pa.array(self.genes["gene_id"].tolist(), pa.string())
        return PairLabels(ids, pa.array(self.genotypes.chromosomes), self.genotypes.labels)

    def with_variant_labels(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Add the labels of the variant whose number each row has as ``variant``."""
        numbers, place = np.unique(
            np.array([row["variant"] for row in rows], int), return_inverse=True
        )
        labels = self.genotypes.labels(numbers).take(place).to_pylist()
        names = self.genotypes.chromosomes
        return [
            row | own | {"chrom": names[own["chrom"]]}
            for row, own in zip(rows, labels, strict=True)
        ]

    def find_variants(self, ids: str | list[str] | None) -> Indices:
        """Return the numbers of the variants in ``--given``."""
        names = parse_names(ids, pd.Index([]))
        if not names:
            return np.empty(0, int)
        numbers, found = self.genotypes.find_by_id(np.array(names, object))
        if unknown := [name for name in names if name not in found]:
            raise InputError(
                f"{self.genotypes.source}: has no variant {quote_examples(unknown)} for --given"
            )
        return numbers


class StoredGroup:
    """``cis_genes`` are those with scores and cis variants, labelled by their rows of the table."""

    def __init__(self, study: StoredStudy, number: int) -> None:
        self.study, self.number = study, number
        self.name = study.results.analysed_groups[number]
        self.fit = IndividualData(study.results.path).fit(number)
        own = study.genes[study.genes["group"] == self.name]
        self.fitted_genes = own.iloc[self.fit.genes]
        self.cis_genes = self.fitted_genes[self.fitted_genes["n_variants"] > 0]
        self.egenes = self.cis_genes[self.cis_genes["qvalue"] <= REPORTED_FDR]
        self.pvalues = own["pvalue"].dropna().to_numpy()
        # The threshold of Benjamini and Hochberg, which further signals must pass too.
        self.egene_threshold = REPORTED_FDR * max(len(self.egenes), 1) / max(len(self.pvalues), 1)
        study.job.memory.require(2 * self.fit.model.scores_nbytes, "one group's donor scores")
        self.score_sets = self.fit.model.score_sets(study.job.workers)
        self.donor_columns = study.samples.get_indexer(self.fit.donor_ids)
        self._places = {
            label: (each, gene)
            for each in self.score_sets
            for gene, label in enumerate(self.fitted_genes.index[each.genes])
        }

    @cached_property
    def windows(self) -> CisWindows:
        """The cis windows of the fitted genes."""
        tss, last_tss = (
            self.fitted_genes[name].to_numpy() for name in ("tss_locus", "last_tss_locus")
        )
        return CisWindows(tss, last_tss, self.study.cis_region.window)

    @cached_property
    def set_members(self) -> pd.DataFrame:
        """The variants of the credible sets, if there are any."""
        results, columns = self.study.results, ["gene_id", "variant_id", "pos", "credible_set"]
        if "finemap" not in results.record:
            return Tables.finemap.schema().empty_table().select(columns).to_pandas()
        rows = [("group", "=", self.name), ("credible_set", ">", 0)]
        return results.read(Tables.finemap, columns=columns, filters=rows)

    def open_gene(self, gene: Any, region: Region | None = None) -> "StoredGene":
        """``gene`` is a row of ``cis_genes``, as a named tuple."""
        study, (scores, own), variants = self.study, self.scores(gene), self.variants(gene, region)
        dosages, donors = study.genotypes.dosages(variants), self.donor_columns[own]
        return StoredGene(
            self,
            gene,
            scores,
            donors,
            Locus.from_dosages(scores, variants, dosages, donors, study.variant_filter),
        )

    def scores(self, gene: Any) -> tuple[GeneScores, Indices]:
        """Second come the places of its donors among the group's."""
        own, place = self._places[gene.Index]
        return GeneScores(own.scores, place), own.donors

    def variants(self, gene: Any, region: Region | None = None) -> Indices:
        region = region or self.study.cis_region
        first, last = gene.tss_locus, gene.last_tss_locus
        if region.body:
            first, last = gene.start_locus, gene.end_locus
        return self.study.variant_index.between(first - region.window, last + region.window)

    def genes_near(self, variants: Indices, region: Region | None = None) -> pd.DataFrame:
        """Return the genes that have one of these variants in their region."""
        return self.cis_genes[
            np.array(
                [
                    np.isin(variants, self.variants(g, region)).any()
                    for g in self.cis_genes.itertuples()
                ],
                bool,
            )
        ]

    def map_genes(
        self,
        work: Callable[["StoredGene"], Outcome],
        genes: pd.DataFrame,
        step: str,
        region: Region | None = None,
    ) -> Iterator[Outcome]:
        """Yield the outcomes for those of the genes that have variants, in order."""
        rows, job = list(genes.itertuples()), self.study.job

        def on_part(part: slice) -> list[Outcome]:
            opened = (self.open_gene(row, region) for row in rows[part])
            return [work(gene) for gene in opened if len(gene.locus.variants)]

        parts = chunk_slices(len(rows), max(_GENES_AT_ONCE, len(rows) // _PARTS))
        with job.progress.step(step, len(parts)) as advance:
            for outcomes in job.workers.stream_resumable(f"{step} {self.number}", on_part, parts):
                yield from outcomes
                advance(1)


@dataclass(frozen=True)
class StoredGene:
    """``donors`` are columns of the genotypes."""

    group: StoredGroup
    row: Any
    scores: GeneScores
    donors: Indices
    locus: Locus

    @property
    def keys(self) -> dict[str, str]:
        return {"group": self.group.name, "gene_id": self.row.gene_id}

    @cached_property
    def lead(self) -> int:
        """The lead's row in the locus."""
        return lead_row(self.locus.r, self.tss_distances(self.locus.variants))

    def tss_distances(self, variants: Indices) -> Indices:
        return self.group.study.variant_index.loci[variants] - self.row.tss_locus

    def conditioning_basis(self, variants: Indices) -> Floats:
        """Return orthonormal columns for any variants, however rare."""
        if len(variants) == 0:
            return np.empty((len(self.donors), 0))
        dosages = self.group.study.genotypes.dosages(variants)
        locus = Locus.from_dosages(self.scores, variants, dosages, self.donors, PERMISSIVE_FILTER)
        return locus.orthonormal_basis(np.arange(len(locus.variants)))

    def signals(self, named: Floats | None = None) -> list[Signal]:
        named = self.conditioning_basis(np.empty(0, int)) if named is None else named
        offsets = self.tss_distances(self.locus.variants)
        return independent_signals(
            self.locus,
            self.scores,
            offsets,
            conditioning_basis=named,
            max_pvalue=self.group.egene_threshold,
        )


@contextmanager
def reopen_study(
    results: Results, genotypes: GenotypesLike | None, job: Job
) -> Iterator[StoredStudy]:
    """``genotypes`` are those of the scan, if they have moved."""
    with open_genotypes_of(results, genotypes, job) as (loaded, samples):
        yield StoredStudy(results, loaded, samples, job)
