"""``eqtlnet compare``: compares and pools the eQTLs and networks of several groups or studies."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from eqtlnet.commands.compare.catalogue import VariantCatalogue
from eqtlnet.commands.compare.cohorts import Cohort
from eqtlnet.commands.compare.edges import compare_networks
from eqtlnet.commands.compare.genes import GeneComparison
from eqtlnet.commands.compare.scales import scale_names
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.errors import InputError
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.io.tables.columns import distinct_names
from eqtlnet.results.record import FolderKind, PooledRecord
from eqtlnet.results.results import Results
from eqtlnet.results.step_records import SelectionCounts
from eqtlnet.results.storage import layout
from eqtlnet.results.storage.provenance import fingerprint
from eqtlnet.results.tables import Tables
from eqtlnet.settings import REPORTED_FDR, SINGLE_GROUP_NAME, Settings
from eqtlnet.stats.fdr import with_qvalues
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.new_folder import write_results_folder
from eqtlnet.workflow.reopening.stored_study import StoredStudy, reopen_study


def compare_scans(
    results: list[ResultsLike],
    out: PathLike | None,
    settings: Settings,
    *,
    groups: list[str] | None,
    genotypes: list[GenotypesLike | None] | None,
) -> Results:
    """Compare the scans' groups, and write a results folder."""
    scans = _open_scans(results, out)
    if genotypes is None:
        genotypes = [None] * len(scans)
    if len(genotypes) != len(scans):
        raise InputError(f"--genotypes must be given once for each of the {len(scans)} folders")
    with start_job(settings) as job, ExitStack() as stack:
        studies = [
            stack.enter_context(reopen_study(scan, scan_genotypes, job))
            for scan, scan_genotypes in zip(scans, genotypes, strict=True)
        ]
        catalogue = VariantCatalogue(studies)
        cohorts = _open_cohorts(studies, catalogue, groups)
        scores_nbytes = sum(cohort.group.fit.model.scores_nbytes for cohort in cohorts)
        job.memory.require(scores_nbytes, "all cohorts' scores")
        identity = _identity(scans, groups, settings.seed)
        return write_results_folder(
            out, identity, partial(_write_comparison, cohorts, catalogue), job
        )


def _open_scans(results: list[ResultsLike], out: PathLike | None) -> list[Results]:
    """Open the results of `map`, and refuse an output folder that is one of them."""
    scans = [Results.coerce(scan).reopen() for scan in results]
    for scan in scans:
        scan.require(FolderKind.MAP, "a comparison")
        if out is not None and Path(out).expanduser().resolve() == scan.path:
            raise InputError(f"{out}: is one of the scans; --out must be a folder of its own")
    return scans


def _open_cohorts(
    studies: list[StoredStudy], catalogue: VariantCatalogue, group_names: list[str] | None
) -> list[Cohort]:
    """Return a cohort for each of the studies' groups, or for each of the named ones."""
    study_names = distinct_names([str(study.results.path) for study in studies], "$")
    cohorts = [
        Cohort(_cohort_name(study_name, group.name, len(studies)), group, link)
        for study_name, study, link in zip(study_names, studies, catalogue.links, strict=True)
        for group in study.groups(group_names)
    ]
    unknown_names = set(group_names or ()) - {cohort.group.name for cohort in cohorts}
    if unknown_names:
        raise InputError(f"--groups: no scan has analysed the group {min(unknown_names)!r}")
    if len(cohorts) < 2:
        raise InputError("compare needs two cohorts: several folders, or a scan made with --by")
    return cohorts


def _cohort_name(study_name: str, group_name: str, n_studies: int) -> str:
    """Name a cohort by its group, its study or both, as is needed to tell it from the others."""
    if n_studies == 1:
        return group_name
    if group_name == SINGLE_GROUP_NAME:
        return study_name
    return f"{study_name} | {group_name}"


def _identity(scans: list[Results], group_names: list[str] | None, seed: int) -> dict[str, Any]:
    """Return the entries of ``run.json`` that tell whether a folder holds this same comparison."""
    fingerprints = [
        fingerprint(scan.path / name)
        for scan in scans
        for name in (Tables.genes.file, layout.RECORD)
    ]
    return {
        "command": "compare",
        "parameters": {"groups": group_names, "seed": seed},
        "inputs": {"scans": fingerprints},
    }


def _write_comparison(
    cohorts: list[Cohort], catalogue: VariantCatalogue, out: Path, job: Job
) -> dict[str, Any]:
    """Write all tables, and return the entries that `CompareRecord` adds to a folder's record."""
    comparison = GeneComparison(cohorts, catalogue)
    scale_by_cohort = scale_names(cohorts)
    scales = sorted(set(scale_by_cohort.values()))
    rows, selection = comparison.run(out, job, can_pool=len(scales) == 1)
    gene_rows = with_qvalues(rows.genes)
    agreement_rows = comparison.agreement.summary_rows(rows.signs, rows.anovas)
    network_rows, edge_rows = compare_networks(cohorts, scale_by_cohort)
    for table, table_rows in (
        (Tables.edge_agreement, network_rows),
        (Tables.edge_differences, edge_rows),
        (Tables.genes, gene_rows),
        (Tables.credible_sets, rows.credible_sets),
        (Tables.agreement, agreement_rows),
        (Tables.anova, rows.anovas),
    ):
        pq.write_table(table.from_rows(table_rows, "compare"), out / table.file)
    return {
        "cohorts": [cohort.name for cohort in cohorts],
        "scales": scales,
        "pooled": _pooled_record(selection, gene_rows),
        "n_leads": len(rows.signs),
        "n_same_sign": sum(sign.has_same_sign for sign in rows.signs),
        "n_edge_tests": len(edge_rows),
        "n_differing": sum(edge["qvalue"] <= REPORTED_FDR for edge in edge_rows),
    }


def _pooled_record(selection: SelectionCounts, gene_rows: list[dict[str, Any]]) -> PooledRecord:
    """Count what pooling the cohorts found."""
    egenes = [row for row in gene_rows if row["qvalue"] <= REPORTED_FDR]
    return {
        "n_genes": selection["n_genes"],
        "n_sets": selection["n_sets"],
        "n_selected": selection["n_selected"],
        "cutoff": selection["cutoff"],
        "n_egenes": len(egenes),
        "n_heterogeneous": sum(row["heterogeneous"] for row in egenes),
    }
