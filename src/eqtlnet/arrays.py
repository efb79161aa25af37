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
Record = TypeVar("Record", bound="DataclassInstance")


def slices(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into consecutive slices of at most ``size``."""
    size = max(1, size)
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def slices_by_weight(offsets: Indices, most: int) -> Iterator[slice]:
    """Cut items with cumulative weights ``offsets`` (n + 1) into runs that weigh up to ``most``.

    An item that is heavier than that gets a run of its own.
    """
    start, count = 0, len(offsets) - 1
    while start < count:
        fits = int(np.searchsorted(offsets, int(offsets[start]) + most, side="right")) - 1
        stop = max(start + 1, fits)
        yield slice(start, stop)
        start = stop


def offsets_of(sizes: Array) -> Indices:
    """Return where each of consecutive runs with these sizes starts, and where the last ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def positions_by_label(labels: Indices) -> dict[int, Indices]:
    """Return the ascending positions of each distinct label."""
    order = np.argsort(labels, kind="stable")
    distinct, starts = np.unique(labels[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(order, starts[1:]), strict=False))


def evenly_spread(length: int, count: int) -> Indices:
    """Return up to ``count`` ascending places in ``range(length)``, with its first and last."""
    return np.unique(np.linspace(0, length - 1, count).astype(int))


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def take_rows(record: Record, rows: Indices | Mask | slice) -> Record:
    """Index the first axis of every field of a dataclass of arrays."""
    return replace(record, **{f.name: getattr(record, f.name)[rows] for f in fields(record)})


def put_rows(record: Record, rows: Indices | Mask | slice, values: Record) -> None:
    for field in fields(record):
        getattr(record, field.name)[rows] = getattr(values, field.name)


def join_rows(records: Sequence[Record]) -> Record:
    names = [field.name for field in fields(records[0])]
    joined = {name: np.concatenate([getattr(each, name) for each in records]) for name in names}
    return replace(records[0], **joined)
