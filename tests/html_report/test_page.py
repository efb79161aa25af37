"""The report and the explorer, in headless Chromium."""

import base64
import gzip
import re
import shutil
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import eqtlnet
from eqtlnet.cli.app import main
from tests.helpers.cohorts import Data, single_cell

HOSTILE = "</script><img src=x>"


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@contextmanager
def opened(browser, path, width=1280):
    """Any request, dialog or message in the console fails the test."""
    page = browser.new_page(viewport={"width": width, "height": 800})
    faults = []
    page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda message: faults.append(str(message)))
    page.goto(path.as_uri())
    page.wait_for_selector("body[data-ready]")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.close()
    assert faults == []


class Study(NamedTuple):
    data: Data
    hub: str
    results: eqtlnet.Results


@pytest.fixture(scope="module")
def study():
    """Two groups, in which the gene with most targets has a name that is markup."""
    sizes = {"n_donors": 150, "n_cells": 6000, "n_genes": 150, "n_variants": 900}
    data = single_cell(**sizes, n_regulators=3, chromosome_length=60_000_000)
    data.expression.obs["kind"] = np.resize(["B <b>cells</b>", "T $x^$"], 6000)
    ids = data.genes["gene_id"]
    hub = data.cohort.true_edges["regulator"].iloc[0]
    genes = data.genes.assign(gene_name=ids.where(ids != hub, HOSTILE))
    return Study(data, hub, eqtlnet.run(**data.but(genes=genes).inputs, by="kind", no_qc=True))


def drawn(page):
    return page.evaluate("explorer.graph.edges().length")


def test_search_filter_and_switch_group(browser, study):
    _, hub, results = study
    with opened(browser, results.path / "report.html") as page:
        for name, edges in results.edges.groupby("group"):
            page.select_option("#group", label=name)
            assert drawn(page) == len(edges) > 10
        page.select_option("#qvalue", "1e-6")
        assert 0 < drawn(page) == (edges["qvalue"] <= 1e-6).sum() < len(edges)
        page.select_option("#qvalue", "1")
        page.fill("#search", HOSTILE)
        assert drawn(page) == ((edges["regulator"] == hub) | (edges["target"] == hub)).sum()
        expect(page.locator("#panel h3").first).to_have_text(HOSTILE)
        page.fill("#search", "absent")
        page.press("#search", "Enter")
        expect(page.locator("#status")).to_contain_text("not in this network")


def test_a_click_on_an_edge_shows_its_evidence(browser, study):
    _, hub, results = study
    with opened(browser, results.path / "report.html") as page:
        page.fill("#search", hub)
        middle = page.evaluate("explorer.graph.edges()[0].renderedMidpoint()")
        page.locator("#graph").scroll_into_view_if_needed()
        page.evaluate("void explorer.graph.resize()")
        page.click("#graph", position=middle)
        group = page.locator("#group option:checked").inner_text()
        edge = results.edges[results.edges["group"] == group].query("regulator == @hub").iloc[0]
        verb = "activates" if edge["effect"] > 0 else "represses"
        expect(page.locator("#panel h3").first).to_have_text(f"{HOSTILE} {verb} {edge['target']}")
        for words in (edge["variant_id"], f"{abs(edge['effect']):.2f}"[:3], "Which gene is it?"):
            expect(page.locator("#panel")).to_contain_text(words)


@pytest.mark.parametrize("width", [1280, 360])
def test_tables_and_other_views(browser, study, width):
    _, hub, results = study
    with opened(browser, results.path / "report.html", width) as page:
        page.click("#gene-table th:has-text('TSS') button")
        first = results.genes.dropna(subset="pvalue")["tss"].min()
        expect(page.locator("#gene-table td:last-child").first).to_have_text(f"{first:,}")
        page.fill("#gene-table input", "<img")
        expect(page.locator("#gene-table td:first-child")).to_have_text([HOSTILE] * 2)
        page.click("#paste summary")
        page.fill("#gene-list", f"{hub}, nothing")
        expect(page.locator("#list-status")).to_contain_text("1 of 2")
        for view, part in {"circle": "canvas", "hubs": "td", "edges": "td"}.items():
            page.click(f"[data-view={view}]")
            expect(page.locator(f"#{view} {part}").first).to_be_visible()
        assert page.locator("img[src=x], select b").count() == 0


