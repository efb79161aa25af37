"""Kills runs at random moments, and compares dry runs' forecasts with what then happens.

python -m validation.running --data FOLDER_OF_PUBLIC_DATA
"""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import CohortSpec, ensure_cohort
from benchmarks.timing import eqtlnet_command, time_process
from eqtlnet.execute.files import size_of
from validation.markdown import print_header, print_row
from validation.options import shared_parser

_N_KILLS = 20
_N_BLAS_THREADS = 2
_UNIT_SIZES = {"s": 1, "min": 60, "kB": 1e3, "MB": 1e6, "GB": 1e9}  # in seconds or bytes


def _input_flags(spec: CohortSpec, work: Path) -> list[str]:
    """Return the flags that name a simulated cohort's files, which are written on first use."""
    folder = ensure_cohort(spec, work)
    file_names = {"expression": "cells.h5ad", "genotypes": "genotypes", "genes": "genes.tsv"}
    return [f"--{role}={folder / name}" for role, name in file_names.items()]


def check_kills(work: Path, seed: int) -> None:
    """Check that a run that is killed and resumed gives the tables of an undisturbed run.

    Each run is killed once, at a moment drawn uniformly from the time that a whole run takes.
    """
    inputs = _input_flags(CohortSpec(n_genes=2000, n_variants=400_000), work)
    command = eqtlnet_command("run", *inputs, "--permutations=200")
    reference = work / "undisturbed"
    timing = time_process([*command, f"--out={reference}", "--overwrite"], _N_BLAS_THREADS)
    out = work / "killed"
    n_identical = 0
    for kill_time in np.random.default_rng(seed).uniform(0, timing.seconds, _N_KILLS):
        _kill_and_resume(command, out, kill_time)
        if _has_same_tables(out, reference):
            n_identical += 1
    print(f"{n_identical} of {_N_KILLS} gave the tables of an undisturbed run\n")


def _kill_and_resume(command: list[str], out: Path, kill_time: float) -> None:
    """Kill a fresh run, run it again, and print how many finished cis files were rewritten."""
    shutil.rmtree(out, ignore_errors=True)
    command = [*command, f"--out={out}"]
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(command, capture_output=True, timeout=kill_time)
    if (out / "run.json").exists():  # which marks a folder as finished
        assert (out / "report.html").exists()
    write_times = {path.name: path.stat().st_mtime_ns for path in out.rglob("cis.parquet/part*")}

    subprocess.run(command, capture_output=True, check=True)
    n_rewritten = sum(
        (out / "cis.parquet" / name).stat().st_mtime_ns != write_time
        for name, write_time in write_times.items()
    )
    n_files = len(write_times)
    print(f"Killed at {kill_time:.1f} s with {n_files} cis files; {n_rewritten} were redone")


def _has_same_tables(folder: Path, reference: Path) -> bool:
    """Return whether a folder holds every table of the reference, with identical values."""
    return all(
        pd.read_parquet(folder / path.name).equals(pd.read_parquet(path))
        for path in reference.glob("*.parquet")
    )


def check_forecasts(work: Path, data: Path) -> None:
    """Print each forecast of a dry run, and the dry run's own time, over the real run's figure."""
    arguments_by_job = _forecast_jobs(work, data)
    print_header("Job", "Time", "Memory", "Output", "The dry run's own time")
    out = work / "forecast"
    for name, arguments in arguments_by_job.items():
        shutil.rmtree(out, ignore_errors=True)
        command = eqtlnet_command(*arguments, f"--out={out}")
        dry_run = time_process([*command, "--dry-run"], _N_BLAS_THREADS)
        summary = subprocess.check_output([*command, "--dry-run"], text=True)
        real_run = time_process(command, _N_BLAS_THREADS)
        seconds, memory_bytes, output_bytes = _parse_forecasts(summary)
        ratios = [
            seconds / real_run.seconds,
            memory_bytes / (real_run.peak_gibibytes * 2**30),
            output_bytes / size_of(out),
            dry_run.seconds / real_run.seconds,
        ]
        print_row(name, *(f"{ratio:.2f}" for ratio in ratios))


def _forecast_jobs(work: Path, data: Path) -> dict[str, list[str]]:
    """Return the command-line arguments of each job, by its label in the table."""
    many_cells = _input_flags(
        CohortSpec(n_donors=300, n_cells=120_000, n_genes=8000, n_variants=1_500_000), work
    )
    many_variants = _input_flags(CohortSpec(), work)
    three_states = _input_flags(CohortSpec(n_genes=2000, n_variants=1_000_000, n_states=3), work)
    geuvadis = [
        f"--expression={data / 'geuvadis_chr22' / 'genes.50percent.chr22.bed.gz'}",
        f"--genotypes={data / 'geuvadis_chr22' / 'genotypes.chr22.vcf.gz'}",
    ]
    return {
        "`map`, 4,000,000 variants": ["map", *many_variants],
        "`map --model nb`, 120,000 cells": ["map", *many_cells, "--model=nb", "--cis-only"],
        "`map --trans-p 0.003`": ["map", *many_cells, "--model=linear", "--trans-p=0.003"],
        "`run`, 120,000 cells": ["run", *many_cells],
        "`interact`": ["interact", *three_states, "--state=state1,state2,state3"],
        "`run --permutations 10000`, GEUVADIS": ["run", *geuvadis, "--permutations=10000"],
    }


def _parse_forecasts(summary: str) -> list[float]:
    """Return the seconds, bytes of memory and bytes of output that a dry run's summary gives."""
    forecasts = re.findall(r"(?:Time|Memory|Output): ([\d.,]+) (\w+)", summary)
    return [float(number.replace(",", "")) * _UNIT_SIZES[unit] for number, unit in forecasts]


def main() -> None:
    """Run both checks."""
    options = shared_parser(__doc__).parse_args()
    check_forecasts(options.work, options.data)
    check_kills(options.work, options.seed)


if __name__ == "__main__":
    main()
