"""Streams a matrix as checked sparse blocks, cutting it along the axis by which it is stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, chunk_slices, offsets_from_sizes, weighted_chunk_slices
from eqtlnet.errors import InputError
from eqtlnet.io.text_files import existing_file

_VALUES_PER_BLOCK = 1 << 21
_MAX_CAUSE_LENGTH = 200  # characters of a library's error that a message quotes


@dataclass(frozen=True)
class Block:
    """A rectangle of an expression matrix: consecutive cells by consecutive genes.

    Attributes
    ----------
    first_cell, first_gene
        The indices in the whole matrix of the block's first row and first column.
    values
        The block (cells, genes), with ascending genes in each row.
    """

    first_cell: int
    first_gene: int
    values: sparse.csr_array


BlockReader: TypeAlias = Callable[[], Iterator[Block]]


@contextmanager
def open_store(path: Path) -> Iterator[Any]:
    """Yield the root group of an HDF5 file or a Zarr folder.

    Any error that arises while the store is open is reported as damage to the store.
    """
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
    except Exception as error:  # these libraries raise errors of every type for a damaged file
        lines = str(error).splitlines()
        cause = lines[0][:_MAX_CAUSE_LENGTH] if lines else type(error).__name__
        kind = path.suffix or "Zarr"
        raise InputError(f"{path}: is not a whole {kind} file ({cause})") from error


def matrix_blocks(matrix: Any, source: str) -> Iterator[Block]:
    """Stream a dense or sparse cells × genes matrix, which may be in memory or in a store."""
    matrix = getattr(matrix, "group", matrix)  # a backed AnnData's sparse matrix wraps a group
    if sparse.issparse(matrix):
        if matrix.format not in ("csr", "csc"):
            matrix = matrix.tocsr()
        yield from compressed_blocks(
            matrix.indptr,
            matrix.indices,
            matrix.data,
            matrix.shape,
            is_csr=matrix.format == "csr",
            source=source,
        )
    elif hasattr(matrix, "shape"):
        cells_per_block = _VALUES_PER_BLOCK // max(1, matrix.shape[1])
        for cells in chunk_slices(matrix.shape[0], cells_per_block):
            yield Block(cells.start, 0, _dense_to_csr(_as_numeric(matrix[cells], source)))
    else:
        yield from _sparse_group_blocks(matrix, source)


def compressed_blocks(
    indptr: Any, indices: Any, data: Any, shape: tuple[int, int], *, is_csr: bool, source: str
) -> Iterator[Block]:
    """Stream a CSR or CSC matrix of cells × genes, from three arrays that may be on disk.

    The indices are checked, because SciPy and the kernels would read out of bounds on damaged ones.
    As in SciPy, the major axis is the compressed one: cells in CSR, and genes in CSC.
    """
    n_major, n_minor = shape if is_csr else shape[::-1]
    damage_error = InputError(
        f"{source}: the sparse matrix is damaged; its indices do not fit its shape"
    )
    indptr = np.asarray(indptr).astype(np.int64)
    if len(indptr) != n_major + 1 or indptr[0] != 0 or (np.diff(indptr) < 0).any():
        raise damage_error
    if indptr[-1] > min(indices.shape[0], data.shape[0]):
        raise damage_error
    for major in weighted_chunk_slices(indptr, _VALUES_PER_BLOCK):
        entries = slice(indptr[major.start], indptr[major.stop])
        block_indices = np.asarray(indices[entries])
        if len(block_indices) and not 0 <= block_indices.min() <= block_indices.max() < n_minor:
            raise damage_error
        block_indptr = (indptr[major.start : major.stop + 1] - entries.start).astype(np.int32)
        values = sparse.csr_array(
            (_as_numeric(data[entries], source), block_indices, block_indptr),
            shape=(len(block_indptr) - 1, n_minor),
        )
        if not values.has_canonical_format:
            values = values.copy()  # sorting works in place, and the arrays may be the caller's
            values.sum_duplicates()
        if is_csr:
            yield Block(first_cell=major.start, first_gene=0, values=values)
        else:
            yield Block(first_cell=0, first_gene=major.start, values=values.T.tocsr())


def _sparse_group_blocks(group: Any, source: str) -> Iterator[Block]:
    """Stream a sparse matrix that AnnData has stored as a group of HDF5 or Zarr."""
    indptr = group["indptr"][:]
    indices = group["indices"]
    data = group["data"]
    is_csr = group.attrs["encoding-type"] == "csr_matrix"
    # Zarr would read a missing chunk as zeros. HDF5's arrays have neither attribute.
    if getattr(data, "nchunks_initialized", 0) < getattr(data, "nchunks", 0):
        raise InputError(f"{source}: some of the matrix's chunks are missing")
    shape = tuple(group.attrs["shape"])
    yield from compressed_blocks(indptr, indices, data, shape, is_csr=is_csr, source=source)


def _as_numeric(values: Any, source: str) -> Array:
    """Return the values in a type that SciPy's sparse arrays take, and refuse any but numbers."""
    values = np.asarray(values)
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: the matrix holds {values.dtype}, not numbers")
    # SciPy takes neither half floats nor a foreign byte order, which ``dtype.type`` drops.
    dtype = np.float32 if values.dtype == np.float16 else values.dtype.type
    return values.astype(dtype, copy=False)


def _dense_to_csr(values: Array) -> sparse.csr_array:
    """Convert a dense block to CSR directly, without going through coordinates as SciPy does."""
    is_nonzero = values != 0
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    indptr = offsets_from_sizes(is_nonzero.sum(axis=1)).astype(np.int32)
    return sparse.csr_array((values[is_nonzero], columns[is_nonzero], indptr), shape=values.shape)
