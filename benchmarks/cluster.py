"""Dask's worker processes, on loopback, beside local threads."""

from collections.abc import Iterator

from benchmarks.bench import Bench, Row
from benchmarks.cohorts import Shape

SHAPE = Shape(donors=300, cells=30_000, genes=8_000, variants=1_500_000)
FLAGS = "--permutations", 2000


def two_workers(bench: Bench) -> Iterator[Row]:
    """The client has one thread, so that only the workers differ."""
    from distributed import LocalCluster

    timings, loopback = {}, {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for count in (1, 2):
        with LocalCluster(n_workers=count, threads_per_worker=1, **loopback) as cluster:
            flags = *FLAGS, "--scheduler", cluster.scheduler_address
            timings[count] = bench.cells(SHAPE, *flags, model="count", threads=1, repeats=1)
    local = bench.cells(SHAPE, *FLAGS, model="count", threads=2, repeats=1)
    yield f"{SHAPE}, two workers", timings[2], "one worker", timings[1].seconds
    yield "the same", timings[2], "two local threads", local.seconds
