"""``eqtlnet compare``: eQTLs and networks, between groups or studies."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial, reduce
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.parquet as pq

from eqtlnet.commands.compare.agreement import Agreement
from eqtlnet.commands.compare.cohorts import Catalogue, Cohort
from eqtlnet.commands.compare.edges import compare_networks
from eqtlnet.commands.compare.scales import scale_names
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.finemapping.options import MAX_FINEMAPPED_PVALUE
from eqtlnet.commands.finemapping.selection import VariantSelector
from eqtlnet.errors import InputError
from eqtlnet.execute.scratch import Scratch
from eqtlnet.finemapping.meta_analysis import CohortLocus, meta_analyse
from eqtlnet.finemapping.posterior import FinemapCalls, posterior_calls
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.stepwise import ConditionalTests
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.io.tables.columns import distinct_names
from eqtlnet.results.pair_writer import PairLabels, single_file_writer
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage import layout
from eqtlnet.results.storage.provenance import fingerprint
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.scan.pairs import Associations
from eqtlnet.settings import REPORTED_FDR, Settings
from eqtlnet.stats.cauchy import cauchy_combination
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.new_folder import into_folder
from eqtlnet.workflow.reopening.steps import with_qvalues
from eqtlnet.workflow.reopening.stored_study import StoredGene, reopen_study

POOLED = "pooled"


class _Pooled(NamedTuple):
    """One gene over all cohorts: its pairs, its gene-level ln p, and its fine-mapping."""

    pairs: Associations
    log_p: float
    calls: FinemapCalls


def compare_scans(
    results: list[ResultsLike],
    out: PathLike | None,
    settings: Settings,
    *,
    groups: list[str] | None,
    genotypes: list[GenotypesLike | None] | None,
) -> Results:
    """Compare the scans' groups, and write a results folder."""
    scans = [Results.coerce(scan).reopen() for scan in results]
    for scan in scans:
        scan.require(FolderKind.MAP, "a comparison")
        if out is not None and Path(out).expanduser().resolve() == scan.path:
            raise InputError(f"{out}: is one of the scans; --out must be a folder of its own")
    if genotypes is not None and len(genotypes) != len(scans):
        raise InputError(f"--genotypes must be given once for each of the {len(scans)} folders")
    with start_job(settings) as job, ExitStack() as stack:
        studies = [
            stack.enter_context(reopen_study(scan, genotypes[k] if genotypes else None, job))
            for k, scan in enumerate(scans)
        ]
        catalogue = Catalogue(studies)
        names = distinct_names([str(each.path) for each in scans], "$")
        cohorts = [
            Cohort(_name(name, group.name, len(scans)), group, link)
            for name, study, link in zip(names, studies, catalogue.links, strict=True)
            for group in study.groups(groups)
        ]
        if unknown := set(groups or ()) - {each.group.name for each in cohorts}:
            raise InputError(f"--groups: no scan has analysed the group {min(unknown)!r}")
        if len(cohorts) < 2:
            raise InputError("compare needs two cohorts: several folders, or a scan made with --by")
        job.memory.require(
            sum(each.group.fit.model.scores_nbytes for each in cohorts), "all cohorts' scores"
        )
        inputs = {
            "scans": [
                fingerprint(scan.path / name)
                for scan in scans
                for name in (Tables.genes.file, layout.RECORD)
            ]
        }
        identity = {
            "command": "compare",
            "parameters": {"groups": groups, "seed": settings.seed},
            "inputs": inputs,
        }
        return into_folder(out, identity, partial(_write, cohorts, catalogue), job)


def _name(study: str, group: str, n_studies: int) -> str:
    return group if n_studies == 1 else study if group == "all" else f"{study} | {group}"


