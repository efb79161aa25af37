"""The record that every network method returns."""

from dataclasses import dataclass, field
from typing import Any

from eqtlnet.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Edges:
    """Genes are places among the group's fitted ones.

    ``alternatives`` has, per edge, other candidate genes and their probabilities.
    """

    regulator: Indices
    target: Indices
    columns: dict[str, Array]
    alternatives: list[tuple[Indices, Floats]] | None = None
    record: dict[str, Any] = field(default_factory=dict)
