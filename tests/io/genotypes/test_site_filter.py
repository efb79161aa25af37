"""Sites that a file marks as failed or poorly imputed are left out."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.files import write_pgen, write_table, write_vcf


def with_column(path, column, values):
    """Set a column of a VCF's records."""
    lines = path.read_text().splitlines()
    header = [line for line in lines if line.startswith("#")]
    records = [line.split("\t") for line in lines[len(header) :]]
    for record, value in zip(records, values, strict=True):
        record[column] = value
    path.write_text("\n".join([*header, *map("\t".join, records)]) + "\n")


@pytest.mark.parametrize("kind", ["vcf", "pgen"])
def test_failed_and_poorly_imputed_variants_are_left_out(samples, kind, tmp_path):
    filters = ["PASS", "VQSRTranche99", ".", "PASS;GENOTYPED", "PASS", "PASS"] * 15
    info = ["R2=0.3", "R2=1", "AF=0.1;DR2=0.05", ".", "ER2=0.01;R2=0.9", "INFO=0.2"] * 15
    if kind == "vcf":
        path = write_vcf(tmp_path / "g.vcf", samples)
        with_column(path, 6, filters)
        with_column(path, 7, info)
    else:
        path = write_pgen(tmp_path / "g", samples)
        table = pd.read_csv(tmp_path / "g.pvar", sep="\t", skiprows=1)
        write_table(tmp_path / "g.pvar", table.assign(FILTER=filters, INFO=info))
    results = samples.map(genotypes=path)
    removed = results.record["study"]["removed"]["variants"]
    assert removed == {"failed_filter": 15, "poorly_imputed": 30}
    passing = samples.genotypes[np.isin(np.arange(90) % 6, [0, 3, 4])]
    assert_same_tables(results, samples.map(genotypes=passing))
    assert set(eqtlnet.finemap(results, max_p=1).finemap["variant_id"]) <= set(
        passing["variant_id"]
    )
    assert_same_tables(samples.map(genotypes=path, min_r2=0, keep_failed=True), samples.map())
