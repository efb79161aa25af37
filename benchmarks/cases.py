"""The comparisons."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from benchmarks import cluster, finemapping, interactions, networks, report
from benchmarks.bench import Bench, Row
from benchmarks.cohorts import Shape
from benchmarks.peers import qtltools, tensorqtl
from benchmarks.timing import timed

# The best of a wider search; airqtl's default, (256, 32768), is half as fast.
AIRQTL_BATCHES = [(256, 128), (512, 64), (512, 128), (1024, 32), (1024, 64)]
TENSORQTL_BATCHES = [100, 200, 400, 800, 1600, 5000, 20_000]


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


def count_model(bench: Bench) -> Iterator[Row]:
    """The count models beside the linear one."""
    for shape in (
        Shape(),
        Shape(donors=300, cells=120_000, genes=8_000, variants=1_500_000, seed=2),
    ):
        linear = bench.cells(shape)
        for model in ("count", "nb"):
            ours = bench.cells(shape, model=model, repeats=3 if model == "count" else 1)
            yield (
                f"{shape}, `--model {model}`",
                ours,
                f"linear, {linear.gibibytes:.2f} GiB",
                linear.seconds,
            )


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


# Each case, and the options without which it cannot run.
CASES: dict[str, tuple[Callable[[Bench], Iterator[Row]], *tuple[str, ...]]] = {
    "floor": (floor, "work"),
    "airqtl": (against_airqtl, "airqtl"),
    "tensorqtl": (against_tensorqtl, "tensorqtl"),
    "permutations": (permutations, "tensorqtl"),
    "qtltools": (against_qtltools, "data"),
    "count": (count_model, "work"),
    "lme4": (interactions.against_lme4, "rscript"),
    "interactions": (interactions.against_airqtl, "airqtl"),
    "finemap": (finemapping.against_peers, "data", "rscript"),
    "networks": (networks.against_signet, "rscript"),
    "report": (report.large_report, "work"),
    "cluster": (cluster.two_workers, "work"),
    "growth": (growth, "work"),
    "million": (million_cells, "work"),
}
