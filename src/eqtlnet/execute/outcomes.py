"""A part's outcome as one file: a checksum, an outline in JSON, and its arrays' bytes.

The file lies in the user's folder, so it is not a pickle: reading it runs no code.
"""

import json
import math
import sys
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Array
from eqtlnet.execute.files import atomic_write

_HEAD, _ALIGNMENT = 16, 8


def save_outcome(path: Path, outcome: Any) -> None:
    """Records of this package, containers, arrays and plain values can be saved."""
    pieces: list[bytes | memoryview] = []
    outline = json.dumps(_outline(outcome, pieces)).encode()
    pieces.insert(0, outline.ljust(len(outline) + -len(outline) % _ALIGNMENT))
    checksum = 0
    for piece in pieces:
        checksum = zlib.crc32(piece, checksum)
    with atomic_write(path) as draft, draft.open("wb") as file:
        file.writelines([np.array([checksum, len(pieces[0])], "<u8").tobytes(), *pieces])


def load_outcome(path: Path) -> Any:
    """Raise ValueError if the file is not whole, as after a power cut."""
    data = np.fromfile(path, np.uint8)
    checksum, length = data[:_HEAD].view("<u8").tolist()
    if checksum != zlib.crc32(data[_HEAD:].data):
        raise ValueError(f"{path}: is damaged")
    return _rebuilt(json.loads(data[_HEAD : _HEAD + length].tobytes()), [data[_HEAD + length :]])


def _outline(value: Any, pieces: list[bytes | memoryview]) -> Any:
    def each(values: Any) -> list[Any]:
        return [_outline(item, pieces) for item in values]

    if isinstance(value, np.ndarray) and value.dtype == object:
        return ["objects", each(value)]
    if isinstance(value, np.ndarray | np.generic):
        pieces += [value.ravel().view(np.uint8).data, bytes(-value.nbytes % _ALIGNMENT)]
        return ["array", value.dtype.str, value.shape]
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return ["dict", each(item for pair in value.items() for item in pair)]
    if isinstance(value, list | tuple):
        return ["list" if isinstance(value, list) else "tuple", each(value)]
    return ["record", type(value).__module__, type(value).__name__, _outline(vars(value), pieces)]


def _rebuilt(outline: Any, unread: list[Array]) -> Any:
    match outline:
        case ["array", kind, shape]:
            size = math.prod(shape) * np.dtype(kind).itemsize
            array = unread[0][:size].view(kind).reshape(shape)
            unread[0] = unread[0][size + -size % _ALIGNMENT :]
            return array if shape else array[()]
        case ["record", module, name, state]:
            kind = getattr(sys.modules.get(module), name, None)
            if not isinstance(kind, type) or not kind.__module__.startswith("eqtlnet."):
                raise ValueError(f"{module}.{name} is not one of eqtlnet's records")
            record: Any = object.__new__(kind)
            vars(record).update(_rebuilt(state, unread))
            return record
        case [kind, outlines]:
            items = [_rebuilt(item, unread) for item in outlines]
            if kind == "dict":
                return dict(zip(items[::2], items[1::2], strict=True))
            if kind == "objects":
                return np.fromiter(items, object, len(items))
            return items if kind == "list" else tuple(items)
    return outline
