"""The one place that runs independent parts in parallel."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from eqtlnet.execute.checkpoints import Journal
from eqtlnet.execute.rehearsal import Rehearsal

Part = TypeVar("Part")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Workers:
    """Threads that run parts and hand back their outcomes in order.

    The order makes every sum, and so every result, the same for any number of threads.
    """

    count: int = 1
    pool: ThreadPoolExecutor | None = None
    journal: Journal | Rehearsal | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """On another machine, each of Dask's threads works alone."""
        return Workers, ()

    def resumable(
        self,
        step: str,
        run: Callable[[list[Part]], Iterable[Outcome]],
        parts: Sequence[Part],
        least: int = 1,
    ) -> Iterator[Outcome]:
        """Yield the outcomes of a heavy step, whose parts are kept and may run on a cluster.

        ``run`` yields the outcomes of any of the parts, and is best given ``least`` at a time. It
        changes nothing but files that only those parts write. ``step`` is unique in its command.
        """
        if self.journal is None:
            return iter(run(list(parts)))
        return self.journal.stream(step, run, parts, least)

    def each(
        self, step: str, work: Callable[[Part], Outcome], parts: Sequence[Part]
    ) -> Iterator[Outcome]:
        """The same, for parts that share no work."""
        return self.resumable(step, partial(self.stream, self.keeping(step, work)), parts)

    def keeping(
        self,
        step: str,
        work: Callable[[Part], Outcome],
        part_of: Callable[[Part], Any] = lambda part: part,
    ) -> Callable[[Part], Outcome]:
        """Have a thread save its part at once, and not when those before it are done."""
        if not isinstance(journal := self.journal, Journal) or journal.cluster is not None:
            return work
        return lambda given: journal.save(step, part_of(given), work(given))

    def once(self, step: str, work: Callable[[], Outcome]) -> Outcome:
        """Do something here, unless an earlier attempt did."""
        return work() if self.journal is None else self.journal.once(step, work)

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
