"""``eqtlnet coloc``: finds the eQTL signals that are also a trait's."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.interacting_genes import InteractingGenes
from eqtlnet.commands.finemapping.options import ColocOptions
from eqtlnet.commands.finemapping.overlap import GwasHits
from eqtlnet.commands.finemapping.traits import GwasTrait
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import GenotypesLike, TableLike, TablesLike
from eqtlnet.io.gwas.summary_statistics import open_gwas_files, read_hits
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import ColocCounts, ColocRecord
from eqtlnet.results.tables import Tables
from eqtlnet.settings import Settings
from eqtlnet.stats.contingency import fisher_test, quintile_strata, stratified_fisher_pvalue
from eqtlnet.stats.fdr import with_qvalues
from eqtlnet.study.matching.variants import VariantMatcher
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.steps import LaterStep, later_step
from eqtlnet.workflow.reopening.stored_study import StoredGene, StoredGroup, StoredStudy

# A gene counts as colocalised above this H4: where a shared variant is more likely than not.
_COLOCALISED_H4 = 0.5


def colocalise(
    results: ResultsLike,
    options: ColocOptions,
    genotypes: GenotypesLike | None,
    settings: Settings,
    *,
    gwas: TablesLike | None,
    hits: TableLike | None,
    interacting: ResultsLike | None,
) -> Results:
    """Write the tables of colocalisation, and of overlaps with traits' hits."""
    gwas_files = open_gwas_files(gwas)
    listed_hits = None if hits is None else read_hits(hits)
    with (
        later_step(results) as step,
        start_job(settings) as job,
        step.reopen_study(genotypes, job) as study,
    ):
        interacting_genes = (
            None if interacting is None else InteractingGenes(interacting, step.scan)
        )
        matcher = VariantMatcher(study.genotypes, study.variant_index, study.chromosome_numbers)
        with job.progress.step("Matching variants"):
            traits = [GwasTrait.read(file, matcher, options) for file in gwas_files]
            hits_by_trait, n_unknown_hits = _match_listed_hits(study, listed_hits)
            for trait in traits:
                hits_by_trait[trait.name] = trait.hits()
            gwas_hits = GwasHits(study, hits_by_trait, options.r2)
        groups = [
            _colocalise_group(group, traits, gwas_hits, interacting_genes, options.p12)
            for group in study.groups()
        ]
        _save_tables(step, study, groups)
        record: ColocRecord = {
            "p12": options.p12,
            "r2": options.r2,
            "traits": {trait.name: trait.record for trait in traits},
            "n_unknown_hits": n_unknown_hits,
            "groups": {group.name: group.counts for group in groups},
            "seconds": job.progress.seconds,
        }
        return step.finish("coloc", record)


def _match_listed_hits(
    study: StoredStudy, listed_hits: tuple[str, pd.DataFrame] | None
) -> tuple[dict[str, Indices], int]:
    """Return each trait's variants in the table of --hits, and how many rows are not genotyped."""
    if listed_hits is None:
        return {}, 0
    source, hits = listed_hits
    variants, ids = study.genotypes.find_by_id(hits["variant_id"].unique())
    if len(variants) == 0:
        raise InputError(
            f"{source}: none of its variants ({quote_examples(hits['variant_id'])}) is genotyped"
        )
    genotyped = hits.merge(pd.DataFrame({"variant_id": pd.Index(ids, object), "variant": variants}))
    by_trait = {trait: column.to_numpy() for trait, column in genotyped.groupby("trait")["variant"]}
    n_unknown = int((~hits["variant_id"].isin(ids)).sum())
    return by_trait, n_unknown


@dataclass(frozen=True)
class _GroupOutcome:
    """One group's rows of the three tables, with variants as indices, and its counts."""

    name: str
    coloc_rows: list[dict[str, Any]]
    overlap_rows: list[dict[str, Any]]
    test_rows: list[dict[str, Any]]
    counts: ColocCounts


