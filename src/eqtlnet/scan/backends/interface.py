"""The interface of a backend, and the rounded data that it multiplies."""

from dataclasses import dataclass
from typing import Any, Protocol

from eqtlnet.arrays import Floats, Indices


@dataclass(frozen=True)
class PackedScores:
    """Score vectors v, rounded to v̂ = step · data.

    Attributes
    ----------
    data
        The rounded values, in the backend's layout and on its device.
    n_scores
        The number of vectors, without any padding.
    step
        The value of one unit of ``data``.
    error
        A bound on every ‖v - v̂‖, which also covers the backend's arithmetic.
    norm
        A bound on every ‖v̂‖.
    """

    data: Any
    n_scores: int
    step: float
    error: float
    norm: float


@dataclass(frozen=True)
class PackedDosages:
    """Centred dosages x, rounded to x̂ = step · data + a constant.

    Attributes
    ----------
    data
        The rounded values, in the backend's layout and on its device.
    step, error, norm
        (variants,): the value of one unit of ``data``, ‖x - x̂‖ and ‖x‖.
    """

    data: Any
    step: Floats
    error: Floats
    norm: Floats


class ProductBackend(Protocol):
    """A backend multiplies packed dosages by packed scores, and returns only the pairs that matter.

    A *product* below is that of the two ``data``, without their steps. Pairs are returned as two
    arrays: their variants' indices and their scores' indices.

    Attributes
    ----------
    name
        What ``run.json`` records as ``resources.tile``.
    block_scale
        How many times the usual block of variants it takes to keep the backend busy.
    """

    name: str
    block_scale: int

    def pack_scores(self, scores: Floats) -> PackedScores:
        """Round scores (scores, donors), each of which sums to zero."""

    def pack_dosages(self, dosages: Floats) -> PackedDosages:
        """Round centred dosages (variants, donors)."""

    def pairs_reaching_limits(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose |product| is at least their variant's limit."""

    def pairs_near_maxima(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        """Return the pairs that could be the largest for their score, within their segment.

        A segment is the variants between two consecutive ``edges``. A pair's true value is within
        its variant's ``slack`` of |product| times its variant's ``scale``.
        """
