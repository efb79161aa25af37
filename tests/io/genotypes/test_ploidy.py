"""A single copy of a chromosome counts as two."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.formats import open_genotypes
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import chromosome_x
from tests.helpers.files import write_bgen, write_vcf


@pytest.mark.parametrize("fields", ["GT", "GT:DS"])
def test_one_copy_of_x_counts_as_two(samples, fields, tmp_path):
    samples.genotypes["chrom"] = "X"
    samples.genes["chrom"] = "chrX"
    spelt = {"GT": ["0", "0/1", "1"], "GT:DS": ["0:0", "0/1:1", "1:1"]}[fields]
    path = write_vcf(tmp_path / "g.vcf", samples, fields, lambda value: spelt[int(value)])
    assert_same_tables(samples.map(genotypes=path), samples.map())


def test_haploids_in_bgen_count_as_two(samples, tmp_path):
    males = np.arange(40) < 15
    samples.genotypes[samples.donors] = np.where(males, 2 * (samples.dosages > 0), samples.dosages)
    path = write_bgen(tmp_path / "g.bgen", samples, haploid=males)
    assert_same_tables(samples.map(genotypes=path), samples.map())


def read(path):
    file = open_genotypes(path)
    genotypes = file.load(np.arange(len(file.samples)), Scratch(1 << 30), lambda amount: None)
    return genotypes.dosages(np.arange(genotypes.n_variants))


def vcf(path, chrom, positions, fields, cells):
    """Write a record per row of ``cells``."""
    lines = [
        "##fileformat=VCFv4.2",
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="">',
        '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">',
        "\t".join(
            [
                "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT",
                *(f"d{k}" for k in range(len(cells[0]))),
            ]
        ),
    ]
    for pos, row in zip(positions, cells, strict=True):
        lines.append("\t".join([chrom, str(pos), ".", "A", "G", ".", ".", ".", fields, *row]))
    path.write_text("\n".join(lines) + "\n")
    return path


def test_one_copy_counts_as_two_beside_missing_calls(tmp_path):
    cells = [
        ["1:0.95", ".:.", "1|0:1", ".:0.6", ".:0.4", "1:."],
        ["0:0.05", "0/0:0", "1|1:2", "0/1:0.9", "1:0.9", "0:0"],
    ]
    dosages = read(vcf(tmp_path / "x.vcf", "chrX", [5_000_000, 6_000_000], "GT:DS", cells))
    expected = [[1.9, -1, 1, 0.6, 0.8, 2], [0.1, 0, 2, 0.9, 1.8, 0]]
    np.testing.assert_allclose(dosages.clip(-1), expected, atol=1e-6)


def test_a_haploid_autosome_has_the_scale_of_its_calls(tmp_path):
    dosages = read(vcf(tmp_path / "y.vcf", "4", [10], "GT:DS", [["1:0.9", "0:0.1", "1:."]]))
    np.testing.assert_allclose(dosages, [[1.8, 0.2, 2]], atol=1e-6)


@pytest.mark.parametrize("n_males", [0, 30, 60])
@pytest.mark.parametrize("is_doubled", [False, True])
def test_x_with_dosages_alone_is_from_0_to_2_in_everyone(n_males, is_doubled, tmp_path):
    positions, doubled, single = chromosome_x(n_males=n_males)
    written = (doubled if is_doubled else single).round(4)
    table = (
        pd.DataFrame(written).add_prefix("d").assign(variant_id=positions, chrom="X", pos=positions)
    )
    for source in (vcf(tmp_path / "x.vcf", "X", positions, "DS", written.astype(str)), table):
        np.testing.assert_allclose(read(source), doubled, atol=1e-4)


def test_too_little_of_x_to_tell_the_ploidy_is_refused(tmp_path):
    positions, _, single = chromosome_x()
    path = vcf(tmp_path / "x.vcf", "X", positions[50:54], "DS", single[50:54].astype(str))
    with pytest.raises(eqtlnet.InputError, match="keep GT beside DS"):
        read(path)


def test_x_is_coded_as_said(samples):
    samples.genotypes["chrom"] = samples.genotypes["chrom"].astype(str).replace("3", "chrX")
    assert "a single copy counts as 0 or 2" in samples.map().summary()
