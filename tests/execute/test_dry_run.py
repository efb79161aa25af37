"""The sampler of a dry run extrapolates from a few parts, timed here by a fake clock."""

import time
from dataclasses import dataclass, field
from functools import partial

import pytest

from eqtlnet.execute.dry_run import DryRunSampler
from eqtlnet.execute.steps import HeavyStep

N_THREADS = 2
N_TIMED = 10  # in two samples, of one and of four parts a thread
N_PARTS = 100


@dataclass
class FakeWork:
    """Work that only advances a clock. A part's outcome is its index."""

    part_seconds: float = 0.5
    batch_seconds: float = 0.0
    compile_seconds: float = 0.0
    seconds: float = 0.0
    parts_run: list[int] = field(default_factory=list)

    def make_tasks(self, parts):
        self.seconds += self.batch_seconds
        return [partial(self.run_part, part) for part in parts]

    def run_part(self, part):
        if not self.parts_run:
            self.seconds += self.compile_seconds
        self.seconds += self.part_seconds
        self.parts_run.append(part)
        return part


def run_in_order(tasks):
    return (task() for task in tasks)


def dry_run(work, n_parts=N_PARTS, **step_options):
    """Return a sampler that has run the work, and the outcomes that it gave."""
    sampler = DryRunSampler(N_THREADS)
    step = HeavyStep("step", range(n_parts), work.make_tasks, **step_options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "perf_counter", lambda: work.seconds)
        outcomes = list(sampler.outcomes(step, run_in_order))
    return sampler, outcomes


@pytest.mark.parametrize("compile_seconds", [0, 30])
def test_skipped_parts_cost_what_timed_ones_do_and_compile_nothing(compile_seconds):
    sampler, _ = dry_run(FakeWork(part_seconds=0.5, compile_seconds=compile_seconds))
    assert sampler.seconds_skipped == pytest.approx(0.5 * (N_PARTS - N_TIMED))


def test_a_fixed_cost_counts_once_a_batch_and_not_once_a_part():
    sampler, _ = dry_run(FakeWork(part_seconds=0.5, batch_seconds=3), batch_size=20)
    whole_step = 5 * 3 + N_PARTS * 0.5
    two_samples = 2 * 3 + N_TIMED * 0.5
    assert sampler.seconds_skipped == pytest.approx(whole_step - two_samples)


def test_parts_that_seem_free_are_charged_a_quarter_of_the_time():
    sampler, _ = dry_run(FakeWork(part_seconds=0, batch_seconds=8), batch_size=20)
    # Of the larger sample's 8 seconds, 2 go to its 8 parts and 6 to the batch.
    whole_step = 5 * 6 + N_PARTS * 0.25
    assert sampler.seconds_skipped == pytest.approx(whole_step - 2 * 8)


def test_the_sample_spans_the_step_and_runs_no_part_twice():
    work = FakeWork()
    sampler, outcomes = dry_run(work)
    assert outcomes == sorted(work.parts_run)
    assert len(set(outcomes)) == len(outcomes) == N_TIMED + 1
    assert outcomes[0] < N_PARTS / 10 and outcomes[-1] == N_PARTS - 1
    assert sampler.fraction_run == len(outcomes) / N_PARTS


def test_a_step_that_feeds_later_ones_gets_an_outcome_for_every_part():
    work = FakeWork()
    sampler, outcomes = dry_run(work, feeds_later_steps=True)
    assert len(outcomes) == N_PARTS and len(work.parts_run) == N_TIMED + 1
    assert [outcomes[part] for part in work.parts_run] == work.parts_run
    assert sampler.fraction_run == 1


def test_a_short_step_runs_whole():
    sampler, outcomes = dry_run(FakeWork(), n_parts=2 * N_TIMED)
    assert outcomes == list(range(2 * N_TIMED))
    assert (sampler.seconds_skipped, sampler.fraction_run) == (0, 1)
