"""The network methods at the size of SIGNET's lung network."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.bench import Bench, Row
from benchmarks.timing import Timing, timed
from eqtlnet.io.cohort_files import write_plink
from eqtlnet.simulation.structural import Structure, simulate_structure

LUNG = Structure(
    n_donors=482, n_genes=16_761, n_regulators=10_965, variants_per_gene=60, confounding=0.2
)
_RESAMPLES = 4


def against_signet(bench: Bench) -> Iterator[Row]:
    """The baseline is a ridge fit per regulator and 132 paths per target, over all cores."""
    assert bench.rscript
    folder, inputs = bench.work / "lung", simulate_structure(LUNG, 3).inputs
    folder.mkdir(exist_ok=True)
    variants, calls = inputs["genotypes"].iloc[:, :5], inputs["genotypes"].iloc[:, 5:]
    write_plink(folder / "genotypes.bed", variants, calls.to_numpy(), donors=calls.columns)
    inputs["expression"].to_csv(folder / "expression.tsv", sep="\t", float_format="%.4f")
    inputs["genes"].to_csv(folder / "genes.tsv", sep="\t", index=False)
    script = Path(__file__).parent / "peers" / "signet.R"
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    printed = subprocess.check_output(
        [bench.rscript, script, str(LUNG.n_donors), str(LUNG.n_regulators)], env=one_thread
    )
    ridge, paths = map(float, printed.split()[-2:])
    baseline = (ridge * LUNG.n_regulators + paths * LUNG.n_genes) / bench.threads
    name = f"SIGNET's steps: {ridge:.2f} s a ridge fit, {paths:.2f} s a target"
    files = [f"--{k}={folder / k}.tsv" for k in ("expression", "genes")] + [
        f"--genotypes={folder / 'genotypes'}"
    ]
    scan = bench.ours(*files, "--cis-only")

    def network(*flags: object) -> Timing:
        command = ["network", bench.work / "eqtlnet", "--threads", bench.threads, *flags]
        return timed([sys.executable, "-m", "eqtlnet", *map(str, command)], bench.threads)

    yield "iv", min(network(), network()), "the cis scan", scan.seconds
    once = min(network("--method=2spls") for _ in range(2))
    more = network("--method=2spls", "--bootstrap", _RESAMPLES)
    yield "2spls, the whole command", once, name, baseline
    yield (
        "2spls, a resample",
        replace(more, seconds=(more.seconds - once.seconds) / _RESAMPLES),
        name,
        baseline,
    )
    yield "signet, the whole command", network("--method=signet"), name, baseline
