"""Timers for whole processes, and for the bare matrix product that is a scan's baseline."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

# A process inherits ru_maxrss across exec, so a small fresh process starts each command and
# reports on it. Otherwise the benchmark's own peak memory would count as the command's.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
# The fraction of the product on which each tile shape is tried. It is chosen by judgement: more
# would pick the fastest shape more surely, and take longer.
_TRIAL_FRACTION = 0.03


@dataclass(frozen=True, order=True)
class Timing:
    """The wall time and peak resident memory of a process. Timings sort by time."""

    seconds: float
    peak_gibibytes: float

    def __str__(self) -> str:
        return f"{format_seconds(self.seconds)}, {self.peak_gibibytes:.2f} GiB"

    def per_item(self, n_items: int) -> "Timing":
        """Divide the time, but not the memory, among genes, pairs or resamples."""
        return Timing(self.seconds / n_items, self.peak_gibibytes)


def format_seconds(seconds: float) -> str:
    """Return a time as text, in milliseconds if it is under a second."""
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def eqtlnet_command(*arguments: object) -> list[str]:
    """Return the words that run eqtlnet with this Python."""
    return [sys.executable, "-m", "eqtlnet", *map(str, arguments)]


def time_process(command: list[str], threads: int) -> Timing:
    """Time a command with BLAS and OpenMP limited to ``threads``. Exit with its log if it fails."""
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    with tempfile.TemporaryFile("w+") as log:
        launcher = subprocess.run(
            [sys.executable, "-c", _LAUNCHER, *command],
            env=os.environ | limits,
            stdout=subprocess.PIPE,
            stderr=log,
        )
        if launcher.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    seconds, peak_kibibytes = map(float, launcher.stdout.split())
    return Timing(seconds, peak_kibibytes / 2**20)


def time_bare_product(n_donors: int, n_genes: int, n_variants: int, threads: int) -> float:
    """Return the seconds of a float32 product of (variants, donors) by (donors, genes).

    The product is cut into tiles, in whichever of a few shapes is fastest in a short trial.
    """
    rng = np.random.default_rng(0)

    def time_tiles(tile_shape: tuple[int, int], fraction: float) -> float:
        """Time a fraction of the product in tiles of one shape, and scale up to all of it."""
        height, width = tile_shape
        genotypes = rng.random((height, n_donors), np.float32)
        expression = rng.random((n_donors, width), np.float32)
        pairs_per_round = height * width * threads
        n_rounds = max(1, round(fraction * n_variants * n_genes / pairs_per_round))

        def multiply(_thread: int) -> None:
            """Do one thread's part of the work."""
            product = np.empty((height, width), np.float32)
            for _ in range(n_rounds):
                np.matmul(genotypes, expression, out=product)

        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            start = time.perf_counter()
            list(pool.map(multiply, range(threads)))
            seconds = time.perf_counter() - start
        return seconds * n_variants * n_genes / (n_rounds * pairs_per_round)

    tile_shapes = [(400, 500), (1000, 1000), (2000, 2000), (4000, n_genes)]
    fastest_shape = min(tile_shapes, key=lambda shape: time_tiles(shape, _TRIAL_FRACTION))
    return time_tiles(fastest_shape, fraction=1)
