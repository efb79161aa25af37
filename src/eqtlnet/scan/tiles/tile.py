"""What a tile must provide."""

from dataclasses import dataclass
from typing import Any, Protocol

from eqtlnet.arrays import Floats, Indices


@dataclass(frozen=True)
class PackedScores:
    """``count`` score vectors v, rounded to v̂ = step · data, in the tile's own layout.

    ``error`` bounds every ‖v - v̂‖, and the tile's own arithmetic; ``length`` bounds every ‖v̂‖.
    """

    data: Any
    count: int
    step: float
    error: float
    length: float


@dataclass(frozen=True)
class PackedDosages:
    """Centred dosages x, rounded to x̂ = step · data + a constant; ‖x - x̂‖ and ‖x‖ per variant."""

    data: Any
    step: Floats
    error: Floats
    length: Floats


class Tile(Protocol):
    """Multiplies packed data, and returns only the (variant, score) pairs that matter."""

    name: str
    block_scale: int  # how many times the usual block of variants keeps it busy

    def pack_scores(self, scores: Floats) -> PackedScores: ...

    def pack_dosages(self, x: Floats) -> PackedDosages: ...

    def reaching(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose |product| is at least their variant's limit."""

    def near_peaks(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        """Return the pairs that could be the largest for their score, between two ``edges``.

        A pair's true value is within its variant's ``slack`` of |product| times its ``scale``.
        """
