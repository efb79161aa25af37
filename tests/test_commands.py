import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
from cohorts import assert_same_tables

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort


def test_demo_finds_most_of_the_truth(tmp_path, capsys):
    main(["demo", "--out", str(tmp_path)])
    scores = re.findall(
        r"Found (\d+) of the (\d+) true .*; (\d+) of the (\d+)", capsys.readouterr().out
    )
    assert len(scores) == 2
    for found, true, false, reported in [map(int, score) for score in scores]:
        assert found > 0.6 * true and false < 0.12 * reported


def test_commands_give_the_tables_of_the_functions(cells, tmp_path, capsys):
    files = [
        word
        for name, path in write_cohort(cells.cohort, tmp_path).items()
        for word in (f"--{name}", str(path))
    ]
    flags = [
        "--no-qc",
        "--trans-p",
        "0.01",
        "--genotype-pcs",
        "1",
        "--kinship",
        "estimate",
    ]
    main(["run", *files, *flags, "--fdr", "0.2", "--out", str(tmp_path / "a")])
    main(["map", *files, *flags, "--out", str(tmp_path / "b")])
    main(["network", str(tmp_path / "b"), "--method", "iv", "--fdr", "0.2"])
    assert capsys.readouterr().out.count("Network:") == 2
    expected = cells.map(no_qc=True, trans_p=0.01, genotype_pcs=1, kinship="estimate")
    for name in "ab":
        assert_same_tables(eqtlnet.Results(tmp_path / name), expected)
        assert eqtlnet.Results(tmp_path / name).record["network"]["fdr"] == 0.2


def test_a_terminal_shows_progress_bars(samples, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    samples.map()
    assert "Testing variants" in capsys.readouterr().err
    samples.map(quiet=True)
    assert capsys.readouterr().err == ""


def test_help_loads_no_heavy_library():
    script = (
        "import sys; from eqtlnet.cli.app import main; main(['map', '--help']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "--trans-p" in printed
    assert not {"numpy", "pandas", "numba", "scipy"} & set(printed.split())


@pytest.mark.parametrize(
    "name", [name for name in eqtlnet.__all__ if name.islower() and name != "plot"]
)
def test_public_functions_take_few_positional_arguments(name):
    parameters = inspect.signature(getattr(eqtlnet, name)).parameters.values()
    assert sum(each.kind == each.POSITIONAL_OR_KEYWORD for each in parameters) <= 3


def test_imports_run_one_way():
    layers = (
        "execute stats expression cell_states models scan finemapping networks simulation io study "
        "results plots page exports pipeline cli"
    )
    order, root = layers.split(), Path(eqtlnet.__file__).parent
    for path in root.glob("*/**/*.py"):
        own = order.index(path.relative_to(root).parts[0])
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("eqtlnet."):
                assert node.module.split(".")[1] not in order[own + 1 :], (
                    f"{path} imports {node.module}"
                )
