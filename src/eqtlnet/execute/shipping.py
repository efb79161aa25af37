"""Takes a step's work to other machines through shared storage.

The work is code as well as data, so `outcomes` cannot hold it; it needs cloudpickle. And it is too
large to send with every task, so its pickle cannot stay in memory as in `scratch`. The pickle and
its arrays go into one file, of which a worker maps only what it touches. The network carries the
file's name and the digest of the pickle, so a worker unpickles only what the client made.
"""

import hashlib
import io
import mmap
import pickle
import threading
import time
from copy import copy
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
from numba.core.dispatcher import Dispatcher
from threadpoolctl import threadpool_limits

from eqtlnet.errors import InputError
from eqtlnet.execute.checkpoints import SavedPart, saving_tasks
from eqtlnet.execute.scratch import write_buffers
from eqtlnet.execute.steps import TaskMaker
from eqtlnet.settings import Settings

# On a worker: the last shipment that was unpacked, which all of its threads share.
_UNPACKED: dict["Shipment", TaskMaker[Any]] = {}
_UNPACKED_LOCK = threading.Lock()


@dataclass(frozen=True)
class Shipment:
    """A small reference to the file that holds a step's work: its arrays, and then its pickle."""

    path: Path
    pickle_offset: int
    digest: str  # the SHA-256 of the file from that offset on

    @classmethod
    def pack(cls, make_tasks: TaskMaker[Any], path: Path) -> "Shipment":
        """Write a function to ``path``, with all that it refers to."""
        buffers: list[pickle.PickleBuffer] = []
        pickled_work = io.BytesIO()
        _WorkPickler(pickled_work, protocol=5, buffer_callback=buffers.append).dump(make_tasks)
        with path.open("wb") as file:
            spans = write_buffers(file, buffers)
            pickle_offset = file.tell()
            trailer = pickle.dumps((spans, pickled_work.getvalue()))
            file.write(trailer)
        return cls(path, pickle_offset, hashlib.sha256(trailer).hexdigest())

    def unpack(self) -> TaskMaker[Any]:
        """Check the pickle against the digest, and return the function that was packed."""
        with self.path.open("rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        trailer = bytes(view[self.pickle_offset :])
        if hashlib.sha256(trailer).hexdigest() != self.digest:
            raise InputError(f"{self.path}: is not the file that the client wrote")
        spans, pickled_work = pickle.loads(trailer)
        return pickle.loads(pickled_work, buffers=[view[span] for span in spans])


class _WorkPickler(cloudpickle.Pickler):
    """A pickler for work that refers to the settings and to compiled kernels."""

    def reducer_override(self, value: Any) -> Any:
        """Leave the scheduler out of the settings, and send kernels by name."""
        if isinstance(value, Settings) and value.scheduler is not None:  # it can be a live client
            return copy, (replace(value, scheduler=None),)
        if isinstance(value, Dispatcher):  # sent by value, each worker would compile it anew
            return _import_kernel, (value.py_func.__module__, value.py_func.__name__)
        return super().reducer_override(value)


def _import_kernel(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def run_parts(shipment: Shipment, parts: list[SavedPart]) -> float:
    """On a worker: write the parts' checkpoints, and return the seconds that they took."""
    with _UNPACKED_LOCK:
        if shipment not in _UNPACKED:
            _UNPACKED.clear()
            _UNPACKED[shipment] = shipment.unpack()
            import_module("scipy.linalg")  # its BLAS must be loaded before it can be limited
            threadpool_limits(1, user_api="blas")
        make_tasks = _UNPACKED[shipment]
    start = time.perf_counter()
    for task in saving_tasks(make_tasks, parts):
        task()
    return time.perf_counter() - start
