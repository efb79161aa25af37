"""The resources that all the steps of one command share: threads, memory and progress."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from eqtlnet.execute.checkpoints import CheckpointStore, RemoteWorkers
from eqtlnet.execute.limits import available_cores
from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.execute.progress import Progress
from eqtlnet.execute.scratch import Scratch
from eqtlnet.execute.steps import StepHandler
from eqtlnet.execute.workers import Workers, start_workers
from eqtlnet.results.storage.layout import PARTS
from eqtlnet.settings import Settings

# A cluster's workers import these while this process reads the inputs. Between them, they bring in
# all the libraries that are slow to import.
_WORKER_MODULES = ("eqtlnet.results.individual", "eqtlnet.results.results", "eqtlnet.scan.scanner")


@dataclass(frozen=True)
class Job:
    """One running command: its settings, its threads, its memory budget and its progress bar."""

    settings: Settings
    workers: Workers
    memory: MemoryPlan
    progress: Progress

    @property
    def checkpoints(self) -> CheckpointStore | None:
        """Where the parts of heavy steps are saved; None unless the job is resumable."""
        handler = self.workers.handler
        return handler if isinstance(handler, CheckpointStore) else None

    @property
    def cluster(self) -> RemoteWorkers | None:
        """The cluster that runs heavy steps; None if they run in this process."""
        checkpoints = self.checkpoints
        return None if checkpoints is None else checkpoints.cluster

    def scratch(self, allowance: int, folder: Path | None = None) -> Scratch:
        """Return a store for the data that the parts of a step read.

        It holds ``allowance`` bytes in memory, and spills the remainder into ``folder``. With a
        cluster, all of the data go to the folder that its workers can see.
        """
        if self.cluster is None:
            return Scratch(allowance, folder)
        return Scratch(0, self.cluster.folder, is_shared=True)

    def with_handler(self, handler: StepHandler) -> "Job":
        """Return the same job with its heavy steps passed through ``handler``."""
        return replace(self, workers=replace(self.workers, handler=handler))

    @contextmanager
    def resumable(
        self, folder: Path, stamp: str, cluster: RemoteWorkers | None = None
    ) -> Iterator["Job"]:
        """Yield the same job with the parts of its heavy steps checkpointed in ``folder``.

        Only checkpoints with the same ``stamp`` are reused. The parts run on ``cluster`` if there
        is one. Otherwise a connection is opened to any scheduler that the settings name.
        """
        settings = self.settings
        with ExitStack() as stack:
            if cluster is None and settings.scheduler is not None:
                from eqtlnet.execute.cluster import connect_cluster  # Dask is optional

                connection = connect_cluster(
                    settings.scheduler, folder / "shared", _WORKER_MODULES, settings.quiet
                )
                cluster = stack.enter_context(connection)
            yield self.with_handler(CheckpointStore(folder / PARTS, stamp, cluster))


@contextmanager
def start_job(settings: Settings) -> Iterator[Job]:
    """Yield a job with the requested number of threads, or as many as its memory allows."""
    memory = MemoryPlan.from_cap(settings.memory, settings.threads or available_cores())
    with start_workers(memory.threads) as workers:
        yield Job(settings, workers, memory, Progress(settings.quiet))
