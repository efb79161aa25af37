"""Permutation p-values from a fitted beta distribution."""

import numpy as np
import pytest
from scipy import stats

from eqtlnet.stats.beta_approximation import permutation_pvalues


def test_beta_approximation_recovers_the_minimum_of_independent_tests():
    null = np.random.default_rng(0).beta(0.5, 49, (20, 2000, 50)).max(axis=2).astype(np.float32)
    nominal = np.geomspace(1e-5, 0.05, 20)
    result = permutation_pvalues(stats.beta.isf(nominal, 0.5, 49), null, 98)
    assert np.abs(result.log_pvalue - np.log(1 - (1 - nominal) ** 50)).mean() < 0.1
    assert np.median(result.shape1) == pytest.approx(1, abs=0.05)


def test_a_failed_beta_fit_gives_the_empirical_pvalue():
    result = permutation_pvalues(np.array([0.5]), np.full((1, 199), 0.1, np.float32), 30)
    assert np.exp(result.log_pvalue[0]) == pytest.approx(1 / 200)
    assert np.isnan(result.shape1[0])
