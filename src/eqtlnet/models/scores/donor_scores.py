"""The record to which every model reduces its genes."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance
from eqtlnet.models.scores.rank_normalisation import rank_normalise, robust_scores


@dataclass(frozen=True)
class VarianceFloor:
    """A promise that xᵀM x ≥ ratio[g] · xᵀM₀x for gene g, where M₀ is row ``rows[band[g]]``.

    It lets the screen bound every gene's variance from a few evaluations per variant.
    """

    rows: Indices
    band: Indices
    ratio: Floats


@dataclass(frozen=True)
class DonorScores:
    """Genes fitted without any variant, on one set of donors.

    For dosages x, ``beta = xᵀu / xᵀMx`` and ``r² = (xᵀu)² / (xᵀMx · uᵀM⁺u)``, which under the
    null is Beta(1/2, df/2). Every model has an intercept, so scores sum to zero and M·1 = 0.

    Attributes
    ----------
    score, norm
        u (genes, donors) on the scale of expression, and uᵀM⁺u. They give effects.
    robust_score
        The same from rank-normalised residuals, scaled so that uᵀM⁺u ≤ 1 and r² = (xᵀu)² / xᵀMx.
        It gives p-values.
    covariance, row
        The table of M, and each gene's row in it.
    """

    score: Floats
    norm: Floats
    robust_score: Floats
    covariance: ScoreCovariance
    row: Indices
    floor: VarianceFloor
    n_cells: Array

    @classmethod
    def from_rotated(
        cls,
        scores: Floats,
        covariance: ScoreCovariance,
        *,
        floor: VarianceFloor,
        n_cells: Array,
        workers: Workers,
    ) -> "DonorScores":
        """Complete scores that are in the covariance's basis, reusing their array."""
        n_genes, n_donors = scores.shape
        shared = covariance.is_shared
        row = np.zeros(n_genes, np.int32) if shared else np.arange(n_genes, dtype=np.int32)
        norm, robust = np.empty(n_genes), np.empty_like(scores)

        def complete(part: slice) -> None:
            rows: Rows = 0 if shared else row[part]
            residuals = covariance.whiten(scores[part], rows)
            norm[part] = np.einsum("gd,gd->g", residuals, residuals)
            ranks = rank_normalise(residuals, covariance, rows, n_cells=n_cells)
            robust[part] = robust_scores(ranks, covariance, rows)
            scores[part] = covariance.to_donors(scores[part])

        workers.run(complete, gene_parts(n_genes, n_donors))
        return cls(scores, norm, robust, covariance, row, floor, n_cells)

    @property
    def df(self) -> int:
        return self.covariance.rank - 1

    def residuals(self, genes: Indices, *, robust: bool = False) -> Floats:
        """Return white residuals (genes, donors) of length 1 or, from ranks, of at most that."""
        scores = (
            self.robust_score[genes]
            if robust
            else self.score[genes] / np.sqrt(self.norm[genes, None])
        )
        rows: Rows = 0 if self.covariance.is_shared else self.row[genes]
        return self.covariance.whiten(self.covariance.from_donors(scores), rows)


class GeneScores:
    """One gene, for the steps that take many of its variants at once."""

    def __init__(self, scores: DonorScores, gene: int) -> None:
        self._scores, self._row, covariance = scores, int(scores.row[gene]), scores.covariance
        self.residuals = scores.residuals(np.array([gene]))[0]
        self.norm, self.rank = float(scores.norm[gene]), covariance.rank
        self.whiten = covariance.whitener(self._row)
        self.typical_weight = covariance.typical_weight(self._row)

    @property
    def sd(self) -> float:
        """The spread of donors' expression, given the covariates."""
        return (self.norm / self.rank / self.typical_weight) ** 0.5

    def robust(self, residuals: Floats) -> Floats:
        """Rank-normalise white residuals as the scan does. The result's length is at most 1."""
        covariance, row = self._scores.covariance, self._row
        ranks = rank_normalise(residuals[None], covariance, row, n_cells=self._scores.n_cells)
        return covariance.whiten(
            covariance.from_donors(robust_scores(ranks, covariance, row)), row
        )[0]


@dataclass(frozen=True)
class ScoreSet:
    """The scores of those of a fit's ``genes`` that have the same ``donors`` and rotation."""

    genes: Indices
    donors: Indices
    scores: DonorScores


def gene_parts(n_genes: int, n_donors: int) -> list[slice]:
    """Cut genes into parts whose genes × donors arrays stay in cache."""
    return chunk_slices(n_genes, max(64, 100_000 // n_donors))
