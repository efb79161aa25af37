"""Droplets that are not one donor's single cell are left out."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers.assertions import assert_same_tables


def demultiplexed(cells):
    """Return the cells with no donors, and the table that has them."""
    table = pd.DataFrame(
        {"barcode": cells.expression.obs_names, "id": cells.expression.obs["donor"].array}
    )
    expression = cells.expression.copy()
    expression.obs = pd.DataFrame(index=expression.obs_names)
    return expression, table


def test_a_barcode_that_two_pools_share_is_not_given_to_one_donor(cells):
    expression, table = demultiplexed(cells)
    expression.obs_names = table["barcode"] = [*table["barcode"][:390], *table["barcode"][:10]]
    results = cells.map(expression=expression, samples=table[:390], no_qc=True)
    assert results.record["study"]["removed"]["cells"] == {"ambiguous_barcode": 20}
    assert_same_tables(results, cells.map(expression=cells.expression[10:390], no_qc=True))
    expression.obs["pool"] = table["pool"] = np.repeat(["a", "b"], 200)
    assert_same_tables(
        cells.map(expression=expression, samples=table, no_qc=True), cells.map(no_qc=True)
    )


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("DROPLET.TYPE", ["SNG", "DBL", "AMB"]),
        ("BEST", ["SNG-a", "DBL-a-b-0.5", "AMB-a-b-a/b"]),
        ("status", ["singlet", "doublet", "unassigned"]),
        ("donor_id", ["someone", "doublet", "unassigned"]),
    ],
)
def test_droplets_that_are_no_singlets_are_left_out(cells, column, words):
    expression, table = demultiplexed(cells)
    kind = np.resize([0, 0, 0, 1, 0, 0, 0, 2], 400)
    table[column] = np.array(words)[kind]
    results = cells.map(expression=expression, samples=table, no_qc=True)
    assert results.record["study"]["removed"]["cells"] == {"not_a_singlet": 100}
    assert_same_tables(results, cells.map(expression=cells.expression[kind == 0], no_qc=True))


def test_a_test_result_named_negative_is_no_droplet_type(cells):
    cells.expression.obs["serology"] = np.resize(["negative", "positive", "ambiguous"], 400)
    assert cells.map(no_qc=True).record["study"]["removed"]["cells"] == {}
