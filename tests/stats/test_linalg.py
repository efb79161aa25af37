"""Batches of small systems, against LAPACK."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from eqtlnet.stats.linalg.batched import cholesky_whiten, solve_batched


@given(size=st.integers(1, 9), seed=st.integers(0, 99))
def test_small_systems_agree_with_lapack(size, seed):
    matrices, sides = np.random.default_rng(seed).normal(size=(2, 5, size, size))
    np.testing.assert_allclose(
        solve_batched(matrices, sides), np.linalg.solve(matrices, sides), 1e-6
    )
    covariances = matrices @ matrices.mT + np.eye(size)
    roots, white = cholesky_whiten(covariances, sides[..., 0])
    np.testing.assert_allclose(roots, np.linalg.cholesky(covariances), atol=1e-10)
    np.testing.assert_allclose(roots @ white[..., None], sides[..., :1], atol=1e-10)
