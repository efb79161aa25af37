"""Benchmarks of ``eqtlnet interact`` against lme4 and airqtl."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import eqtlnet
from benchmarks.cohorts import CohortSpec, ensure_cohort
from benchmarks.peers import SCRIPT_FOLDER
from benchmarks.runner import Comparison, Runner
from benchmarks.timing import Timing

# The best of a wider search; airqtl's default is (64, 32768).
_AIRQTL_BATCH_SIZES = [(16, 256), (32, 1024), (64, 128), (64, 32768), (128, 256)]

# Nathan et al.'s model has 7 states, 6 more covariates of cells, depth, and 7 covariates of donors.
# All 13 columns of the cells are simulated as states.
_N_TESTED_STATES = 7
_N_DONOR_COVARIATES = 7
_NATHAN_COHORT = CohortSpec(
    n_donors=259,
    n_cells=500_000,
    n_genes=256,
    n_variants=115_000,
    reads_per_gene=0.7,
    n_states=13,
    n_batches=46,
    genome_length=34_000_000,
)


def against_lme4(runner: Runner) -> Iterator[Comparison]:
    """Compare Nathan et al.'s test in eqtlnet with lme4, and then the default test with that.

    eqtlnet's times are of the whole process, divided by the genes. A gene has one pair in Nathan
    et al.'s test, and its whole window in the default test.
    """
    assert runner.rscript
    spec = _NATHAN_COHORT
    folder = ensure_cohort(spec, runner.work)
    _write_nathan_inputs(spec, folder)
    states = [f"state{k + 1}" for k in range(spec.n_states)]
    flags = ["--state", ",".join(states[:_N_TESTED_STATES])]
    flags += ["--adjust", ",".join(states[_N_TESTED_STATES:]), "--batch", "batch"]
    flags += ["--covariates", str(folder / "donors.tsv"), "--no-qc", "--genotype-pcs", "0"]

    def time_per_gene(*method_flags: object) -> Timing:
        """Time ``interact`` with this model."""
        total = runner.time_on_cells(spec, *flags, *method_flags, command="interact", model="count")
        return total.per_item(spec.n_genes)

    full_fit = time_per_gene("--method", "nathan", "--pairs", folder / "pairs.tsv")
    lme4_output = subprocess.check_output(
        [runner.rscript, SCRIPT_FOLDER / "lme4.R", folder / "lme4.tsv"]
    )
    description = f"one full fit and test; {spec}"
    yield Comparison(description, full_fit, "lme4's two fits", float(lme4_output))

    window = time_per_gene()
    n_tests = eqtlnet.Results(runner.results_folder).record["groups"][0]["n_tests"]
    description = f"the default test of {n_tests // spec.n_genes:,} variants"
    yield Comparison(description, window, "one full fit", full_fit.seconds)


def _write_nathan_inputs(spec: CohortSpec, folder: Path) -> None:
    """Write donors' covariates, a common variant for each gene, and lme4's table for one pair."""
    cohort = spec.simulate()
    random_values = np.random.default_rng(0).normal(size=(spec.n_donors, _N_DONOR_COVARIATES))
    donor_covariates = pd.DataFrame(random_values, cohort.donors).add_prefix("c")
    donor_covariates.to_csv(folder / "donors.tsv", sep="\t")

    is_common = np.abs(cohort.dosages.mean(axis=1) - 1) < 0.8  # a minor frequency over 0.1
    variant_indices = np.flatnonzero(is_common)[: spec.n_genes]
    variant_ids = cohort.variants["variant_id"].to_numpy()[variant_indices]
    pairs = cohort.genes[["gene_id"]].assign(variant_id=variant_ids)
    pairs.to_csv(folder / "pairs.tsv", sep="\t", index=False)

    counts = anndata.read_h5ad(folder / "cells.h5ad").X
    cells = cohort.cells.join(donor_covariates, on="donor").assign(
        y=counts[:, 0].toarray()[:, 0].astype(int),
        g=cohort.dosages[variant_indices[0]][cohort.donor_of_cell],
        depth=np.log(np.asarray(counts.sum(axis=1))[:, 0] / spec.n_genes),
    )
    cells.to_csv(folder / "lme4.tsv", sep="\t", index=False, float_format="%.6g")


def against_airqtl(runner: Runner) -> Iterator[Comparison]:
    """Compare interaction tests of every pair, as in airqtl's own benchmark."""
    spec = CohortSpec(n_genes=2_000, n_variants=200_000, reads_per_gene=0.5, n_states=1)
    trial = replace(spec, n_genes=1_000, n_variants=256, reads_per_gene=1)
    batch_sizes = min(_AIRQTL_BATCH_SIZES, key=lambda sizes: runner.airqtl_seconds(trial, sizes))
    airqtl = runner.extrapolate_airqtl(spec, batch_sizes, n_smaller=128, n_larger=896)
    baseline = f"airqtl, batches {batch_sizes}, extrapolated"
    for model, method in (("count", "slopes"), ("linear", "slopes"), ("linear", "airqtl")):
        flags = ("--state", "state1", "--trans", "--method", method)
        n_repeats = 3 if method == "slopes" else 1
        timing = runner.time_on_cells(
            spec, *flags, command="interact", model=model, n_repeats=n_repeats
        )
        yield Comparison(f"{spec}, {model}, {method}", timing, baseline, airqtl.seconds)
