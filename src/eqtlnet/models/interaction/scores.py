"""The records to which the score tests of interactions reduce their genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats

_RIDGE = 1e-9  # added to a correlation matrix, so that a singular one has a Cholesky factor


@dataclass(frozen=True)
class MultiEffectScores:
    """Donors' scores for several effects of a variant, and what gives their covariance.

    A variant has n effects. First come those that are conditioned on, such as its main effect, and
    then an interaction per state, which are tested. For centred dosages x, the effects' scores are
    ``scores @ x``, and the covariance of the scores of effects a ≥ b is

        squares[a(a + 1)/2 + b] @ x² - (explained[a] @ x) · (explained[b] @ x)

    There are one or two *kinds* of score. The first gives the estimates, and the last, which may be
    made from ranks, gives significance.
    """

    scores: Floats  # (genes, kinds, n, donors)
    packed_weights: Floats  # (genes, n(n + 1)/2, donors): the lower triangle of each donor's weight
    explained: Floats  # (genes, n, covariates, donors): what fitting the covariates takes away

    @classmethod
    def from_donor_arrays(
        cls, scores: Floats, weights: Floats, explained: Floats
    ) -> "MultiEffectScores":
        """Move the donors to the last axis, where products with dosages need them.

        The arguments are (genes, kinds, donors, n), (genes, donors, n, n) and
        (genes, donors, n, covariates).
        """
        rows, columns = np.tril_indices(weights.shape[-1])
        return cls(
            np.ascontiguousarray(scores.swapaxes(2, 3)),
            np.ascontiguousarray(weights[:, :, rows, columns].swapaxes(1, 2)),
            # This is a small correction but most of the arithmetic, so float32 is worth it.
            np.ascontiguousarray(explained.transpose(0, 2, 3, 1), np.float32),
        )

    @cached_property
    def for_screening(self) -> "MultiEffectScores":
        """A float32 copy for screening, with only the kind of score that gives significance."""
        scores = self.scores[:, -1:].astype(np.float32)
        return MultiEffectScores(scores, self.packed_weights.astype(np.float32), self.explained)


@dataclass(frozen=True)
class ScoreCalibration:
    """Scales: how much more each gene's scores vary over random variants than the model says.

    Fields with no axis of kinds are for the kind of score that gives significance. The joint test
    uses *axes*, combinations of the states' scores that are uncorrelated in the model and in fact.
    """

    effect_scales: Floats  # (genes, kinds, n): the scale of each effect, given all others
    main_scale: Floats  # (genes,): the scale of the main effect
    single_state_scales: (
        Floats  # (genes, states): the scale of each interaction, given only the main effect
    )
    axes: Floats  # (genes, states, axes)
    axis_scales: Floats  # (genes, axes): the scale along each axis, ascending
    # (genes, states): the fraction of a state's information that lies in the donors' levels, and so
    # is blurred by the variant's main effect.
    level_fraction: Floats


def inverse_root(information: Floats) -> Floats:
    """Return R such that R Rᵀ is the inverse of each of a stack of information matrices.

    A direction with no information gets a huge but finite variance.
    """
    scale = np.einsum("...kk->...k", information).clip(1e-200) ** -0.5
    correlation = information * scale[..., :, None] * scale[..., None, :]
    correlation += _RIDGE * np.eye(information.shape[-1])
    cholesky_factor = np.linalg.cholesky(correlation)
    return scale[..., :, None] * np.linalg.inv(cholesky_factor).mT
