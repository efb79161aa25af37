"""What every step of one command shares: threads, memory and progress."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from eqtlnet.execute.memory import MemoryPlan
from eqtlnet.execute.progress import Progress
from eqtlnet.execute.workers import Workers, available_cores, start_workers
from eqtlnet.settings import Settings


@dataclass(frozen=True)
class Job:
    settings: Settings
    workers: Workers
    memory: MemoryPlan
    progress: Progress


@contextmanager
def start_job(settings: Settings) -> Iterator[Job]:
    memory = MemoryPlan.under(settings.memory, settings.threads or available_cores())
    with start_workers(memory.threads) as workers:
        yield Job(settings, workers, memory, Progress(settings.quiet))
