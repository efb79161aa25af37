"""The one place that runs independent parts in parallel."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import threadpool_limits

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    """Threads that run parts and hand back their outcomes in order.

    The order makes every sum, and so every result, the same for any number of threads.
    """

    count: int = 1
    pool: ThreadPoolExecutor | None = None

    def stream(self, work: Callable[[Part], Outcome], parts: Iterable[Part]) -> Iterator[Outcome]:
        """Yield outcomes, drawing only a few parts ahead so that memory stays bounded."""
        if self.pool is None:
            yield from map(work, parts)
            return
        pending: deque[Future[Outcome]] = deque()
        for part in parts:
            pending.append(self.pool.submit(work, part))
            if len(pending) > 2 * self.count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, work: Callable[[Part], Outcome], parts: Iterable[Part]) -> list[Outcome]:
        return list(self.stream(work, parts))


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def start_workers(count: int) -> Iterator[Workers]:
    """Start ``count`` threads, each with a single-threaded BLAS."""
    # Numba's matrix products use SciPy's own BLAS, which must be loaded before it can be limited.
    import scipy.linalg  # noqa: F401

    pool = ThreadPoolExecutor(count, thread_name_prefix="eqtlnet") if count > 1 else None
    with threadpool_limits(1, user_api="blas"):
        try:
            yield Workers(count, pool)
        finally:
            if pool is not None:
                pool.shutdown(cancel_futures=True)
