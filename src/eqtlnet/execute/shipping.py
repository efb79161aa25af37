"""Takes a step's work to other machines through shared storage.

Its arrays go into one file, of which a worker maps only what it touches. The network carries the
file's name and the digest of its pickle, so a worker unpickles only what the client made.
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

_LOCK = threading.Lock()
_OPEN: dict["Shipment", TaskMaker[Any]] = {}


@dataclass(frozen=True)
class Shipment:
    path: Path
    start: int
    digest: str

    @classmethod
    def of(cls, make_tasks: TaskMaker[Any], path: Path) -> "Shipment":
        buffers: list[pickle.PickleBuffer] = []
        _Pickler(outline := io.BytesIO(), 5, buffers.append).dump(make_tasks)
        with path.open("wb") as file:
            contents = pickle.dumps((write_buffers(file, buffers), outline.getvalue()))
            start = file.tell()
            file.write(contents)
        return cls(path, start, hashlib.sha256(contents).hexdigest())

    def unpack(self) -> TaskMaker[Any]:
        with self.path.open("rb") as file:
            view = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        contents = bytes(view[self.start :])
        if hashlib.sha256(contents).hexdigest() != self.digest:
            raise InputError(f"{self.path}: is not the file that the client wrote")
        spans, outline = pickle.loads(contents)
        return pickle.loads(outline, buffers=[view[span] for span in spans])


class _Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Settings) and value.scheduler is not None:
            return copy, (replace(value, scheduler=None),)
        if isinstance(value, Dispatcher):  # by name, or each worker would compile it anew
            return _named, (value.py_func.__module__, value.py_func.__name__)
        return super().reducer_override(value)


def _named(module: str, name: str) -> Any:
    return getattr(import_module(module), name)


def run_parts(shipment: Shipment, parts: list[SavedPart]) -> float:
    """On a worker: save the parts' outcomes, and return the seconds that they took."""
    with _LOCK:
        if shipment not in _OPEN:
            _OPEN.clear()
            _OPEN[shipment] = shipment.unpack()
            import_module("scipy.linalg")  # as in `start_workers`
            threadpool_limits(1, user_api="blas")
        make_tasks = _OPEN[shipment]
    start = time.perf_counter()
    for task in saving_tasks(make_tasks, parts):
        task()
    return time.perf_counter() - start
