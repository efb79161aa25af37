"""Dask's worker processes, on loopback, beside local threads."""

from collections.abc import Iterator
from functools import partial

from benchmarks.bench import Bench, Row
from benchmarks.cohorts import Shape

JOBS = {Shape(): 10_000, Shape(donors=300, cells=30_000, genes=8_000, variants=1_500_000): 3000}


def two_workers(bench: Bench) -> Iterator[Row]:
    """The client has one thread, so that only the workers differ."""
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for shape, permutations in JOBS.items():
        run = partial(bench.cells, shape, "--permutations", permutations, model="count", repeats=1)
        timings = {}
        for count in (1, 2):
            with LocalCluster(n_workers=count, threads_per_worker=1, **loopback) as cluster:
                timings[count] = run("--scheduler", cluster.scheduler_address, threads=1)
        yield f"{shape}, two workers", timings[2], "one worker", timings[1].seconds
        yield "the same", timings[2], "two local threads", run(threads=2).seconds
