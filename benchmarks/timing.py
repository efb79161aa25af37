"""Times whole processes, and the bare matrix product that is their yardstick."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

# ru_maxrss survives exec, so a small fresh process starts each command and reports on it.
_LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    gibibytes: float

    def __str__(self) -> str:
        return f"{in_seconds(self.seconds)}, {self.gibibytes:.2f} GiB"


def in_seconds(seconds: float) -> str:
    return f"{seconds:,.1f} s" if seconds >= 1 else f"{1000 * seconds:.1f} ms"


def timed(command: list[str], threads: int) -> Timing:
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "OPENBLAS")}
    with tempfile.TemporaryFile("w+") as log:
        launch = [sys.executable, "-c", _LAUNCHER, *command]
        done = subprocess.run(launch, env=os.environ | limits, stdout=subprocess.PIPE, stderr=log)
        if done.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()[-3000:]}")
    seconds, kibibytes = map(float, done.stdout.split())
    return Timing(seconds, kibibytes / 2**20)


def bare_product(donors: int, genes: int, variants: int, threads: int) -> float:
    """Return the seconds of the float32 product of this shape, cut up in its fastest way."""
    rng = np.random.default_rng(0)

    def product(height: int, width: int, share: float) -> float:
        x, u = rng.random((height, donors), np.float32), rng.random((donors, width), np.float32)
        count = max(1, round(share * variants * genes / (height * width * threads)))

        def work(_: int) -> None:
            out = np.empty((height, width), np.float32)
            for _ in range(count):
                np.matmul(x, u, out=out)

        with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
            start = time.perf_counter()
            list(pool.map(work, range(threads)))
            seconds = time.perf_counter() - start
        return seconds * variants * genes / (count * threads * height * width)

    tiles = [(400, 500), (1000, 1000), (2000, 2000), (4000, genes)]
    return product(*min(tiles, key=lambda tile: product(*tile, share=0.03)), share=1)
