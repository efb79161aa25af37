"""A sample sheet says which donor each sample or cell is from."""

import numpy as np
import pandas as pd
import pytest

import eqtlnet
from tests.helpers.assertions import assert_same_tables
from tests.helpers.cohorts import LABELS, bulk
from tests.helpers.files import write_table


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("columns", [["run", "person"], ["person", "run"]])
def test_a_sample_sheet_needs_no_header_or_order(samples, columns, header, tmp_path):
    sheet = pd.DataFrame({"run": [f"ERR{k}" for k in range(40)], "person": samples.donors})
    path = write_table(tmp_path / "s.txt", sheet[columns], header=header)
    renamed = samples.expression.set_axis(sheet["run"], axis=1)
    assert_same_tables(samples.map(expression=renamed.T, samples=path), samples.map())


def test_a_sample_sheet_renames_the_donors_of_cells(cells):
    expected = cells.map(no_qc=True)
    plink = "0_" + cells.donors
    sheet = pd.DataFrame({"ours": cells.donors, "theirs": plink})
    cells.genotypes.columns = [*LABELS, *plink]
    with pytest.raises(eqtlnet.InputError, match=r"FID_IID.*--samples"):
        cells.map()
    assert_same_tables(cells.map(no_qc=True, samples=sheet), expected)


def test_several_samples_of_a_donor_are_not_several_donors():
    data = bulk(n_donors=60)
    rng = np.random.default_rng(0)
    sheet = pd.DataFrame({"sample": [f"s{k}" for k in range(120)], "donor": [*data.donors] * 2})
    twice = pd.DataFrame(np.tile(data.expression, 2), data.expression.index, sheet["sample"])
    twice += rng.normal(0, 0.05, twice.shape)
    means = twice.T.groupby(sheet["donor"].to_numpy()).mean().T
    results = data.map(expression=twice, samples=sheet)
    expected = data.map(expression=means)
    for column in (
        "beta",
        "df",
        "pvalue",
    ):  # with two of each, the mixed model is that of the means
        np.testing.assert_allclose(results.cis[column], expected.cis[column], rtol=1e-5)
