import re
from dataclasses import fields
from pathlib import Path

from eqtlnet import Settings
from eqtlnet.results.columns import EDGE_SCHEMA, gene_schema, pair_schema
from eqtlnet.settings import flag

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("usage.md"), re.DOTALL)[1], names)
    assert len(names["egenes"]) > 100 and len(names["later"].edges) == len(names["edges"]) > 50


def test_every_column_is_described():
    settings = Settings(dominance=True, permutations=100)
    schemas = pair_schema(settings, trans=True), gene_schema(settings), EDGE_SCHEMA
    assert [
        name for each in schemas for name in each.names if f"`{name}`" not in page("outputs.md")
    ] == []


def test_every_flag_in_the_manual_exists():
    files = "--expression --genotypes --genes --covariates --kinship --out --fdr --method --help"
    known = {flag(field.name) for field in fields(Settings)} | {
        *files.split(),
        "--keep-allele-order",
    }
    text = "".join(page(name) for name in ("usage.md", "inputs.md", "outputs.md", "method.md"))
    assert set(re.findall(r"--[a-z][a-z-]+", text)) <= known
