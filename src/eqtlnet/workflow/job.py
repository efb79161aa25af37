"""What every step of one command shares: threads, memory and progress."""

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

# What a cluster's workers import while this process reads the inputs: all the slow libraries.
_WORKER_MODULES = "eqtlnet.results.individual", "eqtlnet.results.results", "eqtlnet.scan.scanner"


@dataclass(frozen=True)
class Job:
    settings: Settings
    workers: Workers
    memory: MemoryPlan
    progress: Progress

    @property
    def checkpoints(self) -> CheckpointStore | None:
        """Where the heavy steps' parts are saved, if they are."""
        handler = self.workers.handler
        return handler if isinstance(handler, CheckpointStore) else None

    @property
    def cluster(self) -> RemoteWorkers | None:
        return self.checkpoints.cluster if self.checkpoints else None

    def scratch(self, allowance: int, folder: Path | None = None) -> Scratch:
        """Return a store for what the parts of a step read."""
        if self.cluster is None:
            return Scratch(allowance, folder)
        return Scratch(0, self.cluster.folder, is_shared=True)

    def with_handler(self, handler: StepHandler) -> "Job":
        return replace(self, workers=replace(self.workers, handler=handler))

    @contextmanager
    def resumable(
        self, folder: Path, stamp: str, cluster: RemoteWorkers | None = None
    ) -> Iterator["Job"]:
        """Yield the job with its parts kept in ``folder``, and run on any cluster."""
        settings = self.settings
        with ExitStack() as stack:
            if cluster is None and settings.scheduler is not None:
                from eqtlnet.execute.cluster import connected

                connection = connected(
                    settings.scheduler, folder / "shared", _WORKER_MODULES, settings.quiet
                )
                cluster = stack.enter_context(connection)
            yield self.with_handler(CheckpointStore(folder / PARTS, stamp, cluster))


@contextmanager
def start_job(settings: Settings) -> Iterator[Job]:
    memory = MemoryPlan.from_cap(settings.memory, settings.threads or available_cores())
    with start_workers(memory.threads) as workers:
        yield Job(settings, workers, memory, Progress(settings.quiet))
