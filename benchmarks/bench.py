"""Runs eqtlnet and its peers on cohorts in a work folder."""

import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scipy import sparse

from benchmarks.cohorts import Shape, ensure_cohort
from benchmarks.peers import airqtl, tensorqtl
from benchmarks.timing import Timing, bare_product, timed

Row = tuple[str, Timing, str, float]  # the input, eqtlnet's time, a yardstick and its time


@dataclass(frozen=True)
class Bench:
    work: Path
    threads: int
    device: str
    data: Path | None
    airqtl: str | None
    tensorqtl: str | None
    rscript: str | None
    l0learn: str | None

    def ours(
        self,
        *flags: object,
        command: str = "map",
        model: str = "linear",
        threads: int | None = None,
        repeats: int = 3,
    ) -> Timing:
        """Return the median of some runs, so that a first one that compiles does not count."""
        threads, out = threads or self.threads, self.work / "eqtlnet"
        fixed = ["--model", model, "--threads", threads, "--out", out]
        fixed += ["--device", self.device] * (command == "map")
        words = [sys.executable, "-m", "eqtlnet", command, *map(str, (*flags, *fixed))]
        timings = []
        for _ in range(repeats):
            shutil.rmtree(out, ignore_errors=True)
            timings.append(timed(words, threads))
        return sorted(timings)[(repeats - 1) // 2]

    def cells(self, shape: Shape, *flags: object, **options: Any) -> Timing:
        folder = ensure_cohort(shape, self.work)
        inputs = "--expression", folder / "cells.h5ad", "--genes", folder / "genes.tsv"
        return self.ours(*inputs, "--genotypes", folder / "genotypes", *flags, **options)

    def pseudobulk(self, shape: Shape, *flags: object) -> Timing:
        folder = ensure_cohort(shape, self.work)
        inputs = "--expression", folder / "pseudobulk.bed", "--genotypes", folder / "genotypes"
        return self.ours(*inputs, *flags)

    def floor(self, shape: Shape) -> float:
        return bare_product(shape.donors, shape.genes, shape.variants, self.threads)

    def run_tensorqtl(self, shape: Shape, options: list[object]) -> float:
        assert self.tensorqtl
        command = tensorqtl.command(
            self.tensorqtl, ensure_cohort(shape, self.work), self.work, *options
        )
        return timed(command, self.threads).seconds

    def run_airqtl(self, shape: Shape, batches: tuple[int, int]) -> float:
        assert self.airqtl
        folder = self.work / f"airqtl-{shape.name}"
        if not (folder / "dmeta_e.tsv.gz").exists():
            cohort = shape.simulate()
            counts, states = sparse.vstack(list(cohort.counts())).tocsr(), cohort.cells.iloc[:, 1:]
            airqtl.write_folder(folder, cohort, counts, by_cell=states if shape.states else None)
        options = ["--bsx", batches[0], "--bsy", batches[1], "--device", self.device]
        options += ["--effect", "linear-gxc", "--ndccc", "state1"] * bool(shape.states)
        command = airqtl.command(self.airqtl, folder, self.work / "airqtl.tsv.lz4", *options)
        return timed(command, self.threads).seconds
