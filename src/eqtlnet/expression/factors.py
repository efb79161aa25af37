"""Finds hidden expression factors, which stand in for confounders that were not measured."""

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.stats.linalg.basis import orthonormal

# A residual shorter than this fraction of the gene's norm is rounding error, and is set to 0.
_MIN_RELATIVE_NORM = 1e-8


def hidden_factors(moments: DonorMoments, donor_covariates: Floats, n_factors: int) -> Floats:
    """Return the top principal components (donors, factors) of the donors' mean expression.

    The ``donor_covariates`` (donors, k) are regressed out first. Each gene then has the same
    weight, and a missing value counts as the gene's mean. Each factor has a mean square of 1.
    """
    residuals = moments.means - np.nanmean(moments.means, axis=1, keepdims=True)
    np.nan_to_num(residuals, copy=False)
    basis = orthonormal(donor_covariates)
    centred_norm = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals -= residuals @ basis @ basis.T
    residual_norm = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals /= np.where(residual_norm > _MIN_RELATIVE_NORM * centred_norm, residual_norm, np.inf)

    _, eigenvectors = np.linalg.eigh(residuals.T @ residuals)  # by ascending eigenvalue
    n_donors = len(eigenvectors)
    return eigenvectors[:, ::-1][:, :n_factors] * np.sqrt(n_donors)
