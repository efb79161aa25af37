"""Holds data for later passes: in memory up to an allowance, and then in a temporary file.

Only the run that stored an item reads it again. So, unlike a checkpoint of `outcomes`, the item can
be pickled, and can be any object. The pickle stays in memory, and only the bytes of its arrays go
to the file, from which they are mapped back without a copy.
"""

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
# A mapping holds a file descriptor while it lives, so the many smaller items are read instead.
_MIN_MAPPED_BYTES = 1 << 20


class Scratch:
    """A store that keeps up to ``allowance`` bytes in memory, and spills the rest to ``folder``.

    Its file has no name, so that not even a killed run leaves anything behind. But if the store
    ``is_shared``, the file has one, so that items can be fetched on other machines too.
    """

    def __init__(self, allowance: int, folder: Path | None = None, is_shared: bool = False) -> None:
        self._free_bytes = allowance
        self._folder = folder
        self._is_shared = is_shared
        self._file: IO[bytes] | None = None
        self._lock = threading.Lock()

    def store(self, item: Item, size: int) -> Callable[[], Item]:
        """Store an object of ``size`` bytes, and return the function that fetches it."""
        with self._lock:
            if size <= self._free_bytes or size == 0:
                self._free_bytes -= size
                return lambda: item
            return self._spill(item)

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Arrive on another machine as an empty store, since a file and a lock cannot travel."""
        return Scratch, (0,)

    def _spill(self, item: Item) -> Callable[[], Item]:
        """Append an item's arrays to the file, and return the function that fetches the item."""
        if self._file is None:
            open_file = tempfile.NamedTemporaryFile if self._is_shared else tempfile.TemporaryFile
            self._file = open_file(dir=self._folder)
        file = self._file
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)

        file.write(bytes(-file.tell() % mmap.ALLOCATIONGRANULARITY))  # where a mapping can start
        start = file.tell()
        spans = write_buffers(file, buffers)
        file.flush()
        name_or_descriptor = file.name if self._is_shared else file.fileno()
        return partial(_fetch, name_or_descriptor, range(start, file.tell()), pickled, spans)


def write_buffers(file: IO[bytes], buffers: list[pickle.PickleBuffer]) -> list[slice]:
    """Write a pickle's buffers, aligned, and return their spans from the file's current offset."""
    origin = file.tell()
    spans = []
    for buffer in buffers:
        start = file.tell() - origin
        n_bytes = file.write(buffer.raw())
        spans.append(slice(start, start + n_bytes))
        file.write(bytes(-file.tell() % _ALIGNMENT))
    file.write(bytes(_ALIGNMENT))
    return spans


def _fetch(file: str | int, extent: range, pickled: bytes, spans: list[slice]) -> Any:
    """Unpickle an item whose arrays lie in an extent of a file, given by name or descriptor."""
    descriptor = os.open(file, os.O_RDONLY) if isinstance(file, str) else os.dup(file)
    try:
        # Both ways give writable arrays, so that kernels need no read-only versions.
        if len(extent) < _MIN_MAPPED_BYTES:
            view = memoryview(bytearray(os.pread(descriptor, len(extent), extent.start)))
        else:
            view = memoryview(
                mmap.mmap(descriptor, len(extent), access=mmap.ACCESS_COPY, offset=extent.start)
            )
    finally:
        os.close(descriptor)
    return pickle.loads(pickled, buffers=[view[span] for span in spans])
