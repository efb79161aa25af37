"""Holds data for later passes: in memory up to an allowance, then in a temporary file."""

import mmap
import os
import pickle
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import IO, TypeVar

Item = TypeVar("Item")
_ALIGNMENT = 64
_SMALLEST_MAPPED = 1 << 20


class Scratch:
    """A store whose file has no name, so that not even a killed run leaves anything behind."""

    def __init__(self, allowance: int, folder: Path | None = None) -> None:
        self._room = allowance
        self._folder = folder
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def keep(self, item: Item, size: int) -> Callable[[], Item]:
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

    def _spill(self, item: Item) -> Callable[[], Item]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        file = self._file
        # Only the arrays' bytes go to the file. The pickle that describes them stays in memory.
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
        file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))
        start, spans = file.tell(), []
        for buffer in buffers:
            first = file.tell() - start
            spans.append(slice(first, first + file.write(buffer.raw())))
            file.write(bytes(-file.tell() % _ALIGNMENT))
        file.write(bytes(_ALIGNMENT))
        file.flush()
        length = file.tell() - start

        def fetch() -> Item:
            # Both ways give writable arrays, so kernels need no read-only versions. A mapping holds
            # a file descriptor while it lives, so the many small items are read instead.
            view = memoryview(
                bytearray(os.pread(file.fileno(), length, start))
                if length < _SMALLEST_MAPPED
                else mmap.mmap(file.fileno(), length, access=mmap.ACCESS_COPY, offset=start)
            )
            return pickle.loads(outline, buffers=[view[span] for span in spans])

        return fetch