def test_the_page_names_no_donor_and_no_folder(study):
    data, _, results = study
    text = (results.path / "report.html").read_text("utf-8")
    packed = re.search(r'id="data"[^>]*>([^<]*)', text)[1]
    text += gzip.decompress(base64.b64decode(packed)).decode()
    assert not [word for word in (*data.donors, str(results.path.parent)) if word in text]
    assert "Poisson mixed model" in text and "Nature 606" in text and "SIGNET" not in text


def test_an_empty_result_says_why(browser, samples):
    noise = np.random.default_rng(1).normal(size=samples.expression.shape)
    results = eqtlnet.run(**samples.but(expression=samples.expression * 0 + noise).inputs)
    with opened(browser, results.path / "report.html") as page:
        expect(page.locator("#overview .notice")).to_contain_text("No eQTL passed")
        expect(page.locator("#network .notice")).to_contain_text("no gene has a cis-eQTL")


def test_a_shared_folder_still_gives_a_report(study, tmp_path, capsys):
    shutil.copytree(
        study.results.path, tmp_path / "a", ignore=shutil.ignore_patterns("individual*")
    )
    assert "renew it" in eqtlnet.network(study.results).summary()
    main(["report", str(tmp_path / "a")])
    assert "need the folder individual_level" in (tmp_path / "a" / "report.html").read_text("utf-8")
    earlier = (tmp_path / "a" / "report-with-figures.html").read_bytes()
    assert earlier == (study.results.path / "report.html").read_bytes()


def test_an_edge_list_opens_with_its_modules_terms(browser, tmp_path):
    edges = pd.DataFrame({"Source": np.repeat(["a", "b"], 12), "Target": range(24), "Weight": -1})
    edges.assign(Freq=np.resize([1, 0.6], 24)).to_csv(tmp_path / "edges.csv", index=False)
    (tmp_path / "sets.gmt").write_text("early\t\t" + "\t".join(map(str, range(12))))
    options = {"out": tmp_path / "a.html", "gene_sets": tmp_path / "sets.gmt", "tfs": ["a"]}
    with opened(browser, eqtlnet.explore(tmp_path / "edges.csv", **options)) as page:
        assert drawn(page) == 12
        page.select_option("#frequency", "0.5")
        assert page.evaluate("explorer.graph.edges('[?represses]').length") == 24
        assert page.evaluate("explorer.graph.nodes('[?isFactor]').data('label')") == "a"
        page.select_option("#module", label=page.locator("option:has-text('early')").inner_text())
        expect(page.locator("#panel .term")).to_contain_text("early (12 genes")
    with pytest.raises(eqtlnet.InputError, match="exists"):
        eqtlnet.explore(edges, out=tmp_path / "a.html")


def test_signets_rows_are_targets(browser, public, tmp_path):
    folder = public / "signet_example"
    frequency = np.loadtxt(folder / "netvis" / "signet_Afreq", delimiter=",")
    names = pd.read_csv(folder / "netvis" / "signet_net.genepos", sep=r"\s+", header=None)[0]
    with opened(browser, eqtlnet.explore(folder, out=tmp_path / "a.html")) as page:
        pairs = "explorer.network.passing(1, 0.8).map((e) => [e.to.gene_id, e.from.gene_id])"
        expected = names.to_numpy()[np.argwhere(frequency >= 0.8)].tolist()
        assert sorted(page.evaluate(pairs)) == sorted(expected)


def test_the_report_counts_the_donors_that_the_filters_left(tmp_path):
    data = single_cell(n_donors=50, n_cells=600)
    results = eqtlnet.report(data.map(min_genes=1, min_reads=1, min_cells=9))
    n_donors = (data.expression.obs["donor"].value_counts() >= 9).sum()
    assert n_donors < 45 and f"in {n_donors} donors" in (results.path / "report.html").read_text(
        "utf-8"
    )
