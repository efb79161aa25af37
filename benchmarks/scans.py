"""Benchmarks of ``eqtlnet map``: against the hardware, other programs and smaller inputs."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks.cohorts import CohortSpec
from benchmarks.peers import qtltools, tensorqtl
from benchmarks.runner import Comparison, Runner
from benchmarks.timing import time_process

# Each peer gets whichever of these is fastest on a small cohort. They are the best of a wider
# search; airqtl's default, (256, 32768), is half as fast.
_AIRQTL_BATCH_SIZES = [(256, 128), (512, 64), (512, 128), (1024, 32), (1024, 64)]
_TENSORQTL_BATCH_SIZES = [100, 200, 400, 800, 1600, 5000, 20_000]

_100_DONORS = CohortSpec()
_300_DONORS = CohortSpec(n_donors=300, n_cells=120_000, n_genes=8_000, n_variants=1_500_000, seed=2)
_1000_BULK_SAMPLES = CohortSpec(n_donors=1000, n_cells=1000, n_variants=2_000_000)
_PERMUTATION_FLAGS = ("--cis-only", "--permutations", 1000)


def against_bare_product(runner: Runner) -> Iterator[Comparison]:
    """Compare a scan, from files to results, with a float32 matrix product of the same shape."""
    for spec in (_100_DONORS, replace(_100_DONORS, has_dosages=True), _300_DONORS):
        timing = runner.time_on_cells(spec)
        product_seconds = runner.bare_product_seconds(spec)
        yield Comparison(str(spec), timing, "bare float32 product", product_seconds)


def against_airqtl(runner: Runner) -> Iterator[Comparison]:
    """Compare cis and trans scans of single cells, both in full and on as much as airqtl ran."""
    spec = _100_DONORS
    trial = replace(spec, n_genes=1_000, n_variants=10_000)
    batch_sizes = min(_AIRQTL_BATCH_SIZES, key=lambda sizes: runner.airqtl_seconds(trial, sizes))
    baseline = f"airqtl, batches {batch_sizes}"
    subset = replace(spec, n_variants=45_000)
    airqtl = runner.extrapolate_airqtl(spec, batch_sizes, 5_000, subset.n_variants)

    timing = runner.time_on_cells(spec)
    yield Comparison(str(spec), timing, f"{baseline}, extrapolated", airqtl.seconds)
    timing = runner.time_on_cells(subset)
    yield Comparison(str(subset), timing, baseline, airqtl.larger_run_seconds)


def against_tensorqtl_trans(runner: Runner) -> Iterator[Comparison]:
    """Compare trans scans of pseudobulk. Unlike tensorQTL, eqtlnet also writes every cis pair."""
    for spec in (_100_DONORS, _1000_BULK_SAMPLES):
        trial = replace(spec, n_cells=spec.n_donors, n_variants=100_000)
        batch_size = min(
            _TENSORQTL_BATCH_SIZES,
            key=lambda size: runner.tensorqtl_seconds(trial, tensorqtl.trans_flags(size)),
        )
        peer_seconds = runner.tensorqtl_seconds(spec, tensorqtl.trans_flags(batch_size))
        timing = runner.time_on_pseudobulk(spec)
        baseline = f"tensorQTL trans, batch {batch_size}"
        yield Comparison(f"pseudobulk of {spec}", timing, baseline, peer_seconds)


def against_tensorqtl_permutations(runner: Runner) -> Iterator[Comparison]:
    """Compare cis scans with 1,000 permutations."""
    for spec in (_100_DONORS, _1000_BULK_SAMPLES):
        peer_seconds = runner.tensorqtl_seconds(spec, tensorqtl.PERMUTATION_FLAGS)
        timing = runner.time_on_pseudobulk(spec, *_PERMUTATION_FLAGS)
        yield Comparison(f"pseudobulk of {spec}", timing, "tensorQTL cis", peer_seconds)
        if spec.n_cells > spec.n_donors:
            timing = runner.time_on_cells(spec, *_PERMUTATION_FLAGS)
            yield Comparison(str(spec), timing, "tensorQTL cis, on its pseudobulk", peer_seconds)


def against_qtltools(runner: Runner) -> Iterator[Comparison]:
    """Compare cis scans of GEUVADIS with 1,000 permutations, from a VCF, on one thread."""
    assert runner.data
    folder = runner.data / "geuvadis_chr22"
    expression = folder / "genes.50percent.chr22.bed.gz"
    genotypes = folder / "genotypes.chr22.vcf.gz"
    covariates = folder / "genes.covariates.pc50.txt.gz"
    inputs = ["--expression", expression, "--genotypes", genotypes, "--covariates", covariates]
    timing = runner.time_eqtlnet(*inputs, *_PERMUTATION_FLAGS, threads=1)
    peer_command = qtltools.command(expression, genotypes, covariates, runner.work / "qtltools.txt")
    peer_seconds = time_process(peer_command, threads=1).seconds
    yield Comparison("geuvadis_chr22, one thread", timing, "QTLtools cis", peer_seconds)


def count_models_against_linear(runner: Runner) -> Iterator[Comparison]:
    """Compare eqtlnet's two count models with its linear model."""
    for spec in (_100_DONORS, _300_DONORS):
        linear = runner.time_on_cells(spec)
        baseline = f"linear, {linear.peak_gibibytes:.2f} GiB"
        for model, n_repeats in (("count", 3), ("nb", 1)):
            timing = runner.time_on_cells(spec, model=model, n_repeats=n_repeats)
            yield Comparison(f"{spec}, `--model {model}`", timing, baseline, linear.seconds)


def tenfold_growth(runner: Runner) -> Iterator[Comparison]:
    """Compare a scan with scans of ten times the cells, the genes or the variants."""
    base = CohortSpec(n_genes=2_000, n_variants=1_000_000, reads_per_gene=0.5)
    base_seconds = runner.time_on_cells(base).seconds
    larger_specs = {
        "cells": replace(base, n_cells=10 * base.n_cells),
        "genes": replace(base, n_genes=10 * base.n_genes),
        "variants": replace(base, n_variants=10 * base.n_variants),
    }
    for axis, spec in larger_specs.items():
        timing = runner.time_on_cells(spec)
        yield Comparison(str(spec), timing, f"eqtlnet with a tenth of the {axis}", base_seconds)


def million_cells(runner: Runner) -> Iterator[Comparison]:
    """Time a scan of a million cells under two memory limits."""
    spec = CohortSpec(
        n_donors=1000,
        n_cells=1_000_000,
        n_genes=10_000,
        n_variants=1_000_000,
        reads_per_gene=0.095,  # about 8% of the counts are not zero
    )
    product_seconds = runner.bare_product_seconds(spec)
    for memory_limit in ("6G", "2G"):
        timing = runner.time_on_cells(spec, "--memory", memory_limit, n_repeats=1)
        description = f"{spec}, `--memory {memory_limit}`"
        yield Comparison(description, timing, "bare float32 product", product_seconds)
