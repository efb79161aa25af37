"""Hidden expression factors."""

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.stats.basis import orthonormal


def hidden_factors(moments: DonorMoments, own: Floats, count: int) -> Floats:
    """Return the top principal components (donors, count) of donor means, given ``own``.

    Those are the donors' own covariates. Each gene has the same weight, and a missing value counts
    as the gene's mean.
    """
    means = moments.means - np.nanmean(moments.means, axis=1, keepdims=True)
    np.nan_to_num(means, copy=False)
    axes = orthonormal(own)
    before = np.linalg.norm(means, axis=1, keepdims=True)
    means -= means @ axes @ axes.T
    length = np.linalg.norm(means, axis=1, keepdims=True)
    means /= np.where(length > 1e-8 * before, length, np.inf)
    _, components = np.linalg.eigh(means.T @ means)
    return components[:, ::-1][:, :count] * np.sqrt(len(components))
