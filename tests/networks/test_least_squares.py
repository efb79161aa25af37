"""The kernel of direct effects, against plain two-stage least squares."""

import numpy as np

from eqtlnet.networks.direct_effects.least_squares import fit_targets


def test_a_targets_fit_is_two_stage_least_squares():
    rng = np.random.default_rng(0)
    z, y = rng.normal(size=(2, 4, 300))
    y += z + rng.normal(size=300)
    y[1] += 0.8 * y[2]
    y[3] += 0.7 * y[0] - 0.6 * y[1]
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    places = (np.arange(4), np.arange(4))
    candidates = (np.array([3]), np.array([0, 3]), np.arange(3), np.full(3, 6.63))
    effects, errors, _ = fit_targets(z, y, places, candidates, 300)
    design = np.array([y[0], y[1], z[3]]).T
    fitted = z.T @ np.linalg.lstsq(z.T, design)[0]
    beta = np.linalg.lstsq(fitted, y[3])[0]
    variances = (
        ((y[3] - design @ beta) ** 2).sum() / 297 * np.diag(np.linalg.inv(fitted.T @ fitted))
    )
    np.testing.assert_allclose([effects[:2], errors[:2]], [beta[:2], np.sqrt(variances[:2])], 1e-4)
    assert np.isnan(effects[2])