def _colocalise_group(
    group: StoredGroup,
    traits: list[GwasTrait],
    gwas_hits: GwasHits,
    interacting_genes: InteractingGenes | None,
    p12: float,
) -> _GroupOutcome:
    """Colocalise the signals of a group's eGenes, find their overlaps, and test those."""
    work = partial(_colocalise_gene, traits=traits, p12=p12)
    genes = list(group.map_genes(work, group.egenes, "Colocalising"))
    signal_rows = [row for gene in genes for row in gene.signal_rows]
    coloc_rows = [row for gene in genes for row in gene.coloc_rows]
    overlaps = gwas_hits.overlaps(signal_rows)
    overlapping_ids = {row["gene_id"] for row in overlaps.rows}
    colocalised_ids = {row["gene_id"] for row in coloc_rows if row.get("h4", 0) > _COLOCALISED_H4}

    tests = with_qvalues(gwas_hits.trait_tests(overlaps.is_overlapped))
    if interacting_genes is not None:
        gene_ids_by_test = {"interacting_overlap": overlapping_ids}
        if traits:
            gene_ids_by_test["interacting_coloc"] = colocalised_ids
        tests += _interaction_tests(group, interacting_genes, gene_ids_by_test)
    test_rows = [{"group": group.name, **test} for test in tests]
    counts: ColocCounts = {
        "n_signals": len(signal_rows),
        "n_colocalised_genes": len(colocalised_ids),
        "n_overlapping_genes": len(overlapping_ids),
    }
    return _GroupOutcome(group.name, coloc_rows, overlaps.rows, test_rows, counts)


@dataclass(frozen=True)
class _GeneOutcome:
    """A row per signal of one gene, and a row per signal and trait."""

    signal_rows: list[dict[str, Any]]
    coloc_rows: list[dict[str, Any]]


def _colocalise_gene(gene: StoredGene, traits: list[GwasTrait], p12: float) -> _GeneOutcome:
    """Colocalise each of a gene's signals, conditional on its others, with each trait."""
    signal_rows = []
    coloc_rows = []
    for number, signal in enumerate(gene.signals(), 1):
        signal_row = {**gene.key_columns, "signal": number, "variant": signal.variant}
        signal_rows.append(signal_row)
        for trait in traits:
            columns = trait.colocalise(signal.conditional.locus, gene.scores.sd, p12)
            coloc_rows.append(signal_row | columns)
    return _GeneOutcome(signal_rows, coloc_rows)


def _interaction_tests(
    group: StoredGroup, interacting_genes: InteractingGenes, gene_ids_by_test: dict[str, set[str]]
) -> list[dict[str, Any]]:
    """Test whether interacting eGenes are in each set of genes more often than other eGenes are."""
    egene_ids = group.egenes["gene_id"]
    labels = interacting_genes.labels(group.number, egene_ids)
    is_interacting = labels.is_interacting[labels.is_tested]
    strata = quintile_strata(labels.expression_level[labels.is_tested])
    rows = []
    for name, gene_ids in gene_ids_by_test.items():
        is_listed = egene_ids.isin(gene_ids).to_numpy()[labels.is_tested]
        test = fisher_test(is_interacting, is_listed)
        matched_pvalue = stratified_fisher_pvalue(is_interacting, is_listed, strata)
        rows.append({"test": name, **test, "matched_pvalue": matched_pvalue})
    return rows


def _save_tables(step: LaterStep, study: StoredStudy, groups: list[_GroupOutcome]) -> None:
    """Give the groups' variants their ids, and write the three tables."""
    coloc_rows = [row for group in groups for row in group.coloc_rows]
    overlap_rows = [row for group in groups for row in group.overlap_rows]
    test_rows = [row for group in groups for row in group.test_rows]
    tested_rows = [row for row in coloc_rows if "shared_variant" in row]
    shared_variants = [{"variant": row["shared_variant"]} for row in tested_rows]
    for row, label in zip(tested_rows, study.with_variant_labels(shared_variants), strict=True):
        row["shared_variant_id"] = label["variant_id"]
    step.save_rows(Tables.coloc, study.with_variant_labels(coloc_rows))
    step.save_rows(Tables.overlap, study.with_variant_labels(overlap_rows))
    step.save_rows(Tables.overlap_tests, test_rows)
