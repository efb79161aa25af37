"""Times a few of each step's parts, and works out how long the others would take."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

Outcome = TypeVar("Outcome")
FITTING = "fitting"  # later steps need an outcome for each part of steps whose names start so


class Rehearsal:
    """``skipped`` seconds were saved, by running only a ``share`` of the scan's parts."""

    cluster, n_kept = None, 0

    def __init__(self, threads: int) -> None:
        self._threads, self.skipped, self.share = threads, 0.0, 1.0

    def stream(
        self,
        step: str,
        run: Callable[[list[Any]], Iterable[Outcome]],
        parts: Sequence[Any],
        least: int,
    ) -> Iterator[Outcome]:
        few, many = self._threads, 4 * self._threads
        if len(parts) <= 2 * (few + many):
            yield from run(list(parts))
            return
        # The last part may be short, and the first to run may compile.
        spread = np.linspace(0, len(parts) - 1, few + many + 2).astype(int)[1:-1].tolist()
        samples = [len(parts) - 1], spread[2::5], [k for k in spread if k not in spread[2::5]]
        found, seconds = dict[int, Outcome](), []
        for sample in samples:
            start = time.perf_counter()
            found |= dict(zip(sample, run([parts[k] for k in sample]), strict=True))
            seconds.append(time.perf_counter() - start)
        # A call has a fixed cost, such as a pass over the cells, once for every `least` parts.
        each = max((seconds[2] - seconds[1]) / (many - few), seconds[2] / many / 4)
        each = seconds[2] / many if least == 1 else each
        fixed = max(seconds[2] - many * each, 0) * max(len(parts) / least, 1)
        self.skipped += fixed + each * len(parts) - sum(seconds[1:])
        if not step.startswith(FITTING):
            self.share = len(found) / len(parts)
        for k in range(len(parts)) if step.startswith(FITTING) else sorted(found):
            yield found.get(k, found[spread[k % len(spread)]])

    def once(self, step: str, work: Callable[[], Outcome]) -> Outcome:
        return work()
