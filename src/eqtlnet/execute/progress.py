"""Progress bars, and the time that each step took."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Advance = Callable[[float], None]
_SECONDS_BETWEEN_LINES = 30


class Progress:
    """Shows bars on a terminal or in a notebook, and a line now and then in a log file."""

    def __init__(self, quiet: bool) -> None:
        self.seconds: dict[str, float] = {}
        self._quiet = quiet

    @contextmanager
    def step(self, name: str, total: float | None = None) -> Iterator[Advance]:
        """Time a step, and yield the function that reports an amount of ``total`` as done."""
        start = time.perf_counter()
        if self._quiet:
            yield lambda amount: None
        elif sys.stderr.isatty() or "ipykernel" in sys.modules:
            with _bar(name, total) as advance:
                yield advance
        else:
            yield _log_lines(name, total)
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)


@contextmanager
def _bar(name: str, total: float | None) -> Iterator[Advance]:
    from rich import progress
    from rich.console import Console

    with progress.Progress(
        progress.TextColumn("{task.description:<28}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
        console=Console(stderr=True),
        refresh_per_second=4,
    ) as bars:
        task = bars.add_task(name, total=total)
        yield lambda amount: bars.advance(task, amount)
        bars.update(task, total=1, completed=1)


def _log_lines(name: str, total: float | None) -> Advance:
    done, last_line = 0.0, time.monotonic()

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            so_far = f"{done / total:.0%}" if total else f"{done:,.0f} so far"
            print(f"{name}: {so_far}", file=sys.stderr, flush=True)

    return advance
