"""`Results` shows its groups and tables, at a prompt and in a notebook."""

import eqtlnet


def test_the_text_has_each_groups_counts_and_the_tables(cells):
    results = cells.map(no_qc=True)
    n_egenes = (results.genes["qvalue"] <= 0.05).sum()
    title, headings, counts, tables = repr(results).splitlines()
    assert title == f"Results of map in {results.path}"
    assert headings.split() == ["group", "donors", "cells", "genes", "eGenes"]
    assert counts.split() == ["all", "40", "400", "30", str(n_egenes)]
    assert tables == "Tables: genes, cis, trans"


def test_users_text_stays_text_in_a_notebook(cells, tmp_path):
    cells.expression.obs["type"] = ["<script>", "T"] * 200
    results = cells.map(no_qc=True, by="type", out=tmp_path / "<img>")
    for shown in (results, eqtlnet.compare(results)):
        page = shown._repr_html_()
        assert "&lt;script&gt;" in page
        assert "<script>" not in page
        assert "<img>" not in page


def test_a_dry_run_says_what_it_is(cells):
    assert repr(cells.map(no_qc=True, dry_run=True)).startswith("Results of a dry run")
