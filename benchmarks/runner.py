"""Runs and times eqtlnet and its peers on the simulated cohorts in a work folder."""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from scipy import sparse

from benchmarks.cohorts import CohortSpec, ensure_cohort
from benchmarks.peers import airqtl, tensorqtl
from benchmarks.timing import Timing, eqtlnet_command, time_bare_product, time_process


class Comparison(NamedTuple):
    """One row of the table that the benchmarks print."""

    description: str  # of the input
    timing: Timing  # eqtlnet's
    baseline: str  # what eqtlnet is compared with
    baseline_seconds: float


class Extrapolation(NamedTuple):
    """A peer's time on a cohort, from a straight line through two runs on fewer variants."""

    seconds: float
    larger_run_seconds: float


@dataclass(frozen=True)
class Runner:
    """Times programs on the same cohorts and threads. Its fields are the command line's flags."""

    work: Path  # where cohorts are cached and results written
    threads: int
    device: str
    data: Path | None  # the folder of public data
    airqtl: str | None  # the Python of an environment with airqtl
    tensorqtl: str | None  # the Python of an environment with tensorQTL
    rscript: str | None  # the Rscript of an R with lme4, susieR and glmnet
    l0learn: str | None  # the Python of an environment with L0Learn

    @property
    def results_folder(self) -> Path:
        """The results of the latest run of `time_eqtlnet`."""
        return self.work / "eqtlnet"

    def time_eqtlnet(
        self,
        *flags: object,
        command: str = "map",
        model: str = "linear",
        threads: int | None = None,
        n_repeats: int = 3,
    ) -> Timing:
        """Return the median of several runs, so that a first run that compiles does not count."""
        threads = threads or self.threads
        common_flags = ["--model", model, "--threads", threads, "--out", self.results_folder]
        if command == "map":
            common_flags += ["--device", self.device]
        command_line = eqtlnet_command(command, *flags, *common_flags)
        timings = []
        for _ in range(n_repeats):
            shutil.rmtree(self.results_folder, ignore_errors=True)
            timings.append(time_process(command_line, threads))
        return sorted(timings)[(n_repeats - 1) // 2]

    def time_on_cells(self, spec: CohortSpec, *flags: object, **options: Any) -> Timing:
        """Time eqtlnet on a cohort's single cells. The options are those of `time_eqtlnet`."""
        folder = ensure_cohort(spec, self.work)
        inputs = ["--expression", folder / "cells.h5ad"]
        inputs += ["--genes", folder / "genes.tsv"]
        inputs += ["--genotypes", folder / "genotypes"]
        return self.time_eqtlnet(*inputs, *flags, **options)

    def time_on_pseudobulk(self, spec: CohortSpec, *flags: object) -> Timing:
        """Time ``eqtlnet map`` on a cohort's pseudobulk, which is what tensorQTL reads."""
        folder = ensure_cohort(spec, self.work)
        inputs = ["--expression", folder / "pseudobulk.bed", "--genotypes", folder / "genotypes"]
        return self.time_eqtlnet(*inputs, *flags)

    def bare_product_seconds(self, spec: CohortSpec) -> float:
        return time_bare_product(spec.n_donors, spec.n_genes, spec.n_variants, self.threads)

    def tensorqtl_seconds(self, spec: CohortSpec, flags: list[object]) -> float:
        """Time one run of tensorQTL on a cohort's pseudobulk."""
        assert self.tensorqtl
        folder = ensure_cohort(spec, self.work)
        command = tensorqtl.command(self.tensorqtl, folder, self.work, *flags)
        return time_process(command, self.threads).seconds

    def airqtl_seconds(self, spec: CohortSpec, batch_sizes: tuple[int, int]) -> float:
        """Time one run of airqtl, which tests interactions if the cohort has cell states."""
        assert self.airqtl
        folder = self._ensure_airqtl_folder(spec)
        flags = ["--bsx", batch_sizes[0], "--bsy", batch_sizes[1], "--device", self.device]
        if spec.n_states:
            flags += ["--effect", "linear-gxc", "--ndccc", "state1"]
        command = airqtl.command(self.airqtl, folder, self.work / "airqtl.tsv.lz4", *flags)
        return time_process(command, self.threads).seconds

    def extrapolate_airqtl(
        self, spec: CohortSpec, batch_sizes: tuple[int, int], n_smaller: int, n_larger: int
    ) -> Extrapolation:
        """Estimate airqtl's time from runs on ``n_smaller`` and ``n_larger`` variants.

        The whole cohort would take hours. The two runs give a fixed cost and a cost per variant.
        """
        smaller_seconds = self.airqtl_seconds(replace(spec, n_variants=n_smaller), batch_sizes)
        larger_seconds = self.airqtl_seconds(replace(spec, n_variants=n_larger), batch_sizes)
        increase = larger_seconds - smaller_seconds
        extra_seconds = increase * (spec.n_variants - n_smaller) / (n_larger - n_smaller)
        return Extrapolation(smaller_seconds + extra_seconds, larger_seconds)

    def _ensure_airqtl_folder(self, spec: CohortSpec) -> Path:
        """Return a folder with the cohort in airqtl's format, writing it on first use."""
        folder = self.work / f"airqtl-{spec.folder_name}"
        if not (folder / airqtl.LAST_FILE).exists():
            cohort = spec.simulate()
            counts = sparse.vstack(list(cohort.counts())).tocsr()
            states = cohort.cells.drop(columns="donor") if spec.n_states else None
            airqtl.write_folder(folder, cohort, counts, cell_covariates=states)
        return folder
