"""Tables of covariates with odd headers, codes and levels."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.files import write_table


@pytest.mark.parametrize("family", [None, "0", "the id", "a number"])
def test_covariates_with_no_header_keep_their_first_donor(samples, family, tmp_path):
    pcs = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)).round(5), samples.donors)
    table = pcs.reset_index(names="id")
    if family is not None:
        table.insert(
            0, "family", {"0": 0, "the id": table["id"], "a number": range(100, 140)}[family]
        )
    path = write_table(tmp_path / "p.eigenvec", table, sep=" ", header=False)
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=pcs.add_prefix("pc")))


@pytest.mark.parametrize(("ids", "code"), [("IID", -9), ("donor", -9), ("donor", -999)])
def test_a_code_for_missing_is_not_an_age(samples, ids, code):
    table = pd.DataFrame({ids: samples.donors, "age": [code, code, *range(20, 58)]})
    results = samples.map(covariates=table)
    assert results.record["study"]["removed"]["donors"] == {"missing_covariate": 2}
    assert_same_tables(results, samples.map(covariates=table[2:]))


def test_a_temperature_of_minus_nine_is_a_temperature(samples):
    table = pd.DataFrame({"donor": samples.donors, "celsius": range(-9, 31)})
    assert samples.map(covariates=table).record["study"]["n_donors"] == 40


def test_a_covariate_with_no_name_is_still_used(samples, tmp_path):
    table = pd.DataFrame(np.random.default_rng(6).normal(size=(40, 2)), samples.donors, ["a", "b"])
    header = ["", "", "b"]  # the first of these columns is empty
    path = write_table(
        tmp_path / "c.tsv", table.reindex(columns=["gap", "a", "b"]), index=True, header=header
    )
    assert_same_tables(samples.map(covariates=path), samples.map(covariates=table))


def test_a_level_that_is_spelt_in_two_ways(samples):
    sites = pd.DataFrame({"site": ["North"] + ["north", "south", "east"] * 13}, samples.donors)
    with pytest.raises(eqtlnet.InputError, match="both 'North' and 'north'"):
        samples.map(covariates=sites)
    assert (
        len(samples.map(covariates=sites, categorical="site").record["groups"][0]["covariates"])
        == 3
    )
