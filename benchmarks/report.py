"""A benchmark of the HTML report of a network with 15,000 genes and over 30,000 edges."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

import eqtlnet
from benchmarks.runner import Comparison, Runner
from benchmarks.structural_model import StructuralScenario, simulate_structural_model
from benchmarks.timing import eqtlnet_command, time_process


def large_report(runner: Runner) -> Iterator[Comparison]:
    """Time the building of the report, beside a browser's time to open it and find a gene."""
    structure = StructuralScenario(
        n_donors=1000, n_genes=15_000, n_regulators=15_000, chain_length=10, effects=(0.85, 0.97)
    )
    inputs = simulate_structural_model(structure, 0).inputs
    results = eqtlnet.run(**inputs, out=runner.work / "report", overwrite=True, quiet=True)
    timing = time_process(eqtlnet_command("report", results.path), runner.threads)
    report = results.path / "report.html"
    browser_seconds = _time_opening(report, gene=results.edges["regulator"][0])
    description = f"{len(results.edges):,} edges, {report.stat().st_size / 1e6:.1f} MB"
    yield Comparison(description, timing, "opening it and finding a gene", browser_seconds)


def _time_opening(report: Path, gene: str) -> float:
    """Return the seconds that Chromium takes to open the report and search it for a gene."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(report.as_uri())
        page.wait_for_selector("body[data-ready]")
        page.fill("#search", gene)
        return time.perf_counter() - start
