import re
from pathlib import Path

from eqtlnet import InteractionSettings, Settings
from eqtlnet.cli.app import app
from eqtlnet.results import columns

ROOT = Path(__file__).parents[1]
USER_PAGES = {path.name for path in ROOT.glob("docs/*.md")} - {"benchmarks.md", "validation.md"}


def page(name):
    return (ROOT / "docs" / name).read_text("utf-8")


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("usage.md"), re.DOTALL)[1], names)
    assert len(names["egenes"]) > 100 and len(names["later"].edges) == len(names["edges"]) > 50


def test_the_figures_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("sharing.md"), re.DOTALL)[1], names)
    assert (tmp_path / "gene1.pdf").stat().st_size > 5000 and len(names["files"]) > 10


def test_every_column_is_described():
    settings = Settings(dominance=True, permutations=100)
    schemas = [each for name, each in vars(columns).items() if name.endswith("_SCHEMA")]
    schemas += [columns.pair_schema(settings, trans=True), columns.gene_schema(settings)]
    for method in ("slopes", "airqtl"):
        settings = InteractionSettings(state="s", method=method)
        schemas.append(columns.interaction_schema(settings, trans=True))
    text = "".join(map(page, USER_PAGES))
    assert [name for each in schemas for name in each.names if f"`{name}`" not in text] == []


def test_every_flag_in_the_manual_exists():
    known = {"--help", "--keep-allele-order"}  # the second is PLINK's
    for command in (name for name in app if not name.startswith("-")):
        arguments = app[command].assemble_argument_collection()
        known |= {name for argument in arguments for name in argument.names}
    assert set(re.findall(r"--[a-z][a-z0-9-]+", "".join(map(page, USER_PAGES)))) <= known
