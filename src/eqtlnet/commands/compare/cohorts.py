"""Groups of one or several scans, with their variants and donors matched to each other's."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.io.gwas.summary_statistics import parse_alleles
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.study.matching.genes import strip_ensembl_versions
from eqtlnet.study.matching.variants import VariantMatcher
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup, StoredStudy

_COMPARED_VARIANTS, _SAME_PERSON = 500, 0.1  # a mean difference in dosage


@dataclass(frozen=True)
class Link:
    """A study in common terms. Per variant, its common number and sign; per sample, a person."""

    numbers: Indices
    signs: Floats
    people: Indices


class Cohort:
    """``fitted`` genes, and those ``genes`` with cis variants, by their ids without a version."""

    def __init__(self, name: str, group: StoredGroup, link: Link) -> None:
        self.name, self.group, self.link = name, group, link
        keys = strip_ensembl_versions(group.fitted_genes["gene_id"])
        rows = zip(keys, group.fitted_genes.itertuples(), ~keys.duplicated(keep=False), strict=True)
        self.fitted = {key: row for key, row, is_alone in rows if is_alone}
        self.genes = {key: row for key, row in self.fitted.items() if row.n_variants}

    def open(self, gene: str) -> StoredGene:
        return self.group.open_gene(self.genes[gene])


class Catalogue:
    """Numbers the variants of all studies. One that several have gets the first's number."""

    def __init__(self, studies: list[StoredStudy]) -> None:
        self._studies = studies
        self._starts = np.cumsum([0, *(each.genotypes.n_variants for each in studies)])
        self.links: list[Link] = []
        for number, study in enumerate(studies):
            count, first = study.genotypes.n_variants, sum(len(s.samples) for s in studies[:number])
            link = Link(
                self._starts[number] + np.arange(count),
                np.ones(count),
                first + np.arange(len(study.samples)),
            )
            n_shared = sum(self._join(study, link, earlier) for earlier in reversed(range(number)))
            if number and not n_shared:
                raise InputError(
                    f"{study.results.path}: shares no variant with {studies[0].results.path}, by "
                    "position or id"
                )
            self.links.append(link)

    def labels(self, gene_ids: list[str]) -> PairLabels:
        names = [name for study in self._studies for name in study.genotypes.chromosomes]
        distinct = pd.Index(names, object).unique()

        def of_variants(numbers: Indices) -> "pa.Table":
            parts, cuts = [], np.searchsorted(numbers, self._starts)
            for k, study in enumerate(self._studies):
                own = study.genotypes.labels(numbers[cuts[k] : cuts[k + 1]] - self._starts[k])
                chrom = distinct.get_indexer(study.genotypes.chromosomes)[own["chrom"].to_numpy()]
                parts.append(own.set_column(1, "chrom", pa.array(chrom, pa.int32())))
            return pa.concat_tables(parts)

        return PairLabels(pa.array(gene_ids, pa.string()), pa.array(list(distinct)), of_variants)

    def _join(self, study: StoredStudy, link: Link, earlier: int) -> int:
        other, known = self._studies[earlier], self.links[earlier]
        rows = study.genotypes.label_frame(np.arange(study.genotypes.n_variants))
        rows["effect_allele"], rows["other_allele"] = (
            parse_alleles(rows["alt"]),
            parse_alleles(rows["ref"]),
        )
        matcher = VariantMatcher(other.genotypes, other.variant_index, other.chromosome_numbers)
        options = (matcher.match_rows(rows, by).query("sign != 0") for by in ("position", "id"))
        pairs = next(options)
        if 2 * len(pairs) < min(len(rows), other.genotypes.n_variants):
            pairs = max(pairs, next(options), key=len)
        pairs = pairs[
            ~pairs["row"].duplicated(keep=False) & ~pairs["variant"].duplicated(keep=False)
        ]
        row, variant, sign = (pairs[name].to_numpy() for name in ("row", "variant", "sign"))
        link.numbers[row], link.signs[row] = known.numbers[variant], sign * known.signs[variant]
        # Two studies can use one id for two people, so their genotypes must agree too.
        ours = np.flatnonzero(study.samples.isin(other.samples))
        theirs = other.samples.get_indexer(study.samples)
        some = slice(None, None, max(1, len(row) // _COMPARED_VARIANTS))
        if len(ours) and len(row):
            first = study.genotypes.dosages(row[some])[:, ours].astype(float)
            ascending, place = np.unique(variant[some], return_inverse=True)
            second = other.genotypes.dosages(ascending)[place][:, theirs[ours]].astype(float)
            called = (first >= 0) & (second >= 0)
            apart = np.abs(first - 1 - sign[some, None] * (second - 1)) * called
            same = ours[apart.sum(axis=0) < _SAME_PERSON * called.sum(axis=0)]
            link.people[same] = known.people[theirs[same]]
        return len(row)
