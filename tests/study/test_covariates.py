"""The design's covariates are reported, and impossible ones refused."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables


def test_having_no_covariates_is_said_and_the_design_is_stored(samples):
    assert "Adjusted for: no covariates" in samples.map().summary()
    ages = pd.DataFrame({"age": np.arange(40) % 7}, samples.donors)
    assert samples.map(covariates=ages).record["groups"][0]["covariates"] == ["age"]


def test_a_covariate_with_a_level_per_cell(cells):
    cells.expression.obs["barcode"] = cells.expression.obs_names
    for option in ("adjust", "batch", "by"):
        with pytest.raises(eqtlnet.InputError, match="400"):
            cells.map(**{option: "barcode"}, no_qc=True)


def test_a_batch_may_be_a_column_of_the_covariates(cells):
    pools = pd.DataFrame({"pool": np.arange(40) % 5}, cells.donors)
    cells.expression.obs["lane"] = pools["pool"].to_numpy()[cells.cohort.donor_of_cell]
    expected = cells.map(batch="lane", no_qc=True)
    assert_same_tables(cells.map(batch="pool", covariates=pools, no_qc=True), expected)
    linear = {"model": "linear", "no_qc": True}
    assert_same_tables(
        cells.map(batch="lane", **linear), cells.map(adjust="lane", categorical="lane", **linear)
    )
    with pytest.raises(eqtlnet.InputError, match="no cell column 'run' for --batch"):
        cells.map(batch="run")


def test_donors_who_lack_different_covariates_are_all_counted(samples):
    table = pd.DataFrame(np.random.default_rng(0).random((40, 2)), samples.donors, ["age", "bmi"])
    table.iloc[[0, 1], 0] = np.nan
    table.iloc[2, 1] = np.nan
    study = samples.map(covariates=table).record["study"]
    assert study["removed"]["donors"] == {"missing_covariate": 3}
    assert study["n_donors"] == 37


def test_several_batch_columns_are_refused(cells):
    cells.expression.obs["pool"] = cells.expression.obs["lane"] = np.resize(["a", "b"], 400)
    with pytest.raises(eqtlnet.InputError, match="--batch takes one column"):
        cells.map(batch="pool,lane", no_qc=True)
