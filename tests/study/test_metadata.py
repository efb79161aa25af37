"""Cells, donors and covariates are joined by their ids, and never by chance."""

import anndata
import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import bulk, numbered_donors


def as_anndata(data, **obs):
    values = data.expression.to_numpy().T
    return anndata.AnnData(values, pd.DataFrame(obs).rename(index=str), data.expression[[]])


def test_rows_that_are_only_numbered_are_not_taken_for_donors(samples):
    data, ids = numbered_donors(samples)
    assert_same_tables(data.map(expression=as_anndata(data, individual=ids)), data.map())
    with pytest.raises(eqtlnet.InputError, match=r"numbered.*--donor.*'person'"):
        data.map(expression=as_anndata(data, person=ids))


def test_covariates_of_numbered_donors_do_not_go_to_numbered_cells(cells):
    ids = {donor: str(number) for number, donor in enumerate(cells.donors, 1)}
    ages = pd.DataFrame({"donor": [*ids, "x", "y"], "age": np.random.default_rng(0).random(42)})
    expected = cells.map(covariates=ages, no_qc=True)
    cells.expression.obs["donor"] = cells.expression.obs["donor"].map(ids)
    cells.expression.obs_names = [str(number) for number in range(400)]
    ages["donor"] = range(1, 43)
    results = cells.map(genotypes=cells.genotypes.rename(columns=ids), covariates=ages, no_qc=True)
    np.testing.assert_allclose(results.cis["beta"], expected.cis["beta"], atol=1e-6)


def test_donors_missing_from_any_input_are_left_out_and_counted(samples):
    age = pd.DataFrame({"age": np.arange(40.0)}, samples.donors)
    gappy = age.drop("donor2")
    gappy.loc["donor3"] = np.nan
    results = samples.map(genotypes=samples.genotypes.drop(columns="donor1"), covariates=gappy)
    assert_same_tables(
        results, samples.map(expression=samples.expression.iloc[:, 3:], covariates=age)
    )
    assert results.record["study"]["removed"]["donors"] == {
        "no_genotypes": 1, "no_covariates": 1, "missing_covariate": 1,
    }  # fmt: skip
    assert "'donor1'" in results.summary()
    assert "donor1" not in (results.path / "run.json").read_text()


def test_donors_with_no_calls_are_left_out():
    data = bulk(n_donors=60)
    kinship = pd.DataFrame(np.eye(60) + 0.1, data.donors, data.donors)
    genotypes = data.genotypes.assign(**dict.fromkeys(data.donors[:9], np.nan))
    results = data.map(genotypes=genotypes, kinship=kinship)
    assert results.record["study"]["removed"]["donors"] == {"no_calls": 9}
    expected = data.map(genotypes=genotypes.drop(columns=data.donors[:9]), kinship=kinship)
    assert_same_tables(results, expected)
    assert eqtlnet.finemap(results, max_p=1).record["finemap"]
