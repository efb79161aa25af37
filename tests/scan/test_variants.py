"""Variants are filtered on the donors that are analysed."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers.assertions import assert_same_tables
from tests.helpers.results import all_pairs


def test_variants_are_filtered_on_the_analysed_donors(samples):
    calls = samples.dosages
    calls[0] = np.arange(40) >= 34
    calls[1] = np.arange(40) % 2
    calls[2] = 1 + calls[2] / 100
    calls[3] = np.nan
    samples.genotypes[samples.donors] = calls
    sex = pd.DataFrame({"sex": calls[1]}, samples.donors)
    results = samples.map(expression=samples.expression.iloc[:, :36], covariates=sex, trans_p=1)
    assert not {"snp1", "snp2", "snp3", "snp4"} & set(
        all_pairs(results).reset_index()["variant_id"]
    )
    removed = results.record["groups"][0]["removed"]["variants"]
    assert removed.pop("rare") == (np.abs(calls[:, :36].mean(axis=1) - 1) > 0.9).sum()
    assert removed == {"missing_calls": 1, "nearly_constant": 1, "explained_by_covariates": 1}


@pytest.mark.parametrize(
    "values", [[0, 0, 0.01, 0.003], [1]], ids=["nearly constant", "all heterozygous"]
)
def test_variants_that_hardly_vary_are_left_out(samples, values):
    samples.genotypes = samples.genotypes.astype(dict.fromkeys(samples.donors, float))
    expected = samples.map(genotypes=samples.genotypes[1:], maf=0)
    samples.genotypes.loc[0, samples.donors] = np.resize(values, 40)
    assert_same_tables(results := samples.map(maf=0), expected)
    assert results.record["groups"][0]["removed"]["variants"]["nearly_constant"] >= 1
