"""The record to which the score tests of interactions reduce their genes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats


@dataclass(frozen=True)
class WideScores:
    """A variant has n effects: some that are given, and then one per state, which are tested.

    For centred dosages x, their scores are ``scores @ x``, and the covariance of effects a ≥ b is
    ``squares[a(a + 1)/2 + b] @ x² - (explained[a] @ x) · (explained[b] @ x)``.

    Attributes
    ----------
    scores
        (genes, kinds, n, donors). The first kind gives effects, and the last significance.
    squares, explained
        (genes, n(n + 1)/2, donors) and (genes, n, covariates, donors).
    """

    scores: Floats
    squares: Floats
    explained: Floats

    @classmethod
    def of(cls, scores: Floats, weights: Floats, explained: Floats) -> "WideScores":
        """Take arrays whose second axis, or for ``scores`` the third, is the donors."""
        lower = np.tril_indices(weights.shape[-1])
        return cls(
            np.ascontiguousarray(scores.swapaxes(2, 3)),
            np.ascontiguousarray(weights[:, :, *lower].swapaxes(1, 2)),
            # This is a small correction, and most of the arithmetic.
            np.ascontiguousarray(explained.transpose(0, 2, 3, 1), np.float32),
        )

    @cached_property
    def narrow(self) -> "WideScores":
        """Only what significance needs, in float32."""
        scores, squares = (each.astype(np.float32) for each in (self.scores[:, -1:], self.squares))
        return WideScores(scores, squares, self.explained)


@dataclass(frozen=True)
class Calibration:
    """How much more each gene's scores vary over random variants than the model says.

    Attributes
    ----------
    effects
        (genes, kinds, n): for each effect, given all others.
    main, alone
        (genes,) and (genes, states): for the main effect, and each state given only that.
    axes, scales
        (genes, states, axes) and (genes, axes): combinations of the states' scores that are
        uncorrelated, both in the model and in fact, and the ascending ratio for each.
    between
        (genes, states): the share of a state's information that is in donors' levels, and so is
        blurred by the variant's main effect.
    """

    effects: Floats
    main: Floats
    alone: Floats
    axes: Floats
    scales: Floats
    between: Floats


def inverse_root(information: Floats) -> Floats:
    """Return R with R Rᵀ the inverse; a direction with no information is left all but free."""
    scale = np.einsum("...kk->...k", information).clip(1e-200) ** -0.5
    correlation = information * scale[..., :, None] * scale[..., None, :]
    correlation += 1e-9 * np.eye(information.shape[-1])
    lower = np.linalg.cholesky(correlation)
    return scale[..., :, None] * np.linalg.inv(lower).mT
