"""Array types, and the index arithmetic that several packages share."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.floating[Any]]
Indices: TypeAlias = NDArray[np.integer[Any]]
Mask: TypeAlias = NDArray[np.bool_]
# A dataclass whose fields are all arrays with the same first axis, like the columns of a table.
Record = TypeVar("Record", bound="DataclassInstance")


def chunk_slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``, which is at least 1."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def weighted_chunk_slices(offsets: Indices, max_weight: int) -> Iterator[slice]:
    """Cut a sequence of items into consecutive slices that each weigh at most ``max_weight``.

    ``offsets`` (items + 1,) are the cumulative weights, such as a sparse matrix's ``indptr``. An
    item that is heavier than ``max_weight`` gets a slice to itself.
    """
    n_items = len(offsets) - 1
    start = 0
    while start < n_items:
        max_offset = int(offsets[start]) + max_weight
        furthest_stop = int(np.searchsorted(offsets, max_offset, side="right")) - 1
        stop = max(start + 1, furthest_stop)
        yield slice(start, stop)
        start = stop


def offsets_from_sizes(sizes: Array) -> Indices:
    """Return the offsets of consecutive segments: segment i is ``offsets[i]:offsets[i + 1]``."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def indices_by_label(labels: Indices) -> dict[int, Indices]:
    """Return the ascending indices at which each distinct label occurs, in order of label."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def evenly_spaced_indices(length: int, count: int) -> Indices:
    """Return up to ``count`` distinct, evenly spaced indices from 0 to ``length - 1``."""
    return np.unique(np.linspace(0, length - 1, count).astype(int))


def round_up(count: int, multiple: int) -> int:
    """Return the smallest multiple of ``multiple`` that is at least ``count``."""
    return -(-count // multiple) * multiple


def take_rows(record: Record, rows: Indices | Mask | slice) -> Record:
    """Return a record in which every field is indexed by ``rows``."""
    columns = {field.name: getattr(record, field.name)[rows] for field in fields(record)}
    return replace(record, **columns)


def put_rows(record: Record, rows: Indices | Mask | slice, values: Record) -> None:
    """Overwrite ``rows`` of every field of ``record``, in place, with that field of ``values``."""
    for field in fields(record):
        getattr(record, field.name)[rows] = getattr(values, field.name)


def concatenate_rows(records: Sequence[Record]) -> Record:
    """Concatenate records of one type, field by field."""
    columns = {
        field.name: np.concatenate([getattr(record, field.name) for record in records])
        for field in fields(records[0])
    }
    return replace(records[0], **columns)
