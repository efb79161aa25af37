"""Fisher's exact test, against SciPy, and its stratified form."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from eqtlnet.stats.contingency import fisher_test, stratified_fisher_pvalue


def test_fishers_test_and_its_matched_form():
    rng = np.random.default_rng(0)
    strata = rng.integers(5, size=600)
    is_in_set, has_property = rng.random((2, 600)) < 0.1 + strata / 5
    expected = stats.fisher_exact(pd.crosstab(is_in_set, has_property), "greater")
    result = fisher_test(is_in_set, has_property)
    assert (result["odds_ratio"], result["pvalue"]) == pytest.approx(tuple(expected))
    assert stratified_fisher_pvalue(is_in_set, has_property, strata * 0) == pytest.approx(
        expected.pvalue, rel=1e-6
    )
    assert (
        expected.pvalue < 1e-6 and stratified_fisher_pvalue(is_in_set, has_property, strata) > 0.01
    )
