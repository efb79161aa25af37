"""Donor scores: the record to which every model reduces its genes, and which every test reads."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance
from eqtlnet.models.scores.rank_normalisation import rank_normalise, robust_scores

_VALUES_PER_CHUNK = 100_000  # so that an array of genes by donors stays in cache
_MIN_GENES_PER_CHUNK = 64


@dataclass(frozen=True)
class VarianceFloor:
    """A promise that xᵀMx ≥ ratio[g] · xᵀM₀x for gene g, where M₀ is row ``rows[band[g]]``.

    It lets the screen bound every gene's variance from a few evaluations per variant.
    """

    rows: Indices  # (bands,): rows of the `ScoreCovariance`
    band: Indices  # (genes,)
    ratio: Floats  # (genes,)


@dataclass(frozen=True)
class DonorScores:
    """Genes fitted without any variant, on one set of donors.

    For dosages x, ``beta = xᵀu / xᵀMx`` and ``r² = (xᵀu)² / (xᵀMx · uᵀM⁺u)``, which under the
    null is Beta(1/2, df/2). Every model has an intercept, so scores sum to zero and M·1 = 0.

    Attributes
    ----------
    score
        (genes, donors): u, on the scale of expression. It gives effects.
    norm
        (genes,): uᵀM⁺u, the residual sum of squares.
    robust_score
        (genes, donors): u from rank-normalised residuals, scaled so that uᵀM⁺u ≤ 1 and
        r² = (xᵀu)² / xᵀMx. It gives p-values.
    covariance, row
        The table of M, and each gene's row in it.
    floor
        A lower bound on each gene's xᵀMx.
    n_cells
        (donors,): each donor's number of cells, or a like measure of how well it is observed.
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
        """Complete the record from scores in the rotated basis, whose array is overwritten."""
        n_genes, n_donors = scores.shape
        is_shared = covariance.is_shared
        row = np.zeros(n_genes, np.int32) if is_shared else np.arange(n_genes, dtype=np.int32)
        norm = np.empty(n_genes)
        robust_score = np.empty_like(scores)

        def complete_chunk(chunk: slice) -> None:
            rows: Rows = 0 if is_shared else row[chunk]
            residuals = covariance.whiten(scores[chunk], rows)
            norm[chunk] = np.einsum("gd,gd->g", residuals, residuals)
            normalised = rank_normalise(residuals, covariance, rows, n_cells=n_cells)
            robust_score[chunk] = robust_scores(normalised, covariance, rows)
            scores[chunk] = covariance.to_donors(scores[chunk])

        workers.run(complete_chunk, gene_chunks(n_genes, n_donors))
        return cls(scores, norm, robust_score, covariance, row, floor, n_cells)

    @property
    def df(self) -> int:
        """The degrees of freedom of a variant's test."""
        return self.covariance.rank - 1

    def residuals(self, genes: Indices, *, robust: bool = False) -> Floats:
        """Return white residuals (genes, donors) of length 1 or, from ranks, of at most that."""
        if robust:
            scores = self.robust_score[genes]
        else:
            scores = self.score[genes] / np.sqrt(self.norm[genes, None])
        rows: Rows = 0 if self.covariance.is_shared else self.row[genes]
        return self.covariance.whiten(self.covariance.from_donors(scores), rows)


class GeneScores:
    """One gene as a least-squares problem, for the steps that take many of its variants at once.

    Attributes
    ----------
    residuals
        (donors,): the white residuals, scaled to length 1.
    norm
        uᵀM⁺u, their sum of squares before that scaling.
    rank
        The rank of M.
    whiten
        A function that takes dosages (n, donors), which it may overwrite, to the residuals' basis.
    typical_weight
        Roughly xᵀMx / xᵀx, for a variant that the covariates do not explain.
    """

    def __init__(self, scores: DonorScores, gene: int) -> None:
        self._scores = scores
        self._row = int(scores.row[gene])
        self.residuals = scores.residuals(np.array([gene]))[0]
        self.norm = float(scores.norm[gene])
        self.rank = scores.covariance.rank
        self.whiten = scores.covariance.whitener(self._row)
        self.typical_weight = scores.covariance.typical_weight(self._row)

    @property
    def sd(self) -> float:
        """The standard deviation of donors' expression, given the covariates."""
        return (self.norm / self.rank / self.typical_weight) ** 0.5

    def rank_normalise(self, residuals: Floats) -> Floats:
        """Rank-normalise white residuals (donors,) as the scan does, to a length of at most 1."""
        covariance = self._scores.covariance
        n_cells = self._scores.n_cells
        normalised = rank_normalise(residuals[None], covariance, self._row, n_cells=n_cells)
        scores = robust_scores(normalised, covariance, self._row)
        return covariance.whiten(covariance.from_donors(scores), self._row)[0]


@dataclass(frozen=True)
class ScoreSet:
    """The scores of those of a fit's genes that have the same donors and the same rotation."""

    genes: Indices  # indices into the fit's genes
    donors: Indices  # indices into the group's donors
    scores: DonorScores


def gene_chunks(n_genes: int, n_donors: int) -> list[slice]:
    """Cut the genes into chunks that are small enough to stay in cache."""
    return chunk_slices(n_genes, max(_MIN_GENES_PER_CHUNK, _VALUES_PER_CHUNK // n_donors))
