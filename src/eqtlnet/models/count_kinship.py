"""Kinship for count models, whose genes each have their own sampling variances."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.linear import LinearModel
from eqtlnet.models.weight_profiles import central_profile

_MOST_BANDS = 8
_BAND_WIDTH = 0.1  # root mean square, in log variance


@dataclass(frozen=True)
class RelatedVariances:
    """A gene's donors have the covariance ``scale · (diag(1 / profiles[band]) + ratio · kinship)``.

    The genes of a band share one rotation. Their own variances are close to its profile, and what
    differs costs a little power but no validity, as the kinship's share is fitted to each gene.
    """

    kinship: Floats
    profiles: Floats
    band: Indices
    scale: Floats
    ratio: Floats

    @classmethod
    def estimate(
        cls,
        residuals: Floats,
        variances: tuple[Floats, Floats],
        covariates: Floats,
        kinship: Floats,
        workers: Workers,
    ) -> "RelatedVariances":
        """``variances`` are the sampling ones, and the donor variance with no kinship."""
        sampling, own = variances
        total = 1 / (1 / (sampling + own[:, None])).mean(axis=1)
        own, (n_genes, width) = own / 2, (len(own), covariates.shape[1])
        # The first round tells how much of the donor variance is not genetic.
        for _ in range(2):
            weights = 1 / (sampling + own[:, None])
            band = _bands(np.log(weights))
            profiles = np.array(
                [central_profile(weights[band == b]) for b in range(band.max() + 1)]
            )
            ratio = np.zeros(n_genes)
            for number, profile in enumerate(profiles):
                means = residuals[band == number]
                none = np.zeros((len(means), width))
                moments = DonorMoments(profile, means, covariates, none[:, 0], none, none.T @ none)
                ratio[band == number] = LinearModel(moments, kinship, workers).fit().ratio
            # REML takes the scale as unknown, but sampling noise is known and is not genetic.
            ratio = np.minimum(ratio, total * (1 / sampling).mean(axis=1) - 1).clip(0)
            scale = total / (1 + ratio)
            own = (scale - total + variances[1]).clip(0)
        return cls(kinship, profiles, band, scale, ratio)


def _bands(logs: Floats) -> Indices:
    """Cut genes along the main axis of their shapes, which runs from sampling to donor noise."""
    logs = logs - logs.mean(axis=1, keepdims=True)
    logs -= np.median(logs, axis=0)
    clipped = logs.clip(-1, 1)  # the few genes that a covariate switches off must not set the axis
    axis = np.linalg.eigh(clipped.T @ clipped)[1][:, -1]
    along = clipped @ axis / np.sqrt(len(axis))
    count = min(_MOST_BANDS, 1 + int(np.ptp(along) / _BAND_WIDTH))
    edges = np.linspace(along.min(), along.max(), count + 1)[1:-1]
    return np.unique(np.searchsorted(edges, along), return_inverse=True)[1]
