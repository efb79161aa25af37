"""Streams a matrix in Matrix Market's coordinate format, a chunk of entries at a time.

After its comments, such a file has one line with the numbers of rows, columns and entries. Each
further line has an entry's row, column and value, with rows and columns counted from 1.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.io.expression.blocks import Block
from eqtlnet.io.tables.text import TextTable, numeric_matrix
from eqtlnet.io.text_files import line_chunks

_BANNER = rb"(?i)%%MatrixMarket +matrix +coordinate +(integer|real|unsigned-integer) +general"


def matrix_market_blocks(
    path: Path, n_cells: int, n_genes: int, *, rows_are_genes: bool
) -> Iterator[Block]:
    """Stream the matrix, checking it against the numbers of cells and genes that have labels.

    Entries may come in any order, so the blocks' ranges of cells may overlap.
    """
    shape = (n_genes, n_cells) if rows_are_genes else (n_cells, n_genes)
    n_unread = None  # entries that the size line promises and that have not come yet
    for entries in _numeric_chunks(path):
        if n_unread is None:
            n_rows, n_columns, n_unread = entries[0]
            entries = entries[1:]
            if (n_rows, n_columns) != shape:
                raise InputError(
                    f"{path}: is {n_rows:,.0f} by {n_columns:,.0f}, but its labels are for "
                    f"{shape[0]:,} by {shape[1]:,}"
                )
        n_unread -= len(entries)
        indices = entries[:, :2] - 1
        if not ((indices >= 0) & (indices < shape) & (indices == np.floor(indices))).all():
            raise InputError(f"{path}: an entry lies outside the matrix")
        if len(entries) == 0:
            continue
        rows, columns = indices.T.astype(np.int32)
        if rows_are_genes:
            yield _block(cells=columns, genes=rows, values=entries[:, 2], n_genes=n_genes)
        else:
            yield _block(cells=rows, genes=columns, values=entries[:, 2], n_genes=n_genes)
    if n_unread != 0:
        raise InputError(f"{path}: is truncated, or has more entries than its header says")


def _numeric_chunks(path: Path) -> Iterator[Floats]:
    """Check the file's banner, and return its lines of numbers in chunks (lines, 3)."""
    if not re.match(_BANNER, next(line_chunks(path), b"")):
        raise InputError(
            f"{path}: is not a general matrix of numbers in Matrix Market's coordinates"
        )
    table = TextTable(path, has_header=False, comment_prefixes=("%",))
    if len(table.columns) != 3:
        raise InputError(f"{path}: its lines must have a row, a column and a value")
    return map(numeric_matrix, table.chunks(float_columns=range(3)))


def _block(cells: Indices, genes: Indices, values: Floats, n_genes: int) -> Block:
    """Return the entries as a block of all genes, and of just the cells that the entries span."""
    first_cell = int(cells.min())
    shape = (int(cells.max()) + 1 - first_cell, n_genes)
    return Block(first_cell, 0, sparse.csr_array((values, (cells - first_cell, genes)), shape))
