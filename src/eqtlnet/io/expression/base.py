"""The record that every reader of expression returns: labels, and a stream of sparse blocks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.expression.value_scale import are_whole_counts
from eqtlnet.io.expression.blocks import BlockReader

if TYPE_CHECKING:
    pass

# The keys of obsm under which scanpy stores coordinates for plotting.
_PLOT_EMBEDDINGS = ("X_umap", "X_tsne", "X_draw_graph_fa", "spatial")


@dataclass(frozen=True)
class CellAnnotations:
    """What an AnnData records about its cells, without the expression matrix.

    Attributes
    ----------
    source
        The name of the input, for messages.
    cells
        The table ``obs``.
    embeddings
        For each key of ``obsm``, a function that reads that entry.
    """

    source: str
    cells: pd.DataFrame
    embeddings: Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Expression:
    """An opened cells × genes matrix. In bulk data, each "cell" is a sample.

    Attributes
    ----------
    source
        The name of the input, for messages.
    cells
        The cell columns, with a row per cell, indexed by the cell's id.
    gene_ids
        The id of each of the matrix's columns.
    blocks
        A function that streams the matrix. Every call starts again from the beginning.
    paths
        The files that the input consists of. The first is the one by which to open it again.
    is_table
        Whether the input is a plain table, which has no cell columns, so that the rows' ids are
        the donors' ids.
    covariates
        The cell columns that the format itself declares to be covariates.
    gene_positions
        The genes' positions, if the file has them.
    layers
        Functions that stream the file's other matrices, by name. They serve only to suggest a
        better ``--layer`` in messages.
    embeddings
        For each key of ``obsm``, a function that reads that entry.
    ambiguous_rows
        The cells whose id is repeated, so that the ``--samples`` table cannot be matched to them.
    """

    source: str
    cells: pd.DataFrame
    gene_ids: pd.Index
    blocks: BlockReader
    paths: Sequence[Path] = ()
    is_table: bool = False
    covariates: Sequence[str] = ()
    gene_positions: pd.DataFrame | None = None
    layers: Mapping[str, BlockReader] = field(default_factory=dict)
    embeddings: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    ambiguous_rows: Sequence[int] = ()

    @cached_property
    def plot_embeddings(self) -> dict[str, Array]:
        """The embeddings on which cells are usually plotted, such as UMAP, by key of ``obsm``."""
        names = [name for name in _PLOT_EMBEDDINGS if name in self.embeddings]
        return {name: np.asarray(self.embeddings[name]()) for name in names}

    def find_count_layers(self) -> list[str]:
        """Return the names of the other layers whose first block looks like counts."""
        names = []
        for name, read_blocks in self.layers.items():
            first_block = next(read_blocks(), None)
            if first_block is not None and are_whole_counts(first_block.values.data):
                names.append(name)
        return names
