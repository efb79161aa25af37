"""False discovery rates, against R, SciPy and plain versions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eqtlnet.stats.fdr import PooledQvalues, benjamini_hochberg, bh_threshold, storey_pi0
from tests.helpers.paths import STORED


@given(st.lists(st.floats(0, 1) | st.just(np.nan), max_size=30))
def test_benjamini_hochberg_skips_missing_pvalues(values):
    pvalues = np.array(values)
    is_known = ~np.isnan(pvalues)
    qvalues = benjamini_hochberg(pvalues)
    np.testing.assert_array_equal(np.isnan(qvalues), ~is_known)
    np.testing.assert_allclose(
        qvalues[is_known], stats.false_discovery_control(pvalues[is_known]), atol=1e-300
    )


@pytest.mark.parametrize("pvalues", [[], [0.9] * 11, [1e-9] * 500])
def test_storey_falls_back_to_benjamini_hochberg(pvalues):
    assert storey_pi0(np.array(pvalues)) == 1


def test_qvalues_match_r():
    table = pd.read_csv(STORED / "storey.tsv", sep="\t")
    pvalues = table["p"].to_numpy()
    np.testing.assert_allclose(benjamini_hochberg(pvalues), table["bh"], rtol=1e-9)
    np.testing.assert_allclose(storey_pi0(pvalues) * table["bh"], table["storey"], rtol=2e-3)


def mixed_pvalues(n_signals):
    """Return 200 p-values in random order, of which ``n_signals`` tend to be small."""
    rng = np.random.default_rng(n_signals)
    pvalues = rng.random(200)
    pvalues[:n_signals] **= 12
    return rng.permutation(pvalues)


@pytest.mark.parametrize("fdr", [0.01, 0.05, 0.2])
@pytest.mark.parametrize("n_signals", [10, 60, 200])
def test_the_threshold_is_that_of_the_step_up_procedure(n_signals, fdr):
    pvalues = mixed_pvalues(n_signals)
    limits = fdr * np.arange(1, 201) / 200
    expected = limits[np.sort(pvalues) <= limits].max()
    is_discovery = stats.false_discovery_control(pvalues) <= fdr
    threshold = bh_threshold(fdr, is_discovery.sum(), 200)
    assert threshold == pytest.approx(expected)
    np.testing.assert_array_equal(pvalues <= threshold, is_discovery)


def test_with_no_discovery_the_threshold_is_bonferronis():
    assert bh_threshold(0.05, 0, 200) == 0.05 / 200
    assert bh_threshold(0.05, 0, 0) == 0.05


def test_pooled_qvalues_are_those_of_all_parts_together():
    pvalues = mixed_pvalues(60)
    expected = stats.false_discovery_control(pvalues)
    boundaries = [0, 30, 30, 31]  # which leave two parts empty
    pooled = PooledQvalues.from_parts(np.split(pvalues, boundaries), 200)
    for index, expected_part in enumerate(np.split(expected, boundaries)):
        np.testing.assert_allclose(pooled.part(index), expected_part)
    assert pooled.n_discoveries(0.05) == (expected <= 0.05).sum() > 0


def test_pooled_qvalues_count_the_tests_that_were_not_stored():
    pvalues = mixed_pvalues(60)
    is_stored = pvalues < 0.05
    pooled = PooledQvalues.from_parts(np.array_split(pvalues[is_stored], 3), 200)
    expected = stats.false_discovery_control(np.where(is_stored, pvalues, 1))
    np.testing.assert_allclose(pooled.qvalues, expected[is_stored])
    assert pooled.n_discoveries(0.05) == (stats.false_discovery_control(pvalues) <= 0.05).sum()


def test_no_parts_make_no_discoveries():
    assert PooledQvalues.from_parts([], 200).n_discoveries(0.05) == 0
