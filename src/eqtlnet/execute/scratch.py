"""Holds data for later passes: in memory up to an allowance, then in a temporary file."""

import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

Item = TypeVar("Item")
_ALIGNMENT = 64
_SMALLEST_MAPPED = 1 << 20


class Scratch:
    """A store whose file has no name, so that not even a killed run leaves anything behind.

    If it ``is_shared``, the file has one, and its fetchers work on other machines too.
    """

    def __init__(self, allowance: int, folder: Path | None = None, is_shared: bool = False) -> None:
        self._room, self._folder, self._is_shared = allowance, folder, is_shared
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def store(self, item: Item, size: int) -> Callable[[], Item]:
        """Store an object of ``size`` bytes, and return the function that fetches it."""
        with self._lock:
            if size <= self._room or size == 0:
                self._room -= size
                return lambda: item
            return self._spill(item)

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, (0,)

    def _spill(self, item: Item) -> Callable[[], Item]:
        if self._file is None:
            make = tempfile.NamedTemporaryFile if self._is_shared else tempfile.TemporaryFile
            self._file = make(dir=self._folder)
        file = self._file
        # Only the arrays' bytes go to the file. The pickle that describes them stays in memory.
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))
        start, spans = file.tell(), write_buffers(file, buffers)
        file.flush()
        place = file.name if self._is_shared else file.fileno()
        return partial(_fetch, place, range(start, file.tell()), outline, spans)


def write_buffers(file: IO[bytes], buffers: list[pickle.PickleBuffer]) -> list[slice]:
    """Return where each lies, from the file's present place."""
    start, spans = file.tell(), []
    for buffer in buffers:
        first = file.tell() - start
        spans.append(slice(first, first + file.write(buffer.raw())))
        file.write(bytes(-file.tell() % _ALIGNMENT))
    file.write(bytes(_ALIGNMENT))
    return spans


def _fetch(place: str | int, extent: range, outline: bytes, spans: list[slice]) -> Any:
    # Both ways give writable arrays, so kernels need no read-only versions. A mapping holds a file
    # descriptor while it lives, so the many small items are read instead.
    descriptor = os.open(place, os.O_RDONLY) if isinstance(place, str) else os.dup(place)
    try:
        view = memoryview(
            bytearray(os.pread(descriptor, len(extent), extent.start))
            if len(extent) < _SMALLEST_MAPPED
            else mmap.mmap(descriptor, len(extent), access=mmap.ACCESS_COPY, offset=extent.start)
        )
    finally:
        os.close(descriptor)
    return pickle.loads(outline, buffers=[view[span] for span in spans])
