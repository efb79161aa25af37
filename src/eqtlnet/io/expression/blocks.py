"""Cuts a stored matrix into checked sparse blocks, along the axis in which it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Indices, offsets_of, slices, slices_by_weight
from eqtlnet.errors import InputError
from eqtlnet.io.text import existing_file

_VALUES_PER_BLOCK = 1 << 21


@dataclass(frozen=True)
class Block:
    """Consecutive cells by consecutive genes, in compressed rows with ascending genes."""

    first_cell: int
    first_gene: int
    values: sparse.csr_array


@contextmanager
def opened_store(path: Path) -> Iterator[Any]:
    """Yield the root of an HDF5 file or Zarr folder, which is blamed if the block fails."""
    import h5py

    try:
        if path.is_dir():
            import zarr

            yield zarr.open_group(path, mode="r")
        else:
            with h5py.File(existing_file(path), "r") as file:
                yield file
    except InputError:
        raise
    except Exception as error:  # these libraries raise every kind for a damaged file
        cause = (str(error).splitlines() or [type(error).__name__])[0][:200]
        raise InputError(
            f"{path}: is not a whole {path.suffix or 'Zarr'} file ({cause})"
        ) from error


def blocks_of(matrix: Any, source: str) -> Iterator[Block]:
    """Read a dense or sparse cells × genes matrix, in memory or in a store."""
    matrix = getattr(matrix, "group", matrix)  # a backed AnnData's sparse matrix
    if sparse.issparse(matrix):
        matrix = matrix if matrix.format in ("csr", "csc") else matrix.tocsr()
        parts = matrix.indptr, matrix.indices, matrix.data
        yield from compressed_blocks(*parts, matrix.shape, matrix.format == "csr", source)
    elif hasattr(matrix, "shape"):
        for cells in slices(matrix.shape[0], _VALUES_PER_BLOCK // max(1, matrix.shape[1])):
            yield Block(cells.start, 0, _from_dense(_numbers(matrix[cells], source)))
    else:
        parts = matrix["indptr"][:], matrix["indices"], matrix["data"]
        by_cell = matrix.attrs["encoding-type"] == "csr_matrix"
        # Zarr reads a chunk that is missing as zeros.
        if getattr(parts[2], "nchunks_initialized", 0) < getattr(parts[2], "nchunks", 0):
            raise InputError(f"{source}: some of the matrix's chunks are missing")
        yield from compressed_blocks(*parts, tuple(matrix.attrs["shape"]), by_cell, source)


def _numbers(values: Any, source: str) -> Array:
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: the matrix holds {values.dtype}, not numbers")
    # SciPy's sparse arrays take neither half floats nor a foreign byte order.
    return values.astype(
        np.float32 if values.dtype == np.float16 else values.dtype.type, copy=False
    )


def _from_dense(values: Array) -> sparse.csr_array:
    stored = values != 0
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    starts = offsets_of(stored.sum(axis=1)).astype(np.int32)
    return sparse.csr_array((values[stored], columns[stored], starts), shape=values.shape)


def compressed_blocks(
    starts: Indices, indices: Any, data: Any, shape: tuple[int, int], by_cell: bool, source: str
) -> Iterator[Block]:
    n_lines, line_length = shape if by_cell else shape[::-1]
    damaged = InputError(
        f"{source}: the sparse matrix is damaged; its indices do not fit its shape"
    )
    starts = np.asarray(starts).astype(np.int64)
    if len(starts) != n_lines + 1 or starts[0] != 0 or (np.diff(starts) < 0).any():
        raise damaged
    if starts[-1] > min(indices.shape[0], data.shape[0]):
        raise damaged
    for lines in slices_by_weight(starts, _VALUES_PER_BLOCK):
        span = slice(starts[lines.start], starts[lines.stop])
        places = np.asarray(indices[span])
        if len(places) and not 0 <= places.min() <= places.max() < line_length:
            raise damaged
        own_starts = (starts[lines.start : lines.stop + 1] - span.start).astype(np.int32)
        block = sparse.csr_array(
            (_numbers(data[span], source), places, own_starts),
            shape=(len(own_starts) - 1, line_length),
        )
        if not block.has_canonical_format:
            block = block.copy()  # the arrays may be the caller's own
            block.sum_duplicates()
        yield Block(lines.start, 0, block) if by_cell else Block(0, lines.start, block.T.tocsr())
