"""The record that every network method returns."""

from dataclasses import dataclass, field
from typing import Any

from eqtlnet.arrays import Array, Floats, Indices


@dataclass(frozen=True)
class Edges:
    """The edges of one group's network. Genes are indices among the group's fitted genes.

    Attributes
    ----------
    regulator, target
        Each edge's two genes.
    columns
        The statistics of ``edges.parquet`` that the method gives, with an entry per edge.
    alternatives
        For each edge, the other genes that could be its regulator, and their probabilities.
    record
        Counts for ``run.json``.
    """

    regulator: Indices
    target: Indices
    columns: dict[str, Array]
    alternatives: list[tuple[Indices, Floats]] | None = None
    record: dict[str, Any] = field(default_factory=dict)
