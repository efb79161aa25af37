"""Only eqtlnet's own files are replaced, when asked, and donors' data stay in one private place."""

import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from unittest.mock import Mock

import anndata
import numpy as np
import pandas as pd
import pytest
from cohorts import single_cell, stateful

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort

# Runs a command, and is killed when it first has donors' data on disk, or has drawn a table.
KILLED = """
import os, sys, numpy
from eqtlnet.cli.app import main
from eqtlnet.io import cohort_writer
from eqtlnet.io.export.files import ExportFolder

def then_die(function):
    return lambda *arguments, **options: (function(*arguments, **options), os.kill(os.getpid(), 9))

numpy.savez, ExportFolder.write = then_die(numpy.savez), then_die(ExportFolder.write)
cohort_writer.write_plink = then_die(cohort_writer.write_plink)
main(sys.argv[1:])
"""


@pytest.fixture
def inputs(tmp_path):
    data = single_cell(n_cells=800, cis_sd=1)
    return write_cohort(data.cohort, tmp_path / "in") | {"out": tmp_path / "out", "no_qc": True}


def flags(options):
    return [f"--{k.replace('_', '-')}" + f"={v}" * (v is not True) for k, v in options.items()]


def killed(*words):
    done = subprocess.run([sys.executable, "-c", KILLED, *map(str, words)], capture_output=True)
    assert done.returncode == -9, done.stderr


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


def test_a_touched_input_costs_nothing(inputs, monkeypatch):
    out = eqtlnet.run(**inputs).path
    before = contents(out)
    inputs["genes"].touch()
    eqtlnet.map(**inputs)
    monkeypatch.setattr("eqtlnet.results.storage.provenance._program", lambda: "a later commit")
    with pytest.raises(eqtlnet.InputError, match=r"from before eqtlnet.*--overwrite"):
        eqtlnet.map(**inputs)
    assert contents(out) == before


def test_overwrite_replaces_only_what_eqtlnet_wrote(inputs):
    out = eqtlnet.calibrate(eqtlnet.run(**inputs)).path
    mine = [
        out / name
        for name in (
            "calibration/notes.png",
            "individual_level/keys.tsv",
            "report.html",
            "cis.parquet/README",
        )
    ]
    for path in mine:
        path.write_text("mine")
    results = eqtlnet.map(**inputs, overwrite=True)
    assert set(contents(out)) == {
        *mine,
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
    assert {path.read_text() for path in mine} == {"mine"}


def test_the_demo_keeps_a_folder_of_the_users_that_has_its_name(tmp_path):
    (tmp_path / "demo_inputs").mkdir()
    (tmp_path / "demo_inputs" / "genes.tsv").write_text("mine")
    with pytest.raises(eqtlnet.InputError, match="not an empty folder"):
        eqtlnet.demo(tmp_path)


def test_no_output_may_be_an_input(tmp_path):
    inputs = write_cohort(stateful().cohort, tmp_path) | {"no_qc": True}
    cells, link, before = inputs["expression"], tmp_path / "link.h5ad", contents(tmp_path)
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


def test_killed_commands_leave_donors_data_only_in_the_private_folder(
    inputs, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    private = inputs["out"] / "individual_level"

    def assert_private():
        archives = list(tmp_path.rglob("*.npz"))
        assert archives and all(private in path.parents for path in archives)
        assert {path.stat().st_mode & 0o077 for path in (private, *archives)} == {0}

    killed("map", *flags(inputs), "--dry-run")
    assert_private()
    killed("map", *flags(inputs))
    assert_private()
    eqtlnet.map(**inputs)
    killed("calibrate", inputs["out"])
    assert_private()
    eqtlnet.signals(inputs["out"])
    assert not list(inputs["out"].rglob(".*"))


def test_later_steps_spill_into_the_private_folder(inputs, monkeypatch):
    results = eqtlnet.map(**inputs)
    monkeypatch.setattr("eqtlnet.execute.memory.MemoryPlan.genotypes", 0)
    monkeypatch.setattr("eqtlnet.execute.memory.MemoryPlan.trans_rows", 0)
    make = Mock(wraps=tempfile.TemporaryFile)
    monkeypatch.setattr(tempfile, "TemporaryFile", make)
    eqtlnet.finemap(results)
    assert {call.kwargs["dir"] for call in make.mock_calls} == {results.path / "individual_level"}


def test_covariates_that_name_donors_do_not_reach_the_record(cells):
    family = np.repeat(cells.donors[::4], 4)
    table = pd.DataFrame({"mother": family, "again": "of " + family}, cells.donors)
    table[f"is {cells.donors[30]}"] = np.arange(40) == 30
    results = cells.map(covariates=table, no_qc=True, genotype_pcs=0)
    assert results.record["groups"][0]["covariates"][-3:-1] == ["mother=level 10", "covariate 2"]
    text = (results.path / "run.json").read_text() + results.summary()
    assert [donor for donor in cells.donors if donor in text] == []


@pytest.mark.parametrize("command", ["export", "simulate"])
def test_a_folder_that_a_kill_left_looking_empty_is_filled(inputs, command, tmp_path):
    out = tmp_path / "filled"
    if command == "export":
        killed("export", eqtlnet.map(**inputs).path, "--out", out)
        eqtlnet.export(inputs["out"], out=out)
    else:
        killed("simulate", "--expression", inputs["expression"], "--no-qc", "--out", out)
        eqtlnet.simulate(inputs["expression"], no_qc=True, out=out)
    assert list(out.glob("genes.tsv")) and not list(out.glob(".*"))


@pytest.mark.parametrize("room", [2_000, 100_000])
def test_a_full_disk_stops_simulate_with_one_line(inputs, room, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    eqtlnet.simulate(inputs["expression"], no_qc=True, out=tmp_path / "compiled")
    words = ["simulate", "--expression", inputs["expression"], "--no-qc", "--out", inputs["out"]]
    done = subprocess.run(
        [sys.executable, "-m", "eqtlnet", *words],
        capture_output=True,
        text=True,
        preexec_fn=limit_files,
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    assert "make room" in done.stderr and not inputs["out"].exists()
