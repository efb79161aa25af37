"""The comparisons. Each yields rows of the input, eqtlnet's time, a yardstick and its time."""

import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from scipy import sparse

from benchmarks.cohorts import Shape, ensure_cohort
from benchmarks.peers import airqtl, qtltools, tensorqtl
from benchmarks.timing import Timing, bare_product, timed

Row = tuple[str, Timing, str, float]

# The best of a wider search; airqtl's default, (256, 32768), is half as fast.
AIRQTL_BATCHES = [(256, 128), (512, 64), (512, 128), (1024, 32), (1024, 64)]
TENSORQTL_BATCHES = [100, 200, 400, 800, 1600, 5000, 20_000]


@dataclass(frozen=True)
class Bench:
    work: Path
    threads: int
    device: str
    data: Path | None
    airqtl: str | None
    tensorqtl: str | None

    def ours(self, *flags: object, threads: int | None = None, repeats: int = 3) -> Timing:
        """Return the median of some runs, so that a first one that compiles does not count."""
        threads, out = threads or self.threads, self.work / "eqtlnet"
        fixed = "--model", "linear", "--threads", threads, "--device", self.device, "--out", out
        command = [sys.executable, "-m", "eqtlnet", "map", *map(str, (*flags, *fixed))]
        timings = []
        for _ in range(repeats):
            shutil.rmtree(out, ignore_errors=True)
            timings.append(timed(command, threads))
        return sorted(timings)[(repeats - 1) // 2]

    def cells(self, shape: Shape, *flags: object, repeats: int = 3) -> Timing:
        folder = ensure_cohort(shape, self.work)
        inputs = "--expression", folder / "cells.h5ad", "--genes", folder / "genes.tsv"
        return self.ours(*inputs, "--genotypes", folder / "genotypes", *flags, repeats=repeats)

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
            airqtl.write_folder(folder, cohort, sparse.vstack(list(cohort.counts())).tocsr())
        options = "--bsx", batches[0], "--bsy", batches[1], "--device", self.device
        command = airqtl.command(self.airqtl, folder, self.work / "airqtl.tsv.lz4", *options)
        return timed(command, self.threads).seconds


def floor(bench: Bench) -> Iterator[Row]:
    """From files to results, beside the float32 product of the same shape."""
    for shape in (
        Shape(),
        Shape(dosages=True),
        Shape(donors=300, cells=120_000, genes=8_000, variants=1_500_000, seed=2),
    ):
        yield str(shape), bench.cells(shape), "bare float32 product", bench.floor(shape)


def against_airqtl(bench: Bench) -> Iterator[Row]:
    """airqtl would take hours, so two smaller runs give its fixed cost and its cost per variant."""
    shape, small, large = Shape(), 5_000, 45_000
    trial = replace(shape, genes=1_000, variants=10_000)
    batches = min(AIRQTL_BATCHES, key=lambda each: bench.run_airqtl(trial, each))
    first, second = (bench.run_airqtl(replace(shape, variants=n), batches) for n in (small, large))
    whole = first + (second - first) * (shape.variants - small) / (large - small)
    yield str(shape), bench.cells(shape), f"airqtl, batches {batches}, extrapolated", whole
    shape = replace(shape, variants=large)
    yield str(shape), bench.cells(shape), f"airqtl, batches {batches}", second


def against_tensorqtl(bench: Bench) -> Iterator[Row]:
    """Trans scans of pseudobulk. eqtlnet also writes every cis pair."""
    for shape in (Shape(), Shape(donors=1000, cells=1000, variants=2_000_000)):
        trial = replace(shape, cells=shape.donors, variants=100_000)
        batch = min(TENSORQTL_BATCHES, key=lambda n: bench.run_tensorqtl(trial, tensorqtl.trans(n)))
        theirs = bench.run_tensorqtl(shape, tensorqtl.trans(batch))
        yield (
            f"pseudobulk of {shape}",
            bench.pseudobulk(shape),
            f"tensorQTL trans, batch {batch}",
            theirs,
        )


def permutations(bench: Bench) -> Iterator[Row]:
    """Cis passes with 1,000 permutations."""
    flags = "--cis-only", "--permutations", 1000
    for shape in (Shape(), Shape(donors=1000, cells=1000, variants=2_000_000)):
        theirs = bench.run_tensorqtl(shape, tensorqtl.PERMUTATIONS)
        yield f"pseudobulk of {shape}", bench.pseudobulk(shape, *flags), "tensorQTL cis", theirs
        if shape.cells > shape.donors:
            yield str(shape), bench.cells(shape, *flags), "tensorQTL cis, on its pseudobulk", theirs


def against_qtltools(bench: Bench) -> Iterator[Row]:
    """1,000 permutations on real data, from a VCF, on one thread."""
    assert bench.data
    names = "genes.50percent.chr22.bed.gz", "genotypes.chr22.vcf.gz", "genes.covariates.pc50.txt.gz"
    bed, vcf, covariates = (bench.data / "geuvadis_chr22" / name for name in names)
    inputs = "--expression", bed, "--genotypes", vcf, "--covariates", covariates
    ours = bench.ours(*inputs, "--cis-only", "--permutations", 1000, threads=1)
    theirs = timed(qtltools.command(bed, vcf, covariates, bench.work / "qtltools.txt"), 1)
    yield "geuvadis_chr22, one thread", ours, "QTLtools cis", theirs.seconds


def growth(bench: Bench) -> Iterator[Row]:
    """Ten times the cells, genes or variants."""
    base = Shape(genes=2_000, variants=1_000_000, reads_per_gene=0.5)
    seconds = bench.cells(base).seconds
    for axis in ("cells", "genes", "variants"):
        shape = replace(base, **{axis: 10 * getattr(base, axis)})
        yield str(shape), bench.cells(shape), f"eqtlnet with a tenth of the {axis}", seconds


def million_cells(bench: Bench) -> Iterator[Row]:
    """About 8% of the counts are not zero."""
    shape = Shape(
        donors=1000, cells=1_000_000, genes=10_000, variants=1_000_000, reads_per_gene=0.095
    )
    seconds = bench.floor(shape)
    for cap in ("6G", "2G"):
        ours = bench.cells(shape, "--memory", cap, repeats=1)
        yield f"{shape}, `--memory {cap}`", ours, "bare float32 product", seconds


# Each case, and the option without which it cannot run.
CASES: dict[str, tuple[Callable[[Bench], Iterator[Row]], str]] = {
    "floor": (floor, "work"),
    "airqtl": (against_airqtl, "airqtl"),
    "tensorqtl": (against_tensorqtl, "tensorqtl"),
    "permutations": (permutations, "tensorqtl"),
    "qtltools": (against_qtltools, "data"),
    "growth": (growth, "work"),
    "million": (million_cells, "work"),
}
