"""The results folder never loses anything, and never mixes two runs."""

import json
import shutil

import pandas as pd
import pytest

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.results.storage import folder
from tests.helpers.results import contents


@pytest.fixture
def inputs(cells, tmp_path):
    return write_cohort(cells.cohort, tmp_path / "inputs") | {
        "out": tmp_path / "out",
        "no_qc": True,
    }


def test_tables_have_the_promised_columns_even_when_empty(inputs):
    results = eqtlnet.run(**inputs, cis_only=True)
    pair = "group gene_id variant_id chrom pos ref alt af beta se stat df pvalue mlog10p"
    promised = {
        "cis": pair,
        "trans": pair + " qvalue",
        "genes": "group gene_id status n_donors n_variants variant_id pvalue qvalue qvalue_storey",
        "edges": "group regulator target effect se pvalue qvalue probability alternatives",
    }
    for name, columns in promised.items():
        assert set(columns.split()) <= set(pd.read_parquet(results.path / f"{name}.parquet"))
    assert len(results.trans) == 0
    assert len(results.record["inputs"]["genotypes"]) == 3


def test_only_the_individual_level_folder_names_donors(inputs):
    out = eqtlnet.run(**inputs).path
    for path, content in contents(out).items():
        named = any("donor12".encode(code) in content for code in ("utf-8", "utf-32-le"))
        assert named == (path.name == "fit-0.npz" and path.parent.name == "individual_level")


def test_the_same_run_is_not_redone_unless_that_is_asked(inputs):
    eqtlnet.run(**inputs)
    (inputs["out"] / "notes.txt").write_text("mine")
    before = contents(inputs["out"])
    assert "had this scan already" in eqtlnet.run(**inputs, threads=1).summary()
    assert contents(inputs["out"]) == before
    next((inputs["out"] / "cis.parquet").iterdir()).unlink()
    with pytest.raises(eqtlnet.InputError, match=r"not whole.*--overwrite"):
        eqtlnet.map(**inputs)
    results = eqtlnet.map(**inputs, overwrite=True)
    assert (inputs["out"] / "notes.txt").read_text() == "mine"
    with pytest.raises(eqtlnet.InputError, match="eqtlnet network"):
        _ = results.edges


def test_other_settings_need_overwrite(inputs):
    first = len(eqtlnet.map(**inputs).cis)
    before = contents(inputs["out"])
    with pytest.raises(eqtlnet.InputError, match="--overwrite"):
        eqtlnet.map(**inputs, window=1000)
    with pytest.raises(eqtlnet.InputError, match="too many"):
        eqtlnet.map(**inputs, factors=39, overwrite=True)
    with pytest.raises(eqtlnet.InputError, match="results of your own"):
        eqtlnet.demo(inputs["out"])
    assert contents(inputs["out"]) == before
    assert len(eqtlnet.map(**inputs, window=100_000, overwrite=True).cis) < first / 5


@pytest.mark.parametrize("name", ["genes.parquet", "run.json"])
def test_files_of_others_are_never_replaced(inputs, name):
    inputs["out"].mkdir()
    (inputs["out"] / name).write_text("{}")
    with pytest.raises(eqtlnet.InputError, match=name):
        eqtlnet.map(**inputs, overwrite=True)
    assert contents(inputs["out"]) == {inputs["out"] / name: b"{}"}


def test_two_runs_cannot_write_one_folder(inputs):
    eqtlnet.map(**inputs)
    with folder.locked(inputs["out"]), pytest.raises(eqtlnet.InputError, match="another run"):
        eqtlnet.map(**inputs, overwrite=True)


def test_a_run_stopped_while_moving_results_looks_unfinished_and_can_be_repeated(
    inputs, monkeypatch
):
    expected = eqtlnet.map(**inputs).cis
    rename = shutil.move

    def stop_at_cis(path, target):
        if path.parent.name == "cis.parquet":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(shutil, "move", stop_at_cis)
        eqtlnet.map(**inputs, overwrite=True)
    with pytest.raises(eqtlnet.InputError, match="no finished results"):
        eqtlnet.Results(inputs["out"])
    pd.testing.assert_frame_equal(eqtlnet.map(**inputs).cis, expected)


def test_a_newer_format_is_refused(inputs):
    results = eqtlnet.map(**inputs)
    (results.path / "run.json").write_text(json.dumps(results.record | {"format_version": 99}))
    with pytest.raises(eqtlnet.InputError, match="newer eqtlnet"):
        eqtlnet.network(results.path)


def test_a_temporary_folder_goes_with_its_results(samples):
    results = samples.map()
    path = results.path
    assert (path / "run.json").exists()
    del results
    assert not path.exists()


def test_a_later_step_keeps_a_file_of_the_users_that_has_its_name(inputs):
    results = eqtlnet.map(**inputs)
    (results.path / "edges.parquet").write_text("mine")
    with pytest.raises(eqtlnet.InputError, match="not written by eqtlnet"):
        eqtlnet.network(results)
    assert (results.path / "edges.parquet").read_text() == "mine"


def test_a_step_that_is_run_again_removes_what_was_made_from_it(inputs, tmp_path):
    (tmp_path / "peaks.bed").write_text("1\t0\t1500000\n")
    results = eqtlnet.enrich(eqtlnet.run(**inputs), annotations=tmp_path / "peaks.bed")
    assert "enrich" not in eqtlnet.finemap(results, seed=1).record
    assert not (results.path / "enrichment.parquet").exists()


def test_a_later_step_that_fails_leaves_the_scan(inputs, monkeypatch):
    def refuse(*arguments, **options):
        raise eqtlnet.InputError("no network")

    monkeypatch.setattr("eqtlnet.commands.eqtl.run.build_network", refuse)
    with pytest.raises(eqtlnet.InputError, match="steps before that are in"):
        eqtlnet.run(**inputs)
    assert len(eqtlnet.Results(inputs["out"]).cis) > 0
