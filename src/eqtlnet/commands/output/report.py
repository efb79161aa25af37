"""``eqtlnet report``: one page of results, which works offline and holds no individual's data."""

import os
from pathlib import Path

from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.commands.output.options import DEFAULT_TOP_GENES
from eqtlnet.errors import InputError
from eqtlnet.execute.files import atomic_write
from eqtlnet.html_report import gene_cards
from eqtlnet.html_report.pages import report_page
from eqtlnet.input_types import GenotypesLike, Names
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest
from eqtlnet.results.storage.private import locked_private_folder
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import start_job
from eqtlnet.workflow.reopening.stored_study import reopen_study

# Where a report is kept if it has figures that the new one cannot. The template names it too.
_EARLIER_REPORT = "report-with-figures.html"


def write_report(
    results: ResultsLike,
    settings: Settings,
    *,
    genes: Names | None = None,
    top: int = DEFAULT_TOP_GENES,
    interacting: ResultsLike | None = None,
    genotypes: GenotypesLike | None = None,
) -> Results:
    """Write ``report.html`` into the results folder, and return the results."""
    results = Results.coerce(results)
    results.require_scan("a report")
    with locked_private_folder(results.path), start_job(settings) as job:
        scan = results.reopen()
        interactions = _interaction_results(scan, interacting)
        cards = gene_cards.choose_gene_cards(scan, genes, top)
        lacks_gene_figures = bool(cards) and not _has_individual_data(scan)
        _refuse_foreign_report(scan.path)
        keeps_earlier_report = lacks_gene_figures and _report_has_gene_figures(scan.path)
        if keeps_earlier_report:
            _require_unused(scan.path / _EARLIER_REPORT)

        with job.progress.step("Drawing the report"):
            if cards and not lacks_gene_figures:
                if scan.has_scores:
                    with reopen_study(scan, genotypes, job) as study:
                        gene_cards.add_locus_pictures(cards, study)
                if interactions is not None:
                    gene_cards.add_state_pictures(cards, interactions)
            page = report_page(scan, cards, lacks_gene_figures=lacks_gene_figures)
        _save_page(page, scan.path, keeps_earlier_report=keeps_earlier_report)
    return results


def _interaction_results(scan: Results, interacting: ResultsLike | None) -> Results | None:
    """Return the results of `interact` from which to draw effects along a state, if any."""
    if scan.kind is FolderKind.INTERACT:
        return scan
    if interacting is None:
        return None
    interactions = Results.coerce(interacting)
    interactions.require(FolderKind.INTERACT, "--interacting")
    return interactions


def _has_individual_data(results: Results) -> bool:
    """Tell whether the folder has its individual-level files, which one that was shared lacks."""
    files = manifest.entries(results.record["files"], [layout.INDIVIDUAL])
    return any((results.path / file).exists() for file in files)


def _refuse_foreign_report(results_folder: Path) -> None:
    """Refuse to replace a ``report.html`` that is the user's own."""
    report = results_folder / layout.REPORT
    if os.path.lexists(report) and not folder.has_our_report(results_folder):
        raise InputError(f"{report}: was not written by eqtlnet; move it away")


def _report_has_gene_figures(results_folder: Path) -> bool:
    report = results_folder / layout.REPORT
    return report.exists() and gene_cards.has_gene_figures(report.read_text("utf-8"))


def _require_unused(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path}: is in the way of {layout.REPORT}; move it away")


def _save_page(page: str, results_folder: Path, *, keeps_earlier_report: bool) -> None:
    """Put the page in place. An earlier report is moved only once the new one is written."""
    report = results_folder / layout.REPORT
    with atomic_write(report) as draft:
        draft.write_text(page, "utf-8")
        if keeps_earlier_report:
            report.rename(results_folder / _EARLIER_REPORT)
