"""The one place that runs independent parts in parallel."""

import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from eqtlnet.execute.steps import HeavyStep, Outcome, StepHandler, Task

Part = TypeVar("Part")


@dataclass(frozen=True)
class Workers:
    """Threads that run parts and hand back their outcomes in order.

    The order makes every sum, and so every result, the same for any number of threads. Heavy steps
    go through the ``handler``, if there is one, which saves their parts or samples them.
    """

    count: int = 1
    pool: ThreadPoolExecutor | None = None
    handler: StepHandler | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """On another machine, each of Dask's threads works alone."""
        return Workers, ()

    def stream(self, work: Callable[[Part], Outcome], parts: Iterable[Part]) -> Iterator[Outcome]:
        """Yield ``work(part)``, drawing only a few parts ahead so that memory stays bounded."""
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
        """Return ``work(part)`` for all the parts."""
        return list(self.stream(work, parts))

    def stream_step(self, step: HeavyStep[Outcome]) -> Iterator[Outcome]:
        """Yield the outcomes of a heavy step, whose parts are saved and may run on a cluster."""
        run_tasks = partial(self.stream, operator.call)
        if self.handler is None:
            return run_tasks(step.make_tasks(list(step.parts)))
        return self.handler.outcomes(step, run_tasks)

    def stream_resumable(
        self,
        name: str,
        work: Callable[[Part], Outcome],
        parts: Sequence[Part],
        *,
        feeds_later_steps: bool = False,
    ) -> Iterator[Outcome]:
        """Yield ``work(part)`` as a heavy step, for parts that share no work."""

        def make_tasks(some_parts: list[Part]) -> list[Task[Outcome]]:
            return [partial(work, part) for part in some_parts]

        step = HeavyStep(name, parts, make_tasks, feeds_later_steps=feeds_later_steps)
        return self.stream_step(step)

    def run_once(self, name: str, task: Task[Outcome]) -> Outcome:
        """Run a task in this process, unless an earlier attempt saved its outcome."""
        return task() if self.handler is None else self.handler.run_once(name, task)

    def one_at_a_time(self) -> "Workers":
        """Return workers that run parts in the calling thread, for parts that use the pool."""
        return replace(self, pool=None)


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
