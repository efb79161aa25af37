"""Times a few of each step's parts, and works out how long the others would take."""

import time
from collections.abc import Iterator

import numpy as np

from eqtlnet.execute.steps import HeavyStep, Outcome, Task, TaskRunner


class DryRunSampler:
    """Runs a sample of each step's parts in place of all of them.

    Attributes
    ----------
    seconds_skipped
        How long the parts that did not run would have taken.
    fraction_run
        Of the last sampled step whose other parts were left out, such as the scan.
    """

    def __init__(self, n_threads: int) -> None:
        # Two samples of different sizes tell the cost of a call from the cost of a part.
        self._small_size = n_threads
        self._large_size = 4 * n_threads
        self.seconds_skipped = 0.0
        self.fraction_run = 1.0

    def outcomes(self, step: HeavyStep[Outcome], run: TaskRunner[Outcome]) -> Iterator[Outcome]:
        """Yield the outcomes of a sample, repeated to fill the step if later steps need that."""
        n_parts = len(step.parts)
        n_sampled = self._small_size + self._large_size
        if n_parts <= 2 * n_sampled:
            yield from run(step.make_tasks(list(step.parts)))
            return

        outcomes: dict[int, Outcome] = {}

        def seconds_to_run(indices: list[int]) -> float:
            start = time.perf_counter()
            tasks = step.make_tasks([step.parts[index] for index in indices])
            outcomes.update(zip(indices, run(tasks), strict=True))
            return time.perf_counter() - start

        # The last part may be short, and the first to run may compile, so it is not timed.
        seconds_to_run([n_parts - 1])
        sample = np.linspace(0, n_parts - 1, n_sampled + 2).astype(int)[1:-1].tolist()
        small_sample = sample[2::5]
        large_sample = [index for index in sample if index not in small_sample]
        small_seconds = seconds_to_run(small_sample)
        large_seconds = seconds_to_run(large_sample)
        full_seconds = self._extrapolate(step, small_seconds, large_seconds)
        self.seconds_skipped += full_seconds - small_seconds - large_seconds

        if step.feeds_later_steps:
            for index in range(n_parts):
                yield outcomes.get(index, outcomes[sample[index % len(sample)]])
        else:
            self.fraction_run = len(outcomes) / n_parts
            for index in sorted(outcomes):
                yield outcomes[index]

    def run_once(self, name: str, task: Task[Outcome]) -> Outcome:
        """Run the task, as it cannot be sampled."""
        return task()

    def _extrapolate(
        self, step: HeavyStep[Outcome], small_seconds: float, large_seconds: float
    ) -> float:
        """Return the seconds of the whole step, from those of the two samples."""
        n_parts = len(step.parts)
        seconds_per_part = large_seconds / self._large_size
        if step.batch_size > 1:
            # Each batch of parts also has a fixed cost, such as a pass over the cells. Timings are
            # noisy, so at least a quarter of the time is put down to the parts.
            slope = (large_seconds - small_seconds) / (self._large_size - self._small_size)
            seconds_per_part = max(slope, seconds_per_part / 4)
        seconds_per_batch = max(large_seconds - self._large_size * seconds_per_part, 0)
        n_batches = max(n_parts / step.batch_size, 1)
        return seconds_per_batch * n_batches + seconds_per_part * n_parts
