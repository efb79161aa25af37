"""Runs a step's parts on Dask's workers, in batches whose size follows from those already timed.

Dask carries only small messages. The work reaches the workers as a file (see `shipping`), and its
outcomes come back as checkpoints.
"""

import importlib
import math
import pickle
import secrets
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError
from eqtlnet.execute.checkpoints import SavedPart
from eqtlnet.execute.files import remove
from eqtlnet.execute.steps import TaskMaker
from eqtlnet.settings import Slurm

try:
    import distributed

    from eqtlnet.execute.shipping import Shipment
    from eqtlnet.execute.slurm import slurm_cluster
except ImportError as error:
    raise InputError(
        '--scheduler needs Dask; install the extra with: pip install ".[cluster]"'
    ) from error

_SECONDS_PER_BATCH = 5  # long enough to hide the cost of scheduling
_BATCHES_PER_THREAD = 2  # one that runs, and one that waits
_SECONDS_BETWEEN_POLLS = 2
# Objects of these libraries are pickled, so the workers must have the same versions.
_PICKLED_LIBRARIES = ("eqtlnet", "numpy", "pandas", "pyarrow")

# Given the seconds of work that remain, it asks for enough workers.
ScaleWorkers = Callable[[float], None]


class Cluster:
    """The `RemoteWorkers` of a Dask scheduler.

    ``folder`` is on storage that the workers share, and lasts as long as the connection.
    ``scale_workers`` is None if the user manages the workers.
    """

    def __init__(
        self, client: "distributed.Client", folder: Path, scale_workers: ScaleWorkers | None
    ) -> None:
        self._client = client
        self.folder = folder
        self._scale_workers = scale_workers

    def run(
        self, make_tasks: TaskMaker[Any], parts: list[SavedPart], batch_size: int
    ) -> Iterator[None]:
        """Have the parts' checkpoints written, and yield as each is there, in order."""
        if not parts:
            return
        shipment = Shipment.pack(make_tasks, self.folder / f"{secrets.token_hex(8)}.work")
        batches = _BatchQueue(self._client, shipment, parts, batch_size)
        n_yielded = 0
        try:
            while n_yielded < len(parts):
                if self._scale_workers is not None:
                    self._scale_workers(batches.seconds_remaining)
                batches.submit_more()
                batches.collect_finished()
                while n_yielded < len(parts) and batches.is_part_saved[n_yielded]:
                    n_yielded += 1
                    yield
        except distributed.client.ClosedClientError as error:
            raise OSError("the connection to Dask's scheduler was lost") from error
        finally:
            batches.cancel()
            shipment.path.unlink(missing_ok=True)


class _BatchQueue:
    """Submits one step's parts to Dask, a few batches ahead, and times those that finish."""

    def __init__(
        self,
        client: "distributed.Client",
        shipment: Shipment,
        parts: list[SavedPart],
        preferred_batch_size: int,
    ) -> None:
        self.is_part_saved = [False] * len(parts)
        self._client = client
        self._shipment = shipment
        self._parts = parts
        self._preferred_batch_size = preferred_batch_size
        self._worker_function = _worker_function()
        self._running: dict[distributed.Future, range] = {}  # each batch's indices into the parts
        self._batch_finished = threading.Event()
        self._n_submitted = 0
        self._n_finished = 0
        self._seconds_spent = 0.0  # on the finished parts

    @property
    def seconds_remaining(self) -> float:
        """The time that one thread would need for the unfinished parts; 0 until some are timed."""
        seconds_per_part = self._seconds_spent / max(self._n_finished, 1)
        return seconds_per_part * (len(self._parts) - self._n_finished)

    def submit_more(self) -> None:
        """Submit batches until all of the workers' threads have enough."""
        n_threads = max(sum(self._client.nthreads().values()), 1)
        max_running = _BATCHES_PER_THREAD * n_threads
        while self._n_submitted < len(self._parts) and len(self._running) < max_running:
            self._submit(self._next_batch_size(max_running))

    def collect_finished(self) -> None:
        """Wait briefly for a batch to finish, and then record all that have."""
        self._batch_finished.wait(_SECONDS_BETWEEN_POLLS)
        self._batch_finished.clear()
        finished = [future for future in self._running if future.done()]
        for future in finished:
            part_indices = self._running.pop(future)
            self._seconds_spent += _seconds_or_raise(future)
            self._n_finished += len(part_indices)
            for index in part_indices:
                self.is_part_saved[index] = True

    def cancel(self) -> None:
        """Cancel the unfinished batches, which Dask does once their futures are dropped."""
        self._running.clear()

    def _next_batch_size(self, max_running: int) -> int:
        """Return the number of parts that would take a few seconds, at the rate so far."""
        timed_size = int(_SECONDS_PER_BATCH * self._n_finished / max(self._seconds_spent, 1e-3))
        # Batches shrink towards the end, so that all workers finish together.
        max_size = math.ceil((len(self._parts) - self._n_submitted) / max_running)
        return min(max(self._preferred_batch_size, timed_size), max_size)

    def _submit(self, n_parts: int) -> None:
        """Submit the next parts as one of Dask's tasks."""
        start = self._n_submitted
        stop = start + n_parts
        self._n_submitted = stop
        # It goes as bytes, so that the scheduler needs none of eqtlnet's classes.
        batch = pickle.dumps((self._shipment, self._parts[start:stop]))
        future = self._client.submit(
            self._worker_function, batch, str(self._shipment.path), _library_versions(), pure=False
        )
        self._running[future] = range(start, stop)
        future.add_done_callback(lambda _: self._batch_finished.set())


