"""The manual's examples run, and its commands, flags and links exist."""

import gzip
import os
import re
import shlex
from pathlib import Path

import pytest

import eqtlnet
from docs.make_tables import tables_page
from eqtlnet.cli.app import app, main
from tests.helpers.cohorts import single_cell
from tests.helpers.files import convert_vcf, write_vcf
from tests.helpers.paths import REPOSITORY

USER_PAGES = {path.name for path in REPOSITORY.glob("docs/*.md")} - {
    "benchmarks.md",
    "validation.md",
}


def page(name):
    return (REPOSITORY / "docs" / name).read_text("utf-8")


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def commands(name):
    """Yield the words of the page's own commands, with variables filled in."""
    for block in blocks(name, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("eqtlnet "):
                yield shlex.split(os.path.expandvars(line), comments=True)[1:]


def run_page(name):
    names = {}
    for words in commands(name):
        main(words)
    for block in blocks(name, "python"):
        exec(block, names)
    return names


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readme_runs(tmp_path):
    data = single_cell(n_cells=1600, n_genes=300, reads_per_gene=4)
    data.expression.obs["cell_type"] = ["B", "T"] * 800
    data.expression.write_h5ad("cells.h5ad")
    convert_vcf(write_vcf(tmp_path / "g.vcf", data), tmp_path / "cohort.vcf.gz")
    rows = (
        f'{g.chrom}\t.\tgene\t{g.start}\t{g.end}\t.\t+\t.\tgene_id "{g.gene_id}";\n'
        for g in data.genes.itertuples()
    )
    Path("genes.gtf.gz").write_bytes(gzip.compress("".join(rows).encode()))
    Path("donors.tsv").write_text("id\tage\n" + "".join(f"{d}\t{len(d)}\n" for d in data.donors))
    assert set(run_page("../README.md")["results"].cis["group"]) == {"B", "T"}


def test_the_tutorial_runs(public, monkeypatch):
    monkeypatch.setenv("DATA", str(public))
    names = run_page("tutorial.md")
    assert names["best"]["gene_id"] == "ENSG00000183172" and len(names["targets"]) > 50
    assert all(
        map(
            Path.exists,
            map(Path, ["cd4/report.html", "yeast/report.html", "for_cytoscape/all.graphml"]),
        )
    )


def test_the_python_examples_run():
    names = {}
    for block in (
        blocks("usage.md", "python")
        + blocks("sharing.md", "python")
        + blocks("cluster.md", "python")
    ):
        exec(block, names)
    assert len(names["egenes"]) > 100 and len(names["later"].edges) == len(names["edges"]) > 50
    assert Path("gene1.pdf").stat().st_size > 5000 and len(names["exported"]) > 10
    assert len(names["clustered"].edges) > 50


@pytest.mark.parametrize("name", sorted(USER_PAGES))
def test_commands_are_well_formed_and_links_lead_somewhere(name):
    for words in commands(name):
        app.parse_args(words, exit_on_error=False)
    for target, anchor in re.findall(r"\]\(([\w.]*)#?([\w-]*)\)", page(name)):
        titles = re.findall(r"(?m)^#+ (.*)", page(target or name))
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", k).lower().replace(" ", "-") for k in titles
        ]


def test_every_command_and_function_is_listed():
    names = {name for name in app if not name.startswith("-")}
    assert names == {name for name in eqtlnet.__all__ if name.islower()} - {"plot"}
    assert [
        name
        for name in eqtlnet.__all__
        if not re.search(rf"`(eqtlnet[. ])?{name}\b", page("usage.md"))
    ] == []


def test_every_flag_in_the_manual_exists():
    known_flags = {"--help", "--keep-allele-order", "--make-pgen"}  # the last two are PLINK's
    for command in (name for name in app if not name.startswith("-")):
        arguments = app[command].assemble_argument_collection()
        known_flags |= {name for argument in arguments for name in argument.names}
    text = "".join(map(page, USER_PAGES))
    assert set(re.findall(r"(?<!-)--[a-z][a-z0-9-]+(?:\.[a-z]+)?", text)) <= known_flags


def test_the_page_of_tables_is_the_registrys():
    assert page("tables.md") == tables_page(), "run make docs"
