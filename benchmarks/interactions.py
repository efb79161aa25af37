"""The comparisons of interaction tests."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import eqtlnet
from benchmarks.bench import Bench, Row
from benchmarks.cohorts import Shape, ensure_cohort

# The best of a wider search; airqtl's default is (64, 32768).
AIRQTL_BATCHES = [(16, 256), (32, 1024), (64, 128), (64, 32768), (128, 256)]
# Nathan et al.'s model: 7 states, 6 more covariates of cells and depth, and 7 of donors.
NATHAN = Shape(
    donors=259, cells=500_000, genes=256, variants=115_000, reads_per_gene=0.7, states=13,
    batches=46, genome=34_000_000,
)  # fmt: skip


def against_lme4(bench: Bench) -> Iterator[Row]:
    """Times are of the whole process, divided by the pairs or windows."""
    assert bench.rscript
    shape, folder = NATHAN, ensure_cohort(NATHAN, bench.work)
    cohort, names = shape.simulate(), [f"state{k + 1}" for k in range(shape.states)]
    by_donor = pd.DataFrame(np.random.default_rng(0).normal(size=(shape.donors, 7)), cohort.donors)
    by_donor.add_prefix("c").to_csv(folder / "donors.tsv", sep="\t")
    common = np.flatnonzero(np.abs(cohort.dosages.mean(axis=1) - 1) < 0.8)[: shape.genes]
    pairs = cohort.genes[["gene_id"]].assign(
        variant_id=cohort.variants["variant_id"].to_numpy()[common]
    )
    pairs.to_csv(folder / "pairs.tsv", sep="\t", index=False)
    flags = ["--state", ",".join(names[:7]), "--adjust", ",".join(names[7:]), "--batch", "batch"]
    flags += ["--covariates", str(folder / "donors.tsv"), "--no-qc", "--genotype-pcs", "0"]
    options = {"command": "interact", "model": "count"}
    full = bench.cells(
        shape, *flags, "--method", "nathan", "--pairs", folder / "pairs.tsv", **options
    )
    full = replace(full, seconds=full.seconds / shape.genes)
    counts = anndata.read_h5ad(folder / "cells.h5ad").X
    cells = cohort.cells.join(by_donor.add_prefix("c"), on="donor").assign(
        y=counts[:, 0].toarray()[:, 0].astype(int),
        g=cohort.dosages[common[0]][cohort.donor_of_cell],
        depth=np.log(np.asarray(counts.sum(axis=1))[:, 0] / shape.genes),
    )
    cells.to_csv(folder / "lme4.tsv", sep="\t", index=False, float_format="%.6g")
    script = Path(__file__).parent / "peers" / "lme4.R"
    theirs = float(subprocess.check_output([bench.rscript, script, folder / "lme4.tsv"]))
    yield f"one full fit and test; {shape}", full, "lme4's two fits", theirs
    windows = bench.cells(shape, *flags, **options)
    n_tests = eqtlnet.Results(bench.work / "eqtlnet").record["groups"][0]["n_tests"]
    window = replace(windows, seconds=windows.seconds / shape.genes)
    yield (
        f"the default test of {n_tests // shape.genes:,} variants",
        window,
        "one full fit",
        full.seconds,
    )


def against_airqtl(bench: Bench) -> Iterator[Row]:
    """Every pair of airqtl's own benchmark. Its time is extrapolated from two smaller runs."""
    shape = Shape(genes=2_000, variants=200_000, reads_per_gene=0.5, states=1)
    small = 128
    large = 896
    trial = replace(shape, genes=1_000, variants=256, reads_per_gene=1)
    batches = min(AIRQTL_BATCHES, key=lambda each: bench.run_airqtl(trial, each))
    first, second = (bench.run_airqtl(replace(shape, variants=n), batches) for n in (small, large))
    whole = first + (second - first) * (shape.variants - small) / (large - small)
    for model, method in (("count", "slopes"), ("linear", "slopes"), ("linear", "airqtl")):
        flags = ("--state", "state1", "--trans", "--method", method)
        repeats = 3 if method == "slopes" else 1
        ours = bench.cells(shape, *flags, command="interact", model=model, repeats=repeats)
        yield f"{shape}, {model}, {method}", ours, f"airqtl, batches {batches}, extrapolated", whole
