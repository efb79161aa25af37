"""A faulty file ends in one line that names it and the cause, and leaves no folder."""

import numpy as np
import pandas as pd
import pytest


def edit(path, old, new, count=-1):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, count))


@pytest.mark.parametrize("role", ["expression", "genotypes", "genes", "covariates"])
@pytest.mark.parametrize(
    "content", [None, b"", b"\x89\xff\x00 junk"], ids=["absent", "empty", "junk"]
)
def test_unreadable_file(input_paths, refusal, role, content):
    input_paths[role].unlink()
    if content is not None:
        input_paths[role].write_bytes(content)
    assert input_paths[role].name in refusal()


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


def test_chromosome_labels_that_cannot_be_matched(input_paths, refusal, cells):
    cells.genes.assign(chrom="IV").to_csv(input_paths["genes"], index=False)
    assert "('1', '2', '3') is one of the genes' ('IV')" in refusal()


def test_truncated_h5ad(input_paths, refusal):
    input_paths["expression"].write_bytes(input_paths["expression"].read_bytes()[:-3000])
    assert "cells.h5ad: is not a whole .h5ad" in refusal()


def test_normalised_values_point_to_the_counts(input_paths, refusal, cells):
    cells.expression.layers["counts"] = cells.expression.X.copy()
    cells.expression.X = cells.expression.X.log1p()
    cells.expression.write_h5ad(input_paths["expression"])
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
