"""Adds kinship to the count models, in which each gene has different sampling variances.

A mixed model with kinship is cheap once the donors are rotated so that their covariance is
diagonal. But that rotation depends on the sampling variances, and one per gene would cost too much.
So genes are gathered into a few bands, and a band's genes share one profile of variances.
"""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.linear import LinearModel
from eqtlnet.models.weight_profiles import central_profile

# Every band costs the scan a rotation of the dosages, and wide bands cost a little power. These
# three were chosen by judgement, not tuned.
_MAX_BANDS = 8
_BAND_WIDTH = 0.1  # as a root mean square over donors, in log variance
_MAX_LOG_DEVIATION = 1  # the few genes that a covariate switches off must not set the bands' axis
# The first round tells how much of the donor variance is not genetic, and the second uses that.
_N_ROUNDS = 2


@dataclass(frozen=True)
class RelatedVariances:
    """The covariance of related donors: ``scale · (diag(1 / profiles[band]) + ratio · kinship)``.

    A gene's true variances are only close to its band's profile. The difference costs a little
    power but no validity, as the genetic variance is fitted to each gene. The fields' names are
    keys of stored fits.
    """

    kinship: Floats  # (donors, donors)
    profiles: Floats  # (bands, donors): relative precisions, with a mean of 1
    band: Indices  # (genes,): an index into the profiles
    scale: Floats  # (genes,): the variance that is not genetic, in a donor of average precision
    ratio: Floats  # (genes,): the genetic variance, as a multiple of that

    @classmethod
    def estimate(
        cls,
        residuals: Floats,
        *,
        sampling_variance: Floats,
        donor_variance: Floats,
        covariates: Floats,
        kinship: Floats,
        workers: Workers,
    ) -> "RelatedVariances":
        """Divide each gene's variance between donors into a genetic and an independent part.

        ``residuals`` and ``sampling_variance`` are (genes, donors). ``donor_variance`` (genes,) is
        from the fit without kinship, and ``covariates`` (donors, k) are the donor-level ones.
        """
        total_variance = 1 / (1 / (sampling_variance + donor_variance[:, None])).mean(axis=1)
        # REML takes the scale as unknown, but sampling noise is known and is not genetic.
        max_ratio = total_variance * (1 / sampling_variance).mean(axis=1) - 1
        nongenetic_variance = donor_variance / 2
        for _ in range(_N_ROUNDS):
            weights = 1 / (sampling_variance + nongenetic_variance[:, None])
            band = _assign_bands(np.log(weights))
            n_bands = band.max() + 1
            profiles = np.array([central_profile(weights[band == b]) for b in range(n_bands)])

            ratio = np.zeros(len(residuals))
            for b, profile in enumerate(profiles):
                moments = _weighted_moments(residuals[band == b], profile, covariates)
                ratio[band == b] = LinearModel(moments, kinship, workers).fit().ratio
            ratio = np.minimum(ratio, max_ratio).clip(0)
            scale = total_variance / (1 + ratio)
            nongenetic_variance = (scale - total_variance + donor_variance).clip(0)
        return cls(kinship, profiles, band, scale, ratio)


def _weighted_moments(residuals: Floats, precision: Floats, covariates: Floats) -> DonorMoments:
    """Present residuals to the linear model, with precisions in place of numbers of cells."""
    n_genes = len(residuals)
    n_covariates = covariates.shape[1]
    return DonorMoments(
        n_cells=precision,
        means=residuals,
        covariate_means=covariates,
        within_squares=np.zeros(n_genes),
        within_cross=np.zeros((n_genes, n_covariates)),
        within_covariates=np.zeros((n_covariates, n_covariates)),
    )


def _assign_bands(log_weights: Floats) -> Indices:
    """Return each gene's band, by cutting the first principal component of the genes' profiles.

    That axis runs from genes whose noise is mostly from sampling to those where it is from donors.
    """
    deviations = log_weights - log_weights.mean(axis=1, keepdims=True)
    deviations -= np.median(deviations, axis=0)
    clipped = deviations.clip(-_MAX_LOG_DEVIATION, _MAX_LOG_DEVIATION)
    axis = np.linalg.eigh(clipped.T @ clipped).eigenvectors[:, -1]
    position = clipped @ axis / np.sqrt(len(axis))

    n_bins = min(_MAX_BANDS, 1 + int(np.ptp(position) / _BAND_WIDTH))
    inner_edges = np.linspace(position.min(), position.max(), n_bins + 1)[1:-1]
    _, band = np.unique(np.searchsorted(inner_edges, position), return_inverse=True)
    return band
