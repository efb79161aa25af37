"""Benchmarks of the network methods, at the size of SIGNET's lung network."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.peers import SCRIPT_FOLDER
from benchmarks.runner import Comparison, Runner
from benchmarks.structural_model import StructuralScenario, simulate_structural_model
from benchmarks.timing import Timing, eqtlnet_command, time_process
from eqtlnet.io.cohort_writer import write_plink

_LUNG = StructuralScenario(
    n_donors=482, n_genes=16_761, n_regulators=10_965, variants_per_gene=60, confounding=0.2
)
_N_RESAMPLES = 4


def against_signet(runner: Runner) -> Iterator[Comparison]:
    """Compare the two-stage methods with SIGNET's own steps in R, and ``iv`` with the cis scan.

    SIGNET makes a ridge fit per regulator and 132 lasso paths per target. A few of each are timed,
    and the total is divided among the threads.
    """
    assert runner.rscript
    input_flags = _write_lung_cohort(runner.work / "lung")
    ridge_seconds, target_seconds = _time_signet_steps(runner.rscript)
    serial_seconds = ridge_seconds * _LUNG.n_regulators + target_seconds * _LUNG.n_genes
    signet_seconds = serial_seconds / runner.threads
    baseline = f"SIGNET's steps: {ridge_seconds:.2f} s a ridge fit, {target_seconds:.2f} s a target"
    scan = runner.time_eqtlnet(*input_flags, "--cis-only")

    def time_network(*flags: object, n_repeats: int = 1) -> Timing:
        """Return the fastest run of ``network`` on the scan's results."""
        arguments = [runner.results_folder, "--threads", runner.threads, *flags]
        command = eqtlnet_command("network", *arguments)
        return min(time_process(command, runner.threads) for _ in range(n_repeats))

    yield Comparison("iv", time_network(n_repeats=2), "the cis scan", scan.seconds)

    single_fit = time_network("--method=2spls", n_repeats=2)
    bootstrapped = time_network("--method=2spls", "--bootstrap", _N_RESAMPLES)
    resamples = replace(bootstrapped, seconds=bootstrapped.seconds - single_fit.seconds)
    one_resample = resamples.per_item(_N_RESAMPLES)
    yield Comparison("2spls, the whole command", single_fit, baseline, signet_seconds)
    yield Comparison("2spls, a resample", one_resample, baseline, signet_seconds)

    timing = time_network("--method=signet")
    yield Comparison("signet, the whole command", timing, baseline, signet_seconds)


def _write_lung_cohort(folder: Path) -> list[str]:
    """Simulate and write the cohort, and return the flags that name its files."""
    inputs = simulate_structural_model(_LUNG, 3).inputs
    folder.mkdir(exist_ok=True)
    variants = inputs["genotypes"].iloc[:, :5]
    calls = inputs["genotypes"].iloc[:, 5:]
    write_plink(folder / "genotypes.bed", variants, calls.to_numpy(), donors=calls.columns)
    inputs["expression"].to_csv(folder / "expression.tsv", sep="\t", float_format="%.4f")
    inputs["genes"].to_csv(folder / "genes.tsv", sep="\t", index=False)
    return [
        f"--expression={folder / 'expression.tsv'}",
        f"--genes={folder / 'genes.tsv'}",
        f"--genotypes={folder / 'genotypes'}",
    ]


def _time_signet_steps(rscript: str) -> tuple[float, float]:
    """Return the seconds, on one thread, of one ridge fit and of one target's lasso paths."""
    command = [rscript, SCRIPT_FOLDER / "signet.R", _LUNG.n_donors, _LUNG.n_regulators]
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(list(map(str, command)), env=one_thread)
    ridge_seconds, target_seconds = map(float, output.split()[-2:])
    return ridge_seconds, target_seconds
