"""The file format of a checkpoint, which holds the outcome of one part of a step.

A checkpoint outlives the run that wrote it, in a folder that the user may have got from anyone. So,
unlike `scratch` and `shipping`, this module uses no pickle: reading the file runs no code. It has

1. a header: the CRC-32 of the rest and the length of the outline, as little-endian 64-bit integers;
2. the outline: the outcome in JSON, with each container as a list that starts with its kind;
3. the arrays' bytes, in the order of the outline, each padded to a multiple of 8.
"""

import json
import math
import sys
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, round_up
from eqtlnet.execute.files import atomic_write

_HEADER_BYTES = 16
_ALIGNMENT = 8


def save_outcome(path: Path, outcome: Any) -> None:
    """Write a checkpoint of arrays, plain values, containers and eqtlnet's dataclasses.

    A named tuple is read back as a plain tuple.
    """
    array_bytes: list[bytes | memoryview] = []
    outline = json.dumps(_outline(outcome, array_bytes)).encode()
    outline = outline.ljust(round_up(len(outline), _ALIGNMENT))
    checksum = zlib.crc32(outline)
    for piece in array_bytes:
        checksum = zlib.crc32(piece, checksum)
    header = np.array([checksum, len(outline)], "<u8").tobytes()
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines([header, outline, *array_bytes])


def load_outcome(path: Path) -> Any:
    """Read a checkpoint. Raise ValueError if it is damaged, as it can be after a power cut."""
    contents = np.fromfile(path, np.uint8)
    checksum, outline_length = contents[:_HEADER_BYTES].view("<u8").tolist()
    body = contents[_HEADER_BYTES:]
    if checksum != zlib.crc32(body.data):
        raise ValueError(f"{path}: is damaged")
    outline = json.loads(body[:outline_length].tobytes())
    return _rebuild(outline, _ArrayReader(body[outline_length:]))


def _outline(value: Any, array_bytes: list[bytes | memoryview]) -> Any:
    """Describe a value for JSON, and append the bytes of its arrays to ``array_bytes``."""

    def outlines(items: Iterable[Any]) -> list[Any]:
        return [_outline(item, array_bytes) for item in items]

    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", outlines(value)]
    if isinstance(value, np.ndarray | np.generic):
        padding = bytes(-value.nbytes % _ALIGNMENT)
        array_bytes += [value.ravel().view(np.uint8).data, padding]
        return ["array", value.dtype.str, value.shape]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):  # keys and values alternate, since JSON's keys must be strings
        return ["dict", outlines(item for pair in value.items() for item in pair)]
    if isinstance(value, list):
        return ["list", outlines(value)]
    if isinstance(value, tuple):
        return ["tuple", outlines(value)]
    attributes = _outline(vars(value), array_bytes)
    return ["record", type(value).__module__, type(value).__name__, attributes]


class _ArrayReader:
    """Hands out a checkpoint's arrays in order, as views of its bytes."""

    def __init__(self, array_bytes: Array) -> None:
        self._unread = array_bytes

    def read(self, dtype: str, shape: list[int]) -> Any:
        """Return the next array, or a NumPy scalar if the shape is empty."""
        n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
        array = self._unread[:n_bytes].view(dtype).reshape(shape)
        self._unread = self._unread[round_up(n_bytes, _ALIGNMENT) :]
        return array if shape else array[()]


def _rebuild(outline: Any, arrays: _ArrayReader) -> Any:
    """Undo `_outline`."""
    match outline:
        case ["array", dtype, shape]:
            return arrays.read(dtype, shape)
        case ["record", module, name, attributes]:
            record = _blank_record(module, name)
            vars(record).update(_rebuild(attributes, arrays))
            return record
        case [kind, item_outlines]:
            items = [_rebuild(item, arrays) for item in item_outlines]
            if kind == "dict":
                return dict(zip(items[::2], items[1::2], strict=True))
            if kind == "objects":
                return np.fromiter(items, object, len(items))
            return items if kind == "list" else tuple(items)
    return outline


def _blank_record(module: str, name: str) -> Any:
    """Create an instance of one of eqtlnet's classes, with no import and no constructor."""
    record_type = getattr(sys.modules.get(module), name, None)
    if not isinstance(record_type, type) or not record_type.__module__.startswith("eqtlnet."):
        raise ValueError(f"{module}.{name} is not one of eqtlnet's records")
    return object.__new__(record_type)
