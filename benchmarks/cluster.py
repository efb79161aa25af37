"""A benchmark of Dask's worker processes, on the loopback interface, against local threads."""

from collections.abc import Iterator
from functools import partial

from benchmarks.cohorts import CohortSpec
from benchmarks.runner import Comparison, Runner

_N_PERMUTATIONS_BY_COHORT = {
    CohortSpec(): 10_000,
    CohortSpec(n_donors=300, n_cells=30_000, n_genes=8_000, n_variants=1_500_000): 3000,
}


def two_workers(runner: Runner) -> Iterator[Comparison]:
    """Compare two one-thread workers with one such worker, and with two local threads.

    The client has one thread, so that only the number of workers differs.
    """
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for spec, n_permutations in _N_PERMUTATIONS_BY_COHORT.items():
        time_scan = partial(
            runner.time_on_cells, spec, "--permutations", n_permutations, model="count", n_repeats=1
        )
        timings = {}
        for n_workers in (1, 2):
            with LocalCluster(n_workers=n_workers, threads_per_worker=1, **loopback) as cluster:
                timings[n_workers] = time_scan("--scheduler", cluster.scheduler_address, threads=1)
        yield Comparison(f"{spec}, two workers", timings[2], "one worker", timings[1].seconds)
        local_seconds = time_scan(threads=2).seconds
        yield Comparison("the same", timings[2], "two local threads", local_seconds)
