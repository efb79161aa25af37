"""Multiplies dosages by genes' wide scores, to give the parts of each variant's small system."""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats
from eqtlnet.models.interaction.scores import MultiEffectScores


class ScoreProducts(NamedTuple):
    """The arrays of `MultiEffectScores`, multiplied by dosages. A variant has n effects.

    The covariance of effects a ≥ b is ``squares[a(a + 1)/2 + b] - explained[a] · explained[b]``.
    """

    squares: Floats  # (genes, n(n + 1)/2, variants)
    explained: Floats  # (genes, n, covariates, variants)
    scores: Floats  # (genes, kinds, n, variants)


class DosageCodings:
    """Centred dosages (variants, donors), in the codings and precisions that the products take.

    With ``carriers``, the first effect is that of carrying ``alt``, and not of the dosage.
    """

    def __init__(self, dosages: Floats, carriers: Floats | None, dtype: type) -> None:
        codings = [dosages] if carriers is None else [carriers, dosages]
        # Transposed views cost BLAS nothing, and copies would cost more than the products.
        self._codings: list[Floats] = [coding.astype(dtype, copy=False).T for coding in codings]
        self._float32_codings = [coding.astype(np.float32, copy=False) for coding in self._codings]
        # With carriers c and dosages x, these are c², x·c and x².
        self._coding_products: list[Floats] = [
            later * earlier
            for k, later in enumerate(self._codings)
            for earlier in self._codings[: k + 1]
        ]

    def multiply(self, scores: MultiEffectScores) -> ScoreProducts:
        """Return the products of every variant with every gene of ``scores``."""
        if len(self._codings) == 1:
            return ScoreProducts(
                squares=_multiply(scores.packed_weights, self._coding_products[0]),
                scores=_multiply(scores.scores, self._codings[0]),
                explained=_multiply(scores.explained, self._float32_codings[0]),
            )
        n_effects = scores.scores.shape[2]
        effect_coding = np.arange(n_effects) > 0  # 0 for carriers, and 1 for dosages
        # An entry of the covariance takes the product of the codings of its two effects.
        entry_coding = effect_coding[np.array(np.tril_indices(n_effects))].sum(axis=0)
        return ScoreProducts(
            squares=_multiply_by_coding(scores.packed_weights, entry_coding, self._coding_products),
            explained=_multiply_by_coding(scores.explained, effect_coding, self._float32_codings),
            scores=_multiply_by_coding(scores.scores[:, 0], effect_coding, self._codings)[:, None],
        )


def _multiply(rows: Floats, coding: Floats) -> Floats:
    """Multiply (..., donors) by (donors, variants), in a single call to BLAS."""
    return (rows.reshape(-1, len(coding)) @ coding).reshape(*rows.shape[:-1], -1)


def _multiply_by_coding(rows: Floats, coding_index: Array, codings: list[Floats]) -> Floats:
    """Multiply each entry of the second axis of ``rows`` by the coding that its index names."""
    n_variants = codings[0].shape[1]
    products = np.empty((*rows.shape[:-1], n_variants), rows.dtype)
    for index, coding in enumerate(codings):
        has_coding = coding_index == index
        products[:, has_coding] = _multiply(rows[:, has_coding], coding)
    return products
