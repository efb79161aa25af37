"""Matrix Market's coordinate format, read a run of entries at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from eqtlnet.errors import InputError
from eqtlnet.io.expression.blocks import Block
from eqtlnet.io.text import TextTable, line_chunks, numeric_matrix


def market_blocks(
    path: Path, n_cells: int, n_genes: int, *, rows_are_genes: bool
) -> Iterator[Block]:
    if not re.match(
        rb"(?i)%%MatrixMarket +matrix +coordinate +(integer|real|unsigned-integer) +general",
        next(line_chunks(path), b""),
    ):
        raise InputError(
            f"{path}: is not a general matrix of numbers in Matrix Market's coordinates"
        )
    shape, left = (n_genes, n_cells) if rows_are_genes else (n_cells, n_genes), None
    table = TextTable(path, header=False, skipped=("%",))
    if len(table.columns) != 3:
        raise InputError(f"{path}: its lines must have a row, a column and a value")
    for entries in map(numeric_matrix, table.chunks(numeric=range(3))):
        if left is None:
            (*size, left), entries = entries[0], entries[1:]
            if tuple(size) != shape:
                raise InputError(
                    f"{path}: is {size[0]:,.0f} by {size[1]:,.0f}, but its labels are for "
                    f"{shape[0]:,} by {shape[1]:,}"
                )
        places, left = entries[:, :2] - 1, left - len(entries)
        if not ((places >= 0) & (places < shape) & (places == np.floor(places))).all():
            raise InputError(f"{path}: an entry lies outside the matrix")
        if len(entries):
            cells, genes = places.T.astype(np.int32)[:: -1 if rows_are_genes else 1]
            first = int(cells.min())
            own = int(cells.max()) + 1 - first, n_genes
            yield Block(first, 0, sparse.csr_array((entries[:, 2], (cells - first, genes)), own))
    if left != 0:
        raise InputError(f"{path}: is truncated, or has more entries than its header says")
