"""The report of a network with 15,000 genes and over 30,000 edges."""

import shutil
import sys
import time
from collections.abc import Iterator

import eqtlnet
from benchmarks.bench import Bench, Row
from benchmarks.timing import timed
from eqtlnet.simulation.structural import Structure, simulate_structure


def large_report(bench: Bench) -> Iterator[Row]:
    from playwright.sync_api import sync_playwright

    structure = Structure(
        n_donors=1000, n_genes=15_000, n_regulators=15_000, chain_length=10, effects=(0.85, 0.97)
    )
    inputs = simulate_structure(structure, 0).inputs
    results = eqtlnet.run(**inputs, out=bench.work / "report", overwrite=True, quiet=True)
    building = timed([sys.executable, "-m", "eqtlnet", "report", str(results.path)], bench.threads)
    path = results.path / "report.html"
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        page.fill("#search", results.edges["regulator"][0])
        seconds = time.perf_counter() - start
    size = f"{len(results.edges):,} edges, {path.stat().st_size / 1e6:.1f} MB"
    yield size, building, "opening it and finding a gene", seconds