def _write(cohorts: list[Cohort], catalogue: Catalogue, out: Path, job: Job) -> dict[str, Any]:
    counts = Counter(gene for cohort in cohorts for gene in cohort.genes)
    genes, agreement = [gene for gene, count in counts.items() if count > 1], Agreement(cohorts)
    if not genes:
        raise InputError("the cohorts share no gene that has cis variants")
    scale_of = scale_names(cohorts)
    scales = sorted(set(scale_of.values()))
    prior = SizePrior(
        min(SizePrior.from_gene_pvalues(cohort.group.pvalues).null for cohort in cohorts)
    )
    ids = [next(c.genes[gene].gene_id for c in cohorts if gene in c.genes) for gene in genes]

    def of_gene(number: int) -> tuple[list[Any], list[Any], _Pooled | None]:
        opened = {each: each.open(genes[number]) for each in cohorts if genes[number] in each.genes}
        opened = {cohort: own for cohort, own in opened.items() if len(own.locus.variants)}
        pooled = _pooled(opened, number, prior, job.settings.seed) if len(scales) == 1 else None
        return *agreement.of_gene(genes[number], opened), pooled

    signs, anovas, rows = list[Any](), list[Any](), list[dict[str, Any]]()
    labels, sets = catalogue.labels(ids), list[dict[str, Any]]()
    with (
        Scratch(job.memory.trans_rows, out) as scratch,
        job.progress.step("Comparing genes", len(genes)) as advance,
        single_file_writer(out / Tables.pooled.file, Tables.pooled.schema(), labels) as writer,
    ):
        held = VariantSelector(scratch, by_probability=True)
        for number, (own_signs, own_anovas, pooled) in enumerate(
            job.workers.stream(of_gene, range(len(genes)))
        ):
            signs += own_signs
            anovas += own_anovas
            if pooled is not None:
                held.add(pooled.pairs, pooled.log_p <= np.log(MAX_FINEMAPPED_PVALUE))
                rows.append(_gene_row(ids[number], pooled.pairs, pooled.log_p))
                sets += _set_rows(ids[number], pooled, labels)
            advance(1)
        calls = held.write(writer, POOLED, prior.mean_size * len(rows))
    rows, pairs = with_qvalues(rows), agreement.rows(signs, anovas)
    networks, edges = compare_networks(cohorts, scale_of)
    for table, own in (
        (Tables.edge_agreement, networks),
        (Tables.edge_differences, edges),
        (Tables.genes, rows),
        (Tables.credible_sets, sets),
        (Tables.agreement, pairs),
        (Tables.anova, anovas),
    ):
        pq.write_table(table.from_rows(own, "compare"), out / table.file)
    calls["n_egenes"] = sum(row["qvalue"] <= REPORTED_FDR for row in rows)
    calls["n_heterogeneous"] = sum(
        row["heterogeneous"] for row in rows if row["qvalue"] <= REPORTED_FDR
    )
    found = {"n_leads": len(signs), "n_same_sign": sum(agrees for *_, agrees in signs)}
    found |= {
        "n_edge_tests": len(edges),
        "n_differing": sum(e["qvalue"] <= REPORTED_FDR for e in edges),
    }
    return {"cohorts": [each.name for each in cohorts], "scales": scales, POOLED: calls, **found}


def _pooled(
    opened: dict[Cohort, StoredGene], gene: int, prior: SizePrior, seed: int
) -> _Pooled | None:
    """Pool and fine-map the variants that all of the gene's cohorts tested."""
    numbers = [cohort.link.numbers[own.locus.variants] for cohort, own in opened.items()]
    if len(numbers) < 2 or len(shared := reduce(np.intersect1d, numbers)) == 0:
        return None
    parts = []
    for (cohort, own), common in zip(opened.items(), numbers, strict=True):
        locus = own.locus.take(np.intersect1d(common, shared, return_indices=True)[1])
        ranked, link = (
            ConditionalTests.from_basis(locus, own.scores, own.conditioning_basis(shared[:0])),
            cohort.link,
        )
        parts.append(
            CohortLocus(
                locus,
                link.people[own.donors],
                link.signs[locus.variants],
                ranked.rank_r,
                ranked.log_pvalues,
            )
        )
    columns, stacked = meta_analyse(parts)
    log_p = cauchy_combination(-columns["mlog10p"] * np.log(10))
    calls = (
        posterior_calls(stacked(), prior, seed)
        if log_p <= np.log(REPORTED_FDR)
        else FinemapCalls.not_finemapped(len(shared))
    )
    pairs = Associations(shared, np.full(len(shared), gene), columns | calls.columns)
    return _Pooled(pairs, log_p, calls)


def _set_rows(gene_id: str, pooled: _Pooled, labels: PairLabels) -> Iterator[dict[str, Any]]:
    """Yield a row per credible set, with its likeliest variant."""
    calls = pooled.calls
    for number, (coverage, purity) in enumerate(calls.set_statistics, 1):
        members = np.flatnonzero(calls.credible_set == number)
        best = members[calls.pip[members].argmax()]
        (variant,) = labels.variants(pooled.pairs.variant[[best]]).to_pylist()
        yield variant | {
            "group": POOLED,
            "gene_id": gene_id,
            "chrom": labels.chromosomes[variant["chrom"]].as_py(),
            "credible_set": number,
            "n_variants": len(members),
            "coverage": coverage,
            "purity": purity,
            "pip": calls.pip[best],
        }


def _gene_row(gene_id: str, pairs: Associations, log_p: float) -> dict[str, Any]:
    columns = pairs.columns
    lead = np.abs(columns["beta"] / columns["se"]).argmax()
    own = {
        name: columns[name][lead]
        for name in ("n_cohorts", "i2", "heterogeneity_pvalue", "heterogeneous")
    }
    tests = {"n_variants": len(pairs), "pvalue": np.exp(log_p), "mlog10p": abs(log_p) / np.log(10)}
    return {"group": POOLED, "gene_id": gene_id} | tests | own
