"""The beta calibration of p-values."""

import numpy as np
import pytest
from scipy import stats

from eqtlnet.stats.null_beta import NullBeta, beta_sufficient_statistics


def test_the_beta_calibration_makes_its_own_null_uniform():
    rng = np.random.default_rng(0)
    feature = np.linspace(0, 1, 200)
    pvalues = rng.beta(np.exp(-feature), np.exp(0.3 * feature), (300, 200)).T
    null = NullBeta.fit(
        feature, np.array([beta_sufficient_statistics(np.log(row)) for row in pvalues]), feature
    )
    np.testing.assert_allclose(null.shape1, np.exp(-feature), rtol=0.04)
    calibrated = np.exp([null.log_cdf(gene, np.log(row)) for gene, row in enumerate(pvalues)])
    assert stats.kstest(calibrated.ravel(), "uniform").statistic < 0.01
    edge = null.log_cdf(199, np.array([-40.001, -39.999]))
    assert edge[0] == pytest.approx(edge[1], abs=1e-3)
