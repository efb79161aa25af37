"""Runs a step's parts on Dask's workers, in tasks whose size follows from those already timed."""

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

_SECONDS_PER_TASK, _SECONDS_BETWEEN_LOOKS = 5, 2
_LIBRARIES = "eqtlnet", "numpy", "pandas", "pyarrow"  # whose objects travel
# Told the seconds of work that are left, it keeps enough workers coming.
Supply = Callable[[float], None]


class Cluster:
    """``folder`` is on storage that the workers share, and lasts as long as this does."""

    def __init__(self, client: "distributed.Client", folder: Path, supply: Supply) -> None:
        self._client, self.folder, self._supply = client, folder, supply

    def run(
        self, make_tasks: TaskMaker[Any], parts: list[SavedPart], batch_size: int
    ) -> Iterator[None]:
        """Have each part's outcome saved at its path, and yield as they are, in order."""
        if not parts:
            return
        shipment = Shipment.of(make_tasks, self.folder / f"{secrets.token_hex(8)}.work")
        task, running, is_done = _task(), dict[Any, range](), [False] * (len(parts) + 1)
        n_sent = n_yielded = n_timed = 0
        seconds, has_news = 0.0, threading.Event()
        try:
            while n_yielded < len(parts):
                self._supply(seconds / max(n_timed, 1) * (len(parts) - n_timed))
                slots = max(sum(self._client.nthreads().values()), 1)
                while n_sent < len(parts) and len(running) < 2 * slots:
                    size = max(batch_size, int(_SECONDS_PER_TASK * n_timed / max(seconds, 1e-3)))
                    # Tasks shrink towards the end, so that all workers finish together.
                    size = min(size, math.ceil((len(parts) - n_sent) / (2 * slots)))
                    own, n_sent = range(n_sent, n_sent + size), n_sent + size
                    # As bytes, so that the scheduler needs none of our classes.
                    batch = pickle.dumps((shipment, parts[own.start : own.stop]))
                    arguments = batch, str(shipment.path), _versions()
                    running[future := self._client.submit(task, *arguments, pure=False)] = own
                    future.add_done_callback(lambda _: has_news.set())
                has_news.wait(_SECONDS_BETWEEN_LOOKS)
                has_news.clear()
                for future in [each for each in running if each.done()]:
                    own, seconds = running.pop(future), seconds + _result(future)
                    is_done[own.start : own.stop], n_timed = [True] * len(own), n_timed + len(own)
                while is_done[n_yielded]:
                    n_yielded += 1
                    yield
        except distributed.client.ClosedClientError as error:
            raise OSError("the connection to Dask's scheduler was lost") from error
        finally:
            running.clear()  # which cancels them
            shipment.path.unlink(missing_ok=True)


def _versions() -> dict[str, str]:
    return {name: importlib.import_module(name).__version__ for name in _LIBRARIES}


def _task() -> Callable[..., float | str]:
    """Return a function that travels whole, so that it runs where eqtlnet is not installed."""

    def eqtlnet_parts(
        batch: bytes, path: str, versions: dict[str, str], modules: Sequence[str] = ()
    ) -> float | str:
        def theirs(name: str) -> str:
            try:
                return importlib.import_module(name).__version__
            except ImportError:
                return "nowhere"

        worker = f"a worker on {socket.gethostname()}"
        for name, ours in versions.items():
            if theirs(name) != ours:
                return f"{worker} has {name} {theirs(name)}, and this program has {ours}"
        try:
            Path(path).stat()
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


def _result(future: "distributed.Future") -> float:
    try:
        found = future.result()
    except distributed.KilledWorker as error:
        raise OSError("several workers died on one part; give them more memory or time") from error
    except distributed.CancelledError as error:
        raise OSError("the connection to Dask's scheduler was lost") from error
    if isinstance(found, str):
        raise OSError(found)
    return found


@contextmanager
def connected(
    scheduler: Any, folder: Path, preloaded_modules: Sequence[str], quiet: bool
) -> Iterator[Cluster]:
    """``scheduler`` is an address, a Dask client, "slurm" or a `Slurm`."""
    remove(folder)
    folder.mkdir(0o700, parents=True)
    with ExitStack() as stack:
        stack.callback(remove, folder)
        client, supply = scheduler, None
        if scheduler == "slurm" or isinstance(scheduler, Slurm):
            options = Slurm() if scheduler == "slurm" else scheduler
            scheduler, supply = stack.enter_context(slurm_cluster(options, folder))
        if not isinstance(client, distributed.Client):
            try:
                client = stack.enter_context(distributed.Client(scheduler, set_as_default=False))
            except (OSError, ValueError, RuntimeError, TypeError) as error:
                raise InputError(f"--scheduler {scheduler}: cannot be reached ({error})") from error
        if not quiet and not client.nthreads():
            print("Parts will wait until workers have started.", file=sys.stderr)
        # Workers load the program while this process reads the inputs.
        loading = [
            client.submit(
                _task(),
                b"",
                ".",
                _versions(),
                preloaded_modules,
                workers=[k],
                allow_other_workers=True,
                pure=False,
            )
            for k in client.nthreads()
        ]
        stack.callback(loading.clear)
        yield Cluster(client, folder, supply or (lambda seconds: None))
