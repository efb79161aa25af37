"""An interaction as plain donor scores, so that later steps treat it as they do a main effect."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, offsets_from_sizes
from eqtlnet.execute.workers import Workers
from eqtlnet.models.interaction.scores import MultiEffectScores
from eqtlnet.models.scores.covariance import ScoreCovariance
from eqtlnet.models.scores.donor_scores import DonorScores, ScoreSet, VarianceFloor

# If the design explains less than this fraction of a direction's variance, the direction is not
# stored. If it leaves less, the direction counts as fully explained. This trades the size of a
# stored gene against the accuracy of its covariance, and was chosen by judgement.
_NEGLIGIBLE_FRACTION = 0.02
_MIN_RELATIVE_WEIGHT = 1e-6  # of the heaviest donor's; a lighter donor is left out


@dataclass(frozen=True)
class GeneInteractionScores:
    """One gene's scores for the interaction with one combination of the states.

    Their covariance is M = √w (I - Σ fᵀf) √w, where w are the weights and f the rows of the
    factors.
    """

    score: Floats  # (donors,)
    weights: Floats  # (donors,): 0 for a donor who does not inform the interaction
    factors: Floats  # (directions, donors): orthogonal rows, in float32
    variance_inflation: float = (
        1  # a variance inflation, which multiplies the residual sum of squares
    )

    @classmethod
    def from_direction(
        cls, scores: MultiEffectScores, gene: int, direction: Floats
    ) -> "GeneInteractionScores":
        """Combine the states' scores by ``direction``, given a typical variant's main effect."""
        explained = scores.explained[gene].astype(float)
        packed_weights = scores.packed_weights[gene]
        rows, columns = np.tril_indices(len(direction) + 1)

        # Regress the main effect out, by each effect's covariance with it over random variants.
        covariance_with_main = packed_weights[columns == 0].sum(axis=1)
        covariance_with_main = covariance_with_main - np.tensordot(explained, explained[0], 2)
        main_coefficient = -direction @ covariance_with_main[1:] / covariance_with_main[0]
        contrast = np.append(main_coefficient, direction)

        multiplicity = np.where(rows == columns, 1, 2)
        weights = (contrast[rows] * contrast[columns] * multiplicity) @ packed_weights
        weights *= weights > _MIN_RELATIVE_WEIGHT * weights.max()
        factors = _orthogonal_factors(np.tensordot(contrast, explained, 1), weights)
        return cls(contrast @ scores.scores[gene, 0], weights, factors.astype(np.float32))

    def score_set(self, gene: int) -> ScoreSet:
        """Return the scores in the form that all models share, as those of gene number ``gene``."""
        donors = np.flatnonzero(self.weights)
        weights = self.weights[None, donors]
        covariance = _score_covariance(weights, self.factors[:, donors].astype(float))
        root_weights = np.sqrt(weights)
        score = covariance.project(self.score[donors] / root_weights, 0) * root_weights
        # The gene is its own lower bound on the variance.
        floor = VarianceFloor(np.zeros(1, np.int32), np.zeros(1, int), np.ones(1))
        scores = DonorScores.from_rotated(
            score, covariance, floor=floor, n_cells=weights[0], workers=Workers()
        )
        return ScoreSet(
            np.array([gene]), donors, replace(scores, norm=scores.norm * self.variance_inflation)
        )


@dataclass(frozen=True)
class InteractionFit:
    """The genes that `interact` stores for a group, with the interface of the other null fits."""

    marker_array: ClassVar[str] = "caution"

    genes: list[GeneInteractionScores]

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        return [gene.score_set(index) for index, gene in enumerate(self.genes)]

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""
        return sum(8 * len(gene.score) * (6 + len(gene.factors)) for gene in self.genes)

    @property
    def levels(self) -> Floats:
        """Each gene's mean weight, which ranks the genes by how well they are measured."""
        return np.array([gene.weights.mean() for gene in self.genes])

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays to store. The genes' factors are stacked, as their numbers differ."""
        factors = [gene.factors for gene in self.genes]
        return {
            "score": np.array([gene.score for gene in self.genes]),
            "weights": np.array([gene.weights for gene in self.genes]),
            "caution": np.array([gene.variance_inflation for gene in self.genes]),
            "factors": np.concatenate(factors) if factors else np.empty(0),
            "factor_starts": offsets_from_sizes(
                np.array([len(gene.factors) for gene in self.genes])
            ),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "InteractionFit":
        """Rebuild the fit from the result of `to_arrays`."""
        starts: Indices = arrays["factor_starts"]
        factors = np.split(arrays["factors"], starts[1:-1])
        genes = map(
            GeneInteractionScores, arrays["score"], arrays["weights"], factors, arrays["caution"]
        )
        return cls(list(genes))


def _orthogonal_factors(explained: Floats, weights: Floats) -> Floats:
    """Whiten ``explained`` (covariates, donors), and return its directions that matter."""
    inverse_sd = np.divide(1, np.sqrt(weights), out=np.zeros(len(weights)), where=weights > 0)
    _, singular_values, directions = np.linalg.svd(explained * inverse_sd, full_matrices=False)
    singular_values[singular_values**2 > 1 - _NEGLIGIBLE_FRACTION] = 1
    return (singular_values[:, None] * directions)[singular_values**2 > _NEGLIGIBLE_FRACTION]


def _score_covariance(weights: Floats, factors: Floats) -> ScoreCovariance:
    """Return the covariance M of one gene, from its ``weights`` (1, donors) and its factors."""
    unexplained_fraction = 1 - np.vecdot(factors, factors)
    # A fully explained direction has a length of 1, but for the rounding to float32.
    unexplained_fraction *= unexplained_fraction > _NEGLIGIBLE_FRACTION / 2
    design = (factors / np.sqrt(weights)).T
    mixing = np.eye(len(factors))[None]
    dosage_variance = np.ones(weights.shape[1])
    mean_variance = weights @ (1 - (factors**2).sum(axis=0))
    return ScoreCovariance(
        weights, design, mixing, unexplained_fraction[None], None, dosage_variance, mean_variance
    )
