"""Tail probabilities, against arbitrary precision."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from eqtlnet.stats.tail import chi2_log_pvalues, critical_r2, log_pvalues


@given(df=st.sampled_from([5, 30, 250]), k=st.integers(1, 50), r2=st.floats(1e-6, 0.999))
def test_the_tail_of_several_effects_is_that_of_f(df, k, r2):
    expected = mpmath.log(mpmath.betainc(df / 2, k / 2, 0, 1 - r2, regularized=True))
    assert log_pvalues(np.array([r2]), df, k)[0] == pytest.approx(float(expected), 1e-6, 1e-6)


@given(k=st.integers(1, 50), statistic=st.floats(0, 1e5))
def test_the_chi_square_tail_stays_finite(k, statistic):
    expected = mpmath.log(mpmath.gammainc(k / 2, statistic / 2, regularized=True))
    assert chi2_log_pvalues(np.array(statistic), k) == pytest.approx(float(expected), 1e-6, 1e-9)


@given(df=st.sampled_from([4, 18, 97, 998, 20_000]), logit=st.floats(-30, 30))
def test_log_tail_is_exact_also_where_p_underflows(df, logit):
    r2 = 1 / (1 + np.exp(-logit))
    with mpmath.workdps(40):
        unexplained = 1 - mpmath.mpf(r2)
        half = mpmath.mpf(df) / 2
        # Substituting t = rest·exp(-s/half) in the incomplete beta integral leaves a smooth decay.
        integral = mpmath.quad(
            lambda s: mpmath.exp(-s) / mpmath.sqrt(1 - unexplained * mpmath.exp(-s / half)),
            [0, 1e-9, 1e-6, 1e-3, 1, 10, 100],
        )
        expected = float(
            half * mpmath.log(unexplained) + mpmath.log(integral / half / mpmath.beta(half, 0.5))
        )
    assert log_pvalues(np.array([r2]), df)[0] == pytest.approx(expected, rel=1e-9, abs=1e-8)


@given(df=st.integers(4, 50_000), exponent=st.floats(0.001, 20))
def test_critical_r2_inverts_the_tail(df, exponent):
    log_pvalue = log_pvalues(np.array([critical_r2(10**-exponent, df)]), df)[0]
    assert log_pvalue == pytest.approx(-exponent * np.log(10), rel=1e-6)
