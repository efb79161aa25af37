"""Each fault ends in one line that names the file and the cause, and leaves no folder."""

import numpy as np
import pandas as pd
import pytest

from eqtlnet.cli.app import main
from eqtlnet.io.cohort_writer import write_cohort


@pytest.fixture
def files(cells, tmp_path):
    paths = write_cohort(cells.cohort, tmp_path)
    paths["covariates"] = tmp_path / "covariates.tsv"
    table = pd.DataFrame({"id": cells.donors, "age": np.arange(20, 60)})
    table.to_csv(paths["covariates"], sep="\t", index=False)
    return paths


@pytest.fixture
def refusal(files, tmp_path, capfd):
    def run(*flags, qc=False, **changed):
        named = {"out": tmp_path / "out"} | files | changed
        given = [word for name, path in named.items() if path for word in (f"--{name}", str(path))]
        with pytest.raises(SystemExit) as stop:
            main(["map", *given, *map(str, flags), *["--no-qc"] * (not qc)])
        lines = capfd.readouterr().err.splitlines()
        assert stop.value.code != 0 and len(lines) == 1 and not (tmp_path / "out").exists()
        return lines[0]

    return run


def edit(path, old, new, count=-1):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, count))


@pytest.mark.parametrize("role", ["expression", "genotypes", "genes", "covariates"])
@pytest.mark.parametrize(
    "content", [None, b"", b"\x89\xff\x00 junk"], ids=["absent", "empty", "junk"]
)
def test_unreadable_file(files, refusal, role, content):
    files[role].unlink()
    if content is not None:
        files[role].write_bytes(content)
    assert files[role].name in refusal()


EDITS = {
    "no ids in common": (
        "genotypes.fam",
        "\tdonor",
        "\tfam_donor",
        ["'donor1'", "'fam_donor1'", "FID_IID"],
    ),
    "repeated sample": (
        "genotypes.fam",
        "\tdonor2\t",
        "\tdonor1\t",
        ["genotypes", "'donor1' more than once"],
    ),
    "other donor ids": ("covariates.tsv", "donor", "x", ["covariates.tsv", "'x1'", "'donor1'"]),
    "repeated donor": (
        "covariates.tsv",
        "donor2\t",
        "donor1\t",
        ["covariates.tsv", "more than once"],
    ),
    "word among numbers": (
        "covariates.tsv",
        "\t33",
        "\tunknown",
        ["covariates.tsv", "'age'", "'unknown'"],
    ),
    "ambiguous comma": ("covariates.tsv", "\t33", "\t1,234", ["covariates.tsv", "'1,234'"]),
    "other minus sign": ("covariates.tsv", "\t", "\t−", ["covariates.tsv", "plain numbers"]),
    "ragged row": ("genes.tsv", "gene9\t", "gene9\t\t", ["genes.tsv", "gene9", "6 fields"]),
    "missing column": ("genes.tsv", "chrom", "place", ["genes.tsv", "'chrom'"]),
    "other gene ids": ("genes.tsv", "\ngene", "\nENSG", ["genes.tsv", "'ENSG1'", "'gene1'"]),
    "bad position": ("genotypes.bim", "snp9\t0\t", "snp9\t0\tx", ["genotypes.bim", "not a number"]),
    "extra variant": (
        "genotypes.bim",
        "1\tsnp1\t",
        "1\ts\t0\t1\tA\tC\n1\tsnp1\t",
        ["genotypes.bed", "91 variants"],
    ),
}


@pytest.mark.parametrize("fault", EDITS)
def test_faulty_content(refusal, tmp_path, fault):
    name, old, new, expected = EDITS[fault]
    edit(tmp_path / name, old, new)
    message = refusal()
    assert all(words in message for words in expected), message


@pytest.mark.parametrize(
    "flags, expected",
    [
        (
            ["--donor", "person"],
            "has no cell column 'person' for --donor; its cell columns are: 'donor'",
        ),
        (["--by", "type"], "no cell column 'type' for --by"),
        (["--adjust", "donor"], "39 donor-level covariates are too many for 40 donors"),
        (["--layer", "counts"], "--layer can be 'X'"),
        (["--depth", "donor"], "must hold positive numbers"),
        (["--categorical", "age"], "has 40 different values"),
        (["--normalize", "tmm"], "is for samples, not cells"),
        (["--normalize", "sqrt"], "sqrt"),
        (["--maf", "5"], "--maf must be a number from 0 to 0.5"),
        (["--threads", "0"], "--threads"),
        (["--permutations", "9"], "at least 100"),
        (["--factors", "38"], "too many"),
        (["--memory", "6"], "with a unit"),
        (["--memory", "100M"], "too small"),
        (["--kinship", "yes"], "--kinship must be a file or"),
        (["--unheard-of"], "--unheard-of"),
    ],
)
def test_faulty_option(refusal, flags, expected):
    assert expected in refusal(*flags)


def test_quality_control_that_would_remove_most_cells(refusal):
    assert "400 of them by --min-genes 100" in refusal(qc=True)


def test_genes_are_required(refusal):
    assert "--genes" in refusal(genes=None)


def test_chromosome_labels_that_cannot_be_matched(files, refusal, cells):
    cells.genes.assign(chrom="IV").to_csv(files["genes"], index=False)
    assert "('1', '2', '3') is one of the genes' ('IV')" in refusal()


def test_truncated_h5ad(files, refusal):
    files["expression"].write_bytes(files["expression"].read_bytes()[:-3000])
    assert "cells.h5ad: is not a whole .h5ad" in refusal()


def test_normalised_values_point_to_the_counts(files, refusal, cells):
    cells.expression.layers["counts"] = cells.expression.X.copy()
    cells.expression.X = cells.expression.X.log1p()
    cells.expression.write_h5ad(files["expression"])
    assert "counts are in --layer 'counts'" in refusal("--normalize", "normalisr")


@pytest.mark.parametrize(
    "value, expected",
    [(-1, "the dosage -1"), (3, "the dosage 3"), ("AG", "'AG' in column 'donor2'")],
)
def test_impossible_dosage(refusal, cells, tmp_path, value, expected):
    table = cells.genotypes.astype(object)
    table.loc[70, "donor2"] = value
    table.to_csv(tmp_path / "g.csv", index=False)
    assert expected in refusal(genotypes=tmp_path / "g.csv")


def test_no_variant_passes(refusal, cells, tmp_path):
    cells.genotypes.assign(**dict.fromkeys(cells.donors, 0)).to_csv(tmp_path / "g.csv", index=False)
    assert "no variant can be tested (90 rare)" in refusal(genotypes=tmp_path / "g.csv")


@pytest.mark.parametrize(
    "entry, expected", [((0.5, 0), "not symmetric"), ((3, 3), "not positive semidefinite")]
)
def test_impossible_kinship(refusal, cells, tmp_path, entry, expected):
    kinship = pd.DataFrame(np.eye(40), cells.donors, cells.donors)
    kinship.iloc[0, 1], kinship.iloc[1, 0] = entry
    kinship.to_csv(tmp_path / "k.csv")
    assert f"k.csv: the kinship matrix is {expected}" in refusal(kinship=tmp_path / "k.csv")


def test_out_is_a_file(refusal, files):
    assert "cannot be made as a folder" in refusal(out=files["genes"])
