"""Results of the release 5e57929 open whole, and go through the later steps."""

import tarfile
from pathlib import Path

import pandas as pd
import pytest

import eqtlnet
from tests.helpers.paths import STORED


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    with tarfile.open(STORED / "format_1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", ["count", "linear", "interact", "compare"])
def test_every_table_opens(name):
    results = eqtlnet.Results(name)
    tables = sorted(Path(name).glob("*.parquet"))
    for path in tables:
        pd.testing.assert_frame_equal(getattr(results, path.stem), pd.read_parquet(path))
    assert len(eqtlnet.export(results, out="tables")) == len(tables) > 1
    assert name in results.summary()


def test_later_steps_give_the_tables_that_they_gave():
    results = eqtlnet.Results("count")
    before = {name: getattr(results, name) for name in ("finemap", "signals", "edges")}
    eqtlnet.signals(eqtlnet.network(eqtlnet.finemap(results)))
    for name, table in before.items():
        assert len(table)
        pd.testing.assert_frame_equal(getattr(results, name), table, rtol=1e-4)


@pytest.mark.parametrize("name", ["count", "linear", "interact"])
def test_the_later_steps_run(name):
    results = eqtlnet.finemap(name, genotypes="inputs/genotypes")
    eqtlnet.report(eqtlnet.calibrate(eqtlnet.signals(results)))
    assert len(results.credible_sets) and results.has_current_report


def test_a_missing_part_is_noticed_and_a_copy_is_not_read():
    expected = eqtlnet.Results("count").cis
    part = next(Path("count/cis.parquet").iterdir())
    part.with_name(f"{part.stem} (1).parquet").write_bytes(part.read_bytes())
    pd.testing.assert_frame_equal(eqtlnet.Results("count").cis, expected)
    part.unlink()
    with pytest.raises(eqtlnet.InputError, match=r"not whole, as cis\.parquet"):
        _ = eqtlnet.Results("count").cis


def test_a_new_scan_replaces_all_of_the_old_and_nothing_else():
    Path("count/individual_level/consent.txt").write_text("mine")
    inputs = "inputs/cells.h5ad", "inputs/genotypes", "inputs/genes.tsv"
    results = eqtlnet.map(*inputs, no_qc=True, out="count", overwrite=True)
    files = {
        path.relative_to("count").as_posix() for path in Path("count").rglob("*") if path.is_file()
    }
    assert files == {*results.record["files"], "run.json", "individual_level/consent.txt"}
