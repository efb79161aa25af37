"""Progress bars, and the time that each step took."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Reports that a further amount of a step's total is done.
Advance = Callable[[float], None]

_SECONDS_BETWEEN_LINES = 30


class Progress:
    """Shows bars on a terminal or in a notebook, and an occasional line in a log file."""

    def __init__(self, quiet: bool) -> None:
        self.seconds: dict[str, float] = {}  # by step, summed over steps of the same name
        self._quiet = quiet

    @contextmanager
    def step(self, name: str, total: float | None = None) -> Iterator[Advance]:
        """Time a step, and yield the function that reports an amount of ``total`` as done."""
        start = time.perf_counter()
        if self._quiet:
            yield lambda amount: None
        elif sys.stderr.isatty() or "ipykernel" in sys.modules:
            with _progress_bar(name, total) as advance:
                yield advance
        else:
            yield _progress_log(name, total)
        elapsed = time.perf_counter() - start
        self.seconds[name] = round(self.seconds.get(name, 0) + elapsed, 3)


@contextmanager
def _progress_bar(name: str, total: float | None) -> Iterator[Advance]:
    """Draw a bar on standard error, and fill it when the block succeeds."""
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


def _progress_log(name: str, total: float | None) -> Advance:
    """Return a function that reports progress as occasional lines on standard error."""
    completed = 0.0
    last_line_time = time.monotonic()

    def advance(amount: float) -> None:
        """Add to the amount done, and print it if a line is due."""
        nonlocal completed, last_line_time
        completed += amount
        if time.monotonic() - last_line_time > _SECONDS_BETWEEN_LINES:
            last_line_time = time.monotonic()
            status = f"{completed / total:.0%}" if total else f"{completed:,.0f} so far"
            print(f"{name}: {status}", file=sys.stderr, flush=True)

    return advance
