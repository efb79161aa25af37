"""A run that is stopped goes on where it was, and gives the tables of one that was not."""

import errno
import os
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.cli.app import main
from eqtlnet.execute import checkpoints
from eqtlnet.execute.outcomes import save_outcome
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.results.storage import layout
from tests.helpers.assertions import assert_identical_folders
from tests.helpers.cohorts import regulated
from tests.helpers.shell import flags


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_cohort(regulated().cohort, tmp_path_factory.mktemp("in")) | {"no_qc": True}


@pytest.fixture
def saved(monkeypatch):
    """Counts the parts that are saved. The disk is full at every ``saved["every"]``th."""
    counts = Counter()
    state = {"every": 10**9, "calls": 0}

    def save(path, outcome):
        state["calls"] += 1
        if state["calls"] % state["every"] == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
        counts[path.name] += 1
        save_outcome(path, outcome)

    monkeypatch.setattr(checkpoints, "save_outcome", save)
    state["counts"] = counts
    return state


def until_done(command, **options):
    for stops in range(200):
        try:
            return command(**options), stops
        except OSError:
            assert not (options["out"] / layout.RECORD).exists()


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("run", {"permutations": 100, "method": "2spls", "bootstrap": 6}),
        ("run", {"model": "linear", "method": "signet", "bootstrap": 1, "cis_only": True}),
        ("interact", {"state": "state1", "trans": True}),
        ("interact", {"state": "state1", "method": "airqtl"}),
    ],
)
def test_a_full_disk_loses_no_part(inputs, saved, command, options, tmp_path):
    expected = getattr(eqtlnet, command)(**inputs, **options)
    saved["counts"].clear()
    saved["every"] = 7
    results, stops = until_done(getattr(eqtlnet, command), **inputs, **options, out=tmp_path)
    assert stops >= 2 and set(saved["counts"].values()) == {1}
    assert_identical_folders(results, expected)


def test_killed_at_random_moments(inputs, tmp_path):
    """Each kill comes just after some more parts are seen, or in the steps that follow them."""
    options = inputs | {"method": "2spls", "bootstrap": 40}
    rng = np.random.default_rng(0)
    times = {}
    expected = eqtlnet.run(**options)
    n_kills = 0
    command = [sys.executable, "-m", "eqtlnet", "run", *flags(options), f"--out={tmp_path}"]

    def parts():
        names = [os.path.join(folder, k) for folder, _, files in os.walk(tmp_path) for k in files]  # noqa: PTH118
        return {name for name in names if name.endswith(".part")}

    while not (tmp_path / layout.RECORD).exists():
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            n_new_parts = rng.integers(3, 20)
            while process.poll() is None and len(parts() - times.keys()) < n_new_parts:
                time.sleep(0.002)
            process.kill()
        n_kills += 1
        assert process.returncode in (0, -9)
        for name in parts():
            assert times.setdefault(name, changed := os.stat(name).st_mtime_ns) == changed  # noqa: PTH116
    assert n_kills > 2
    assert_identical_folders(eqtlnet.run(**options, out=tmp_path), expected)


def stopped(saved, after, **options):
    saved.update(every=after, calls=0)
    with pytest.raises(OSError, match="No space"):
        eqtlnet.map(**options)
    saved["every"] = 10**9


def test_a_stopped_run_is_not_taken_for_results_or_lost_to_other_settings(inputs, saved, tmp_path):
    stopped(saved, 12, **inputs, out=tmp_path)
    with pytest.raises(eqtlnet.InputError, match="same command resumes"):
        eqtlnet.network(tmp_path)
    with pytest.raises(eqtlnet.InputError, match="a stopped run from other"):
        eqtlnet.map(**inputs, out=tmp_path, maf=0.2)
    results = eqtlnet.map(**inputs, out=tmp_path, maf=0.2, overwrite=True)
    assert_identical_folders(results, eqtlnet.map(**inputs, maf=0.2))


def test_parts_are_not_used_once_a_large_input_is_touched(inputs, saved, tmp_path, monkeypatch):
    monkeypatch.setattr("eqtlnet.results.storage.provenance._PIECE_BYTES", 1024)
    stopped(saved, 12, **inputs, out=tmp_path)
    inputs["genotypes"].touch()
    assert eqtlnet.map(**inputs, out=tmp_path).record["n_parts_resumed"] == 0


def test_parts_that_are_damaged_or_were_cut_otherwise_are_made_again(
    inputs, saved, tmp_path, monkeypatch
):
    stopped(saved, 12, **inputs, out=tmp_path)
    for path in sorted(tmp_path.rglob("*.part"))[::2]:
        path.write_bytes(path.read_bytes()[:-9])
    monkeypatch.setattr("eqtlnet.commands.eqtl.genome_pass._N_PARTS", 2)
    assert_identical_folders(eqtlnet.map(**inputs, out=tmp_path), eqtlnet.map(**inputs))


def test_a_later_step_that_is_stopped_leaves_its_earlier_results(inputs, saved, tmp_path, capsys):
    before = eqtlnet.finemap(eqtlnet.map(**inputs, out=tmp_path)).finemap
    saved.update(every=3, calls=0)
    with pytest.raises(SystemExit):
        main(["finemap", str(tmp_path), "--seed=1"])
    assert "the same command will go on" in capsys.readouterr().err
    pd.testing.assert_frame_equal(eqtlnet.Results(tmp_path).finemap, before)
