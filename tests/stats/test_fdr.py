"""False discovery rates, against R, SciPy and plain versions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eqtlnet.stats.fdr import benjamini_hochberg, storey_pi0
from tests.helpers.paths import STORED


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=30))
def test_benjamini_hochberg_skips_missing_pvalues(values):
    pvalues = np.array(values)
    known, qvalues = ~np.isnan(pvalues), benjamini_hochberg(pvalues)
    np.testing.assert_array_equal(np.isnan(qvalues), ~known)
    np.testing.assert_allclose(
        qvalues[known], stats.false_discovery_control(pvalues[known]), atol=1e-300
    )


@pytest.mark.parametrize("pvalues", [[], [0.9] * 11, [1e-9] * 500])
def test_storey_falls_back_to_benjamini_hochberg(pvalues):
    assert storey_pi0(np.array(pvalues)) == 1


def test_qvalues_match_r():
    table = pd.read_csv(STORED / "storey.tsv", sep="\t")
    pvalues = table["p"].to_numpy()
    np.testing.assert_allclose(benjamini_hochberg(pvalues), table["bh"], rtol=1e-9)
    np.testing.assert_allclose(storey_pi0(pvalues) * table["bh"], table["storey"], rtol=2e-3)
