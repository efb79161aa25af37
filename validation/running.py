"""Kills runs at random moments, and compares dry runs' forecasts with what then happens.

python -m validation.running --data FOLDER_OF_PUBLIC_DATA
"""

import re
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.cohorts import Shape, ensure_cohort
from benchmarks.timing import timed
from eqtlnet.execute.files import size_of
from validation.options import shared_parser

PROGRAM, N_KILLS = [sys.executable, "-m", "eqtlnet"], 20
UNITS = {"s": 1, "min": 60, "kB": 1e3, "MB": 1e6, "GB": 1e9}


def cells(shape: Shape, work: Path) -> list[str]:
    folder = ensure_cohort(shape, work)
    names = {"expression": "cells.h5ad", "genotypes": "genotypes", "genes": "genes.tsv"}
    return [f"--{role}={folder / name}" for role, name in names.items()]


def kills(work: Path, seed: int) -> None:
    """Each of the runs is killed once, at any moment of the time that a whole one takes."""
    rng, first, out = np.random.default_rng(seed), work / "undisturbed", work / "killed"
    command = [
        *PROGRAM,
        "run",
        *cells(Shape(genes=2000, variants=400_000), work),
        "--permutations=200",
    ]
    seconds, n_same = timed([*command, f"--out={first}", "--overwrite"], 2).seconds, 0
    for moment in rng.uniform(0, seconds, N_KILLS):
        shutil.rmtree(out, ignore_errors=True)
        with suppress(subprocess.TimeoutExpired):
            subprocess.run([*command, f"--out={out}"], capture_output=True, timeout=moment)
        assert not (out / "run.json").exists() or (out / "report.html").exists()
        written = {path.name: path.stat().st_mtime_ns for path in out.rglob("cis.parquet/part*")}
        subprocess.run([*command, f"--out={out}"], capture_output=True, check=True)
        redone = [
            k for k, then in written.items() if (out / "cis.parquet" / k).stat().st_mtime_ns != then
        ]
        tables = [path.name for path in first.glob("*.parquet")]
        n_same += all(pd.read_parquet(out / k).equals(pd.read_parquet(first / k)) for k in tables)
        print(f"Killed at {moment:.1f} s with {len(written)} cis files; {len(redone)} were redone")
    print(f"{n_same} of {N_KILLS} gave the tables of an undisturbed run\n")


def forecasts(work: Path, data: Path) -> None:
    geuvadis = data / "geuvadis_chr22"
    wide = cells(Shape(donors=300, cells=120_000, genes=8000, variants=1_500_000), work)
    jobs = {
        "`map`, 4,000,000 variants": ["map", *cells(Shape(), work)],
        "`map --model nb`, 120,000 cells": ["map", *wide, "--model=nb", "--cis-only"],
        "`map --trans-p 0.003`": ["map", *wide, "--model=linear", "--trans-p=0.003"],
        "`run`, 120,000 cells": ["run", *wide],
        "`interact`": [
            "interact",
            *cells(Shape(genes=2000, variants=1_000_000, states=3), work),
            "--state=state1,state2,state3",
        ],
        "`run --permutations 10000`, GEUVADIS": [
            "run",
            f"--expression={geuvadis / 'genes.50percent.chr22.bed.gz'}",
            f"--genotypes={geuvadis / 'genotypes.chr22.vcf.gz'}",
            "--permutations=10000",
        ],
    }
    print("| Job | Time | Memory | Output | The dry run's own time |\n|---|---|---|---|---|")
    for name, words in jobs.items():
        shutil.rmtree(out := work / "forecast", ignore_errors=True)
        command = [*PROGRAM, *words, f"--out={out}"]
        dry = timed([*command, "--dry-run"], 2)
        printed = subprocess.check_output([*command, "--dry-run"], text=True)
        real = timed(command, 2)
        said = re.findall(r"(?:Time|Memory|Output): ([\d.,]+) (\w+)", printed)
        said = [float(number.replace(",", "")) * UNITS[unit] for number, unit in said]
        truth = real.seconds, real.gibibytes * 2**30, size_of(out), real.seconds
        ratios = np.divide([*said, dry.seconds], truth)
        print(f"| {name} | " + " | ".join(f"{ratio:.2f}" for ratio in ratios) + " |", flush=True)


def main() -> None:
    options = shared_parser(__doc__).parse_args()
    forecasts(options.work, options.data)
    kills(options.work, options.seed)


if __name__ == "__main__":
    main()
