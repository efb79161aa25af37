"""Only eqtlnet's own files are replaced, and only when that is asked."""

import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import anndata
import pytest

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.results.storage import provenance
from tests.helpers.cohorts import single_cell, stateful
from tests.helpers.results import contents
from tests.helpers.shell import run_until_killed


@pytest.fixture
def inputs(tmp_path):
    data = single_cell(n_cells=800, cis_sd=1)
    return write_cohort(data.cohort, tmp_path / "in") | {"out": tmp_path / "out", "no_qc": True}


def test_a_touched_input_costs_nothing(inputs, monkeypatch):
    out = eqtlnet.run(**inputs).path
    before = contents(out)
    inputs["genes"].touch()
    eqtlnet.map(**inputs)
    monkeypatch.setattr(
        "eqtlnet.results.storage.provenance._source_digest", lambda: "a later commit"
    )
    with pytest.raises(eqtlnet.InputError, match=r"from before eqtlnet.*--overwrite"):
        eqtlnet.map(**inputs)
    assert contents(out) == before


def test_overwrite_replaces_only_what_eqtlnet_wrote(inputs):
    out = eqtlnet.calibrate(eqtlnet.run(**inputs)).path
    user_files = [
        out / name
        for name in (
            "calibration/notes.png",
            "individual_level/keys.tsv",
            "report.html",
            "cis.parquet/README",
        )
    ]
    for path in user_files:
        path.write_text("mine")
    results = eqtlnet.map(**inputs, overwrite=True)
    assert set(contents(out)) == {
        *user_files,
        out / "run.json",
        *(out / file for file in results.record["files"]),
    }
    for write in (lambda: eqtlnet.report(out), lambda: eqtlnet.run(**inputs, overwrite=True)):
        with pytest.raises(
            eqtlnet.InputError, match=r"report\.html.* (not written by|did not write)"
        ):
            write()
    (out / "calibration" / "genotypes.png").write_text("mine")
    with pytest.raises(eqtlnet.InputError, match="not written by eqtlnet"):
        eqtlnet.calibrate(out)
    assert {path.read_text() for path in user_files} == {"mine"}


def test_no_output_may_be_an_input(tmp_path):
    inputs = write_cohort(stateful().cohort, tmp_path) | {"no_qc": True}
    cells = inputs["expression"]
    link = tmp_path / "link.h5ad"
    before = contents(tmp_path)
    link.symlink_to(cells)
    dynamic = eqtlnet.interact(**inputs, state="state1")
    scan = eqtlnet.signals(eqtlnet.map(**inputs, out=tmp_path / "scan"))
    pairs = scan.path / "signals.parquet"
    for write in (
        lambda: eqtlnet.states(cells, out=cells),
        lambda: eqtlnet.states(link, out=cells, overwrite=True),
        lambda: eqtlnet.states(anndata.read_h5ad(cells, backed="r"), out=cells, overwrite=True),
        lambda: eqtlnet.effects(dynamic, out=cells, overwrite=True),
        lambda: eqtlnet.interact(
            **inputs, state="state1", pairs=pairs, out=scan.path, overwrite=True
        ),
    ):
        with pytest.raises(eqtlnet.InputError, match="is an input"):
            write()
    assert before.items() <= contents(tmp_path).items() and pairs.exists()


def test_a_report_keeps_its_figures_when_the_genotypes_have_moved(inputs, tmp_path):
    page = eqtlnet.run(**inputs).path / "report.html"
    before = page.read_text("utf-8")
    moved = shutil.move(tmp_path / "in", tmp_path / "moved")
    with pytest.raises(eqtlnet.InputError, match="--genotypes"):
        eqtlnet.report(page.parent)
    assert page.read_text("utf-8") == before
    eqtlnet.report(page.parent, genotypes=moved / "genotypes")
    assert (
        page.read_text("utf-8").count("Expression by genotype")
        == before.count("Expression by genotype")
        > 0
    )


@pytest.mark.parametrize("command", ["export", "simulate"])
def test_a_folder_that_a_kill_left_looking_empty_is_filled(inputs, command, tmp_path):
    out = tmp_path / "filled"
    if command == "export":
        run_until_killed("export", eqtlnet.map(**inputs).path, "--out", out)
        eqtlnet.export(inputs["out"], out=out)
    else:
        run_until_killed("simulate", "--expression", inputs["expression"], "--no-qc", "--out", out)
        eqtlnet.simulate(inputs["expression"], no_qc=True, out=out)
    assert list(out.glob("genes.tsv")) and not list(out.glob(".*"))


@pytest.mark.parametrize("max_bytes", [2_000, 100_000])
def test_a_full_disk_stops_simulate_with_one_line(inputs, max_bytes, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    eqtlnet.simulate(inputs["expression"], no_qc=True, out=tmp_path / "compiled")
    words = ["simulate", "--expression", inputs["expression"], "--no-qc", "--out", inputs["out"]]
    process = subprocess.run(
        [sys.executable, "-m", "eqtlnet", *words],
        capture_output=True,
        text=True,
        preexec_fn=limit_files,
    )
    assert process.returncode == 1 and process.stderr.count("\n") == 1, process.stderr
    assert "make room" in process.stderr and not inputs["out"].exists()


def test_a_runs_stamp_depends_on_every_module(monkeypatch):
    hashed_files = []

    def note_file(path):
        hashed_files.append(path)
        return b""

    monkeypatch.setattr(Path, "read_bytes", note_file)
    provenance._source_digest.__wrapped__()
    assert set(hashed_files) == set(Path(eqtlnet.__file__).parent.rglob("*.py"))
