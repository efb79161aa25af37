"""Donors' ids and data stay in the private folder."""

import tempfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort
from tests.helpers.cohorts import single_cell
from tests.helpers.shell import flags, run_until_killed


@pytest.fixture
def inputs(tmp_path):
    data = single_cell(n_cells=800, cis_sd=1)
    return write_cohort(data.cohort, tmp_path / "in") | {"out": tmp_path / "out", "no_qc": True}


def test_killed_commands_leave_donors_data_only_in_the_private_folder(
    inputs, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    private = inputs["out"] / "individual_level"

    def assert_private():
        archives = list(tmp_path.rglob("*.npz"))
        assert archives and all(private in path.parents for path in archives)
        assert {path.stat().st_mode & 0o077 for path in (private, *archives)} == {0}

    run_until_killed("map", *flags(inputs), "--dry-run")
    assert_private()
    run_until_killed("map", *flags(inputs))
    assert_private()
    eqtlnet.map(**inputs)
    run_until_killed("calibrate", inputs["out"])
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
