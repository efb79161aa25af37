"""An interaction as plain donor scores, so that later steps treat it as they do a main effect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, offsets_of
from eqtlnet.execute.workers import Workers
from eqtlnet.models.covariance import ScoreCovariance
from eqtlnet.models.interaction.scores import WideScores
from eqtlnet.models.scores import DonorScores, ScoreSet, VarianceFloor

_NEGLIGIBLE = 0.02  # of a direction's variance, explained by the design or left by it


@dataclass(frozen=True)
class ReducedGene:
    """M is ``√w (I - Σ fᵀf) √w`` over the rows f of ``factors``, which are orthogonal.

    The residual sum of squares is multiplied by ``caution``.
    """

    score: Floats
    weights: Floats
    factors: Floats
    caution: float = 1

    @classmethod
    def along(cls, scores: WideScores, gene: int, direction: Floats) -> "ReducedGene":
        """Combine the states' scores, each given a typical variant's main effect."""
        explained = scores.explained[gene].astype(float)
        a, b = np.tril_indices(len(direction) + 1)
        with_level = scores.squares[gene, b == 0].sum(axis=1) - np.tensordot(
            explained, explained[0], 2
        )
        mix = np.append(-direction @ with_level[1:] / with_level[0], direction)
        weights = (mix[a] * mix[b] * (1 + (a != b))) @ scores.squares[gene]
        weights *= weights > 1e-6 * weights.max()
        per_root = np.divide(1, np.sqrt(weights), out=np.zeros(len(weights)), where=weights > 0)
        _, lengths, axes = np.linalg.svd(np.tensordot(mix, explained, 1) * per_root, False)
        lengths[lengths**2 > 1 - _NEGLIGIBLE] = 1
        factors = (lengths[:, None] * axes)[lengths**2 > _NEGLIGIBLE]
        return cls(mix @ scores.scores[gene, 0], weights, factors.astype(np.float32))

    def score_set(self, gene: int) -> ScoreSet:
        donors = np.flatnonzero(self.weights)
        weights, factors = self.weights[None, donors], self.factors[:, donors].astype(float)
        share = 1 - np.vecdot(factors, factors)
        share *= share > _NEGLIGIBLE / 2
        design, mixing = (factors / np.sqrt(weights)).T, np.eye(len(share))[None]
        mean = weights @ (1 - (factors**2).sum(axis=0))
        covariance = ScoreCovariance(
            weights, design, mixing, share[None], None, np.ones(len(donors)), mean
        )
        score = covariance.project(self.score[donors] / np.sqrt(weights), 0) * np.sqrt(weights)
        floor = VarianceFloor(np.zeros(1, np.int32), np.zeros(1, int), np.ones(1))
        scores = DonorScores.from_rotated(
            score, covariance, floor=floor, n_cells=weights[0], workers=Workers()
        )
        return ScoreSet(np.array([gene]), donors, replace(scores, norm=scores.norm * self.caution))


@dataclass(frozen=True)
class InteractionFit:
    genes: list[ReducedGene]

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        return [gene.score_set(number) for number, gene in enumerate(self.genes)]

    @property
    def scores_nbytes(self) -> int:
        return sum(8 * len(gene.score) * (6 + len(gene.factors)) for gene in self.genes)

    @property
    def levels(self) -> Floats:
        """What ranks the genes by how much is known of them."""
        return np.array([gene.weights.mean() for gene in self.genes])

    def to_arrays(self) -> dict[str, Array]:
        names, factors = ("score", "weights", "caution"), [gene.factors for gene in self.genes]
        return {name: np.array([getattr(gene, name) for gene in self.genes]) for name in names} | {
            "factors": np.concatenate(factors or [np.empty(0)]),
            "factor_starts": offsets_of(np.array([len(each) for each in factors])),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "InteractionFit":
        starts: Indices = arrays["factor_starts"]
        factors = np.split(arrays["factors"], starts[1:-1])
        return cls(
            list(map(ReducedGene, arrays["score"], arrays["weights"], factors, arrays["caution"]))
        )
