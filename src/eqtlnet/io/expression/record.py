"""What every format of expression provides: labels, and a stream of sparse blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.expression.scale import are_whole
from eqtlnet.io.expression.blocks import Block

if TYPE_CHECKING:
    from anndata import AnnData

ExpressionLike: TypeAlias = "str | Path | AnnData | pd.DataFrame"
_MAPS = ("X_umap", "X_tsne", "X_draw_graph_fa", "spatial")


@dataclass(frozen=True)
class Annotations:
    """The obs of an AnnData, and what reads each entry of its obsm."""

    source: str
    cells: pd.DataFrame
    embeddings: Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Expression:
    """An opened cells × genes matrix.

    Attributes
    ----------
    cells
        A row per cell or sample, indexed by its id.
    paths
        The files that it is read from; the first opens it again.
    is_table
        Whether it has no cell columns of its own, so that its rows' ids are the donors'.
    covariates
        The cell columns that the format itself makes covariates.
    positions
        The genes' positions, where the file has them.
    layers
        Other matrices that the file holds, for messages.
    embeddings
        What reads each entry of obsm.
    ambiguous_rows
        The rows that share an id, by which another file was to describe one of them.
    """

    source: str
    cells: pd.DataFrame
    gene_ids: pd.Index
    blocks: Callable[[], Iterator[Block]]
    paths: Sequence[Path] = ()
    is_table: bool = False
    covariates: Sequence[str] = ()
    positions: pd.DataFrame | None = None
    layers: Mapping[str, Callable[[], Iterator[Block]]] = field(default_factory=dict)
    embeddings: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    ambiguous_rows: Sequence[int] = ()

    @cached_property
    def maps(self) -> dict[str, Array]:
        """The embeddings on which cells are usually plotted."""
        return {n: np.asarray(self.embeddings[n]()) for n in _MAPS if n in self.embeddings}

    def layers_of_counts(self) -> list[str]:
        """Name the other layers that start with whole numbers, none of them negative."""
        starts = {name: next(blocks(), None) for name, blocks in self.layers.items()}
        values = {name: block.values.data for name, block in starts.items() if block is not None}
        return [name for name, v in values.items() if are_whole(v)]