def _library_versions() -> dict[str, str]:
    return {name: importlib.import_module(name).__version__ for name in _PICKLED_LIBRARIES}


def _worker_function() -> Callable[..., float | str]:
    """Return the function that workers run.

    It is nested so that it is pickled by value, and it refers to no name of eqtlnet's. It can thus
    run, and say what is wrong, on a worker that lacks eqtlnet.
    """

    def eqtlnet_parts(
        batch: bytes, shared_path: str, versions: dict[str, str], modules: Sequence[str] = ()
    ) -> float | str:
        """Import ``modules`` and run a batch; return its seconds, or the message of an error."""
        worker = f"a worker on {socket.gethostname()}"
        for name, client_version in versions.items():
            try:
                version = importlib.import_module(name).__version__
            except ImportError:
                version = "nowhere"
            if version != client_version:
                return f"{worker} has {name} {version}, and this program has {client_version}"
        try:
            Path(shared_path).stat()
            for module in modules:
                importlib.import_module(module)
            shipping = importlib.import_module("eqtlnet.execute.shipping")
            return shipping.run_parts(*pickle.loads(batch)) if batch else 0
        except (FileNotFoundError, PermissionError) as error:
            return (
                f"{worker} cannot see {error.filename}; the genotypes and the results must be on "
                "storage that workers share, under the same path"
            )

    return eqtlnet_parts


def _seconds_or_raise(future: "distributed.Future") -> float:
    """Return the seconds that a finished batch took, or raise the reason why it failed."""
    try:
        seconds_or_message = future.result()
    except distributed.KilledWorker as error:
        raise OSError("several workers died on one part; give them more memory or time") from error
    except distributed.CancelledError as error:
        raise OSError("the connection to Dask's scheduler was lost") from error
    if isinstance(seconds_or_message, str):
        raise OSError(seconds_or_message)
    return seconds_or_message


@contextmanager
def connect_cluster(
    scheduler: Any, folder: Path, preloaded_modules: Sequence[str], quiet: bool
) -> Iterator[Cluster]:
    """Yield the cluster behind ``scheduler``: an address, a Dask client, "slurm" or a `Slurm`.

    ``folder`` is created for the files that workers read, and is removed afterwards.
    """
    remove(folder)
    folder.mkdir(0o700, parents=True)
    with ExitStack() as stack:
        stack.callback(remove, folder)
        scale_workers = None
        if scheduler == "slurm" or isinstance(scheduler, Slurm):
            options = Slurm() if scheduler == "slurm" else scheduler
            scheduler, scale_workers = stack.enter_context(slurm_cluster(options, folder))
        client = _open_client(scheduler, stack)
        if not quiet and not client.nthreads():
            print("Parts will wait until workers have started.", file=sys.stderr)
        # Workers load the program while this process reads the inputs.
        preloading = _preload(client, preloaded_modules)
        stack.callback(preloading.clear)
        yield Cluster(client, folder, scale_workers)


def _open_client(scheduler: Any, stack: ExitStack) -> "distributed.Client":
    """Return the user's own client as it is, or open one that closes with the stack."""
    if isinstance(scheduler, distributed.Client):
        return scheduler
    try:
        return stack.enter_context(distributed.Client(scheduler, set_as_default=False))
    except (OSError, ValueError, RuntimeError, TypeError) as error:
        raise InputError(f"--scheduler {scheduler}: cannot be reached ({error})") from error


def _preload(client: "distributed.Client", modules: Sequence[str]) -> list["distributed.Future"]:
    """Send every worker an empty batch that imports the modules, and return the futures."""
    return [
        client.submit(
            _worker_function(),
            b"",
            ".",
            _library_versions(),
            modules,
            workers=[worker],
            allow_other_workers=True,
            pure=False,
        )
        for worker in client.nthreads()
    ]
