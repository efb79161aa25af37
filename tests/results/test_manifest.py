"""A folder is read only if it has the very files that its record lists."""

import json
import shutil

import pandas as pd
import pytest

import eqtlnet
from tests.helpers.cohorts import loci
from tests.helpers.files import write_bed, write_table


@pytest.fixture
def data(tmp_path):
    data = loci(n_donors=100, n_genes=36, width=20, effects=(1.5,))
    return data.but(
        expression=write_table(tmp_path / "e.tsv", data.expression, index=True),
        genes=write_table(tmp_path / "genes.tsv", data.genes),
    )


@pytest.fixture
def scan(data, tmp_path):
    return data.map(genotypes=write_bed(tmp_path / "g.bed", data), out=tmp_path / "out")


def test_a_folder_that_lacks_a_part_is_refused_by_name(scan, tmp_path):
    part = sorted((scan.path / "cis.parquet").iterdir())[1]
    part.unlink()
    for use in (
        lambda: scan.cis,
        lambda: eqtlnet.export(scan, out=tmp_path / "x"),
        lambda: eqtlnet.finemap(scan),
    ):
        with pytest.raises(eqtlnet.InputError, match=f"{part.name} is missing"):
            use()


def test_a_table_of_another_run_is_refused(data, scan):
    other = data.map(window=5000)
    shutil.copy(other.path / "genes.parquet", scan.path)
    with pytest.raises(eqtlnet.InputError, match=r"genes\.parquet is not as eqtlnet wrote it"):
        _ = scan.genes


def test_other_programs_files_among_the_parts_are_not_read(scan, tmp_path):
    expected = scan.cis
    part = next((scan.path / "cis.parquet").iterdir())
    shutil.copy(part, part.with_name(f"{part.stem}-1.parquet"))
    part.with_name("Thumbs.db").write_text("x")
    pd.testing.assert_frame_equal(eqtlnet.Results(scan.path).cis, expected)
    eqtlnet.export(scan.path, out=tmp_path / "x")
    assert len(pd.read_csv(tmp_path / "x" / "cis.tsv.gz", sep="\t")) == len(expected)


def test_a_record_cannot_name_files_outside_its_folder(scan):
    record = scan.record | {"files": {"../e.tsv": 1}}
    (scan.path / "run.json").write_text(json.dumps(record))
    with pytest.raises(eqtlnet.InputError, match="does not write"):
        eqtlnet.Results(scan.path)
