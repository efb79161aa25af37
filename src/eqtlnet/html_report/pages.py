"""Assembles the two kinds of page: a scan's report, and the explorer alone."""

from dataclasses import dataclass
from typing import TypedDict

from eqtlnet.html_report.explorer_data import ExplorerNetwork, networks_of_results
from eqtlnet.html_report.gene_cards import GeneCard
from eqtlnet.html_report.methods import MethodsSection, methods_section
from eqtlnet.html_report.pictures import OverviewPictures, draw_overview
from eqtlnet.html_report.render import ScriptTable, render_page, script_table
from eqtlnet.html_report.study_summary import StudySummary, summarise_study
from eqtlnet.results.results import Results

_MAX_GENE_ROWS = 150_000  # keeps the page small enough to send; chosen by judgement
_GENE_COLUMNS = [
    "group",
    "gene_name",
    "gene_id",
    "chrom",
    "tss",
    "variant_id",
    "af",
    "beta",
    "pvalue",
    "mlog10p",
    "qvalue",
]


@dataclass(frozen=True)
class _Report:
    """What the template reads as ``report``."""

    summary: StudySummary
    pictures: OverviewPictures
    gene_cards: list[GeneCard]
    lacks_gene_figures: bool
    methods: MethodsSection


class _GeneTable(TypedDict):
    """The table of genes, as page.js reads it."""

    n_rows: int  # before any were cut
    columns: ScriptTable


def report_page(results: Results, gene_cards: list[GeneCard], *, lacks_gene_figures: bool) -> str:
    """Return the HTML of a scan's report.

    ``lacks_gene_figures`` adds a notice that the cards' figures could not be drawn.
    """
    report = _Report(
        summary=summarise_study(results.scan_record),
        pictures=draw_overview(results),
        gene_cards=gene_cards,
        lacks_gene_figures=lacks_gene_figures,
        methods=methods_section(results),
    )
    script_data = {"genes": _gene_table(results), "networks": networks_of_results(results)}
    return render_page(results.name, report, script_data)


def explorer_page(title: str, networks: list[ExplorerNetwork]) -> str:
    """Return the HTML of a page that has the explorer alone."""
    return render_page(title, report=None, script_data={"networks": networks})


def _gene_table(results: Results) -> _GeneTable:
    """Return the tested genes, strongest first, with their numbers of credible sets."""
    tested = results.genes.dropna(subset="pvalue")
    tested = tested.sort_values("mlog10p", ascending=False, kind="stable")
    table = tested.reindex(columns=_GENE_COLUMNS)[:_MAX_GENE_ROWS]
    if "finemap" in results.record:
        n_sets = results.credible_sets.groupby(["group", "gene_id"]).size().rename("n_sets")
        table = table.join(n_sets, on=["group", "gene_id"])
    return {"n_rows": len(tested), "columns": script_table(table)}
