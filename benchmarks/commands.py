"""Every command, from the shell and from Python, on a small and a large cohort.

python -m benchmarks.commands [WORD ...]
"""

import argparse
import math
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import eqtlnet
from benchmarks.cohorts import Shape
from benchmarks.floors import Rates
from benchmarks.timing import timed
from benchmarks.varied import ensure_varied
from eqtlnet.execute.files import remove
from eqtlnet.execute.limits import available_cores
from eqtlnet.options import flag

_SHARED = {"reads_per_gene": 0.6, "dosages": True, "states": 3, "seed": 7}
SMALL = Shape(donors=30, cells=9_000, genes=1_000, variants=40_000, genome=88_000_000, **_SHARED)
LARGE = Shape(
    donors=1_000, cells=200_000, genes=2_000, variants=200_000, genome=176_000_000, **_SHARED
)


@dataclass(frozen=True)
class Job:
    """``on`` is the command's one positional argument, and ``multiplies`` its least arithmetic."""

    name: str
    options: dict[str, Any] = field(default_factory=dict)
    multiplies: float = 0
    on: Path | None = None
    reads: tuple[Path, ...] = ()

    @property
    def command(self) -> str:
        return self.name.split()[0].strip(",")

    def from_python(self) -> float:
        self._clear()
        began = time.perf_counter()
        getattr(eqtlnet, self.command)(*[self.on] * bool(self.on), **self.options)
        return time.perf_counter() - began

    def words(self) -> list[str]:
        flags = [flag(k) + f"={v}" * (v is not True) for k, v in self.options.items()]
        return [self.command, *[str(self.on)] * bool(self.on), *flags]

    def row(self, rates: Rates) -> str:
        python = self.from_python()
        self._clear()
        began, out = time.time(), self.options.get("out", self.on)
        shell = timed([sys.executable, "-m", "eqtlnet", *self.words()], available_cores())
        read = [v for k, v in self.options.items() if isinstance(v, Path) and k != "out"]
        written = [k for k in (out, *out.rglob("*")) if k.is_file() and k.stat().st_mtime > began]
        floor = rates.floor([*read, *self.reads], written, self.multiplies)
        return f"{shell} | {python:.1f} s | {floor:.1f} s | {shell.seconds / floor:.1f}"

    def _clear(self) -> None:
        if "out" in self.options:
            remove(self.options["out"])


def jobs(shape: Shape, files: Path, work: Path) -> Iterator[Job]:
    n, genes, out = shape.donors, shape.genes, work / "out"
    scan, dynamic = work / f"scan-{n}", work / f"dynamic-{n}"
    cis = genes * shape.variants * 2e6 / shape.genome * n
    trans, counts = genes * shape.variants * n, shape.cells * genes
    # Exact tests are in float64, and need a score and a variance for each of two scores.
    exact, loci = 8 * cis, 0.3 * cis
    inputs = {"expression": files / "cells.h5ad", "genotypes": files / "calls.bed"}
    inputs |= {"genes": files / "genes.tsv"}

    def mapping(name: str, multiplies: float = exact + trans, **options: Any) -> Job:
        own = {k: files / v for k, v in options.items() if isinstance(v, str) and "." in v}
        return Job(name, inputs | {"out": out} | options | own, multiplies)

    def after(name: str, multiplies: float = 0, on: Path = scan, **options: Any) -> Job:
        return Job(name, options, multiplies, on, (files / "calls.bed",) * bool(multiplies))

    yield mapping("map", out=scan)
    yield mapping("map --model linear", model="linear")
    yield mapping("map --model nb", exact + trans + 200 * counts, model="nb")
    yield mapping("map, CSC", expression="csc.h5ad")
    yield mapping("map, Zarr", expression="cells.zarr")
    yield mapping("map, dosages in pgen", genotypes="genotypes.pgen")
    yield mapping("map, calls in VCF", genotypes="calls.vcf.gz")
    yield mapping("map, dosages in VCF", genotypes="dosages.vcf.gz")
    yield mapping("map, dosages in BGEN", genotypes="dosages.bgen")
    yield mapping("map, 30 covariates", exact + trans + 60 * cis, covariates="covariates.tsv")
    rotating = 2 * shape.variants * n * n
    yield mapping("map, kinship", exact + trans + rotating, kinship="estimate", model="linear")
    yield mapping("map, kinship and counts", exact + trans + rotating, kinship="estimate")
    yield mapping("map, 20 cell types", 20 * (exact + trans), by="cell_type", min_reads=200)
    permuting = {"permutations": 1000, "cis_only": True}
    yield mapping("map, permutations", exact + 1000 * cis, **permuting)
    yield mapping("map, bulk counts", expression="counts.tsv")
    yield mapping("map, missing values", expression="missing.tsv")
    yield mapping("map --dry-run", 0, dry_run=True)
    yield mapping("run", 2 * exact + trans)
    three = {"state": "state1,state2,state3"}
    # Four effects have ten variances and eight scores, and each is adjusted for the states.
    yield mapping("interact", 50 * cis + 10 * counts, **three, out=dynamic)
    yield mapping("interact --trans", 6 * trans, state="state1", trans=True)
    yield mapping("interact --method nathan", exact + 200 * counts, **three, method="nathan")
    # Its 19 effects are each adjusted for 22 terms, and have 190 variances.
    yield mapping("interact --method airqtl", 800 * cis + 500 * counts, **three, method="airqtl")
    yield after("finemap --method l0l1", 20 * loci, method="l0l1")
    yield after("finemap", 20 * loci)
    yield after("signals", 16 * loci)
    yield after("coloc", 16 * loci, gwas=files / "trait.tsv")
    yield after("enrich, variants", annotations=files / "peaks.bed")
    paths = 122 * genes * (n / math.log(n)) ** 3  # each sweeps that many candidates in
    for method, multiplies in (("signet", paths), ("airqtl", 0), ("2spls", exact)):
        yield after(f"network --method {method}", multiplies, method=method)
    yield after("network", exact)
    yield after("modules")
    yield after("enrich, gene sets", gene_sets=files / "sets.gmt")
    yield after("validate", string=files / "links.txt")
    yield after("report", 1)
    yield Job("compare", {"out": out}, 2 * exact, work / f"halves-{n}")
    yield Job("calibrate", {}, exact + trans, scan, tuple(inputs.values()))
    for name in ("tsv", "tensorqtl", "catalogue", "coloc", "smr", "locuszoom", "graphml"):
        options = {"format": name, "out": out} | ({"build": "GRCh38"} if "cat" in name else {})
        yield Job(f"export --format {name}", options, 0, scan)
    yield after("effects", on=dynamic, genes="gene1,gene2,gene3", out=work / "out.h5ad")
    yield after("patterns", on=dynamic, min_states=1)
    yield Job("explore", {"out": work / "out.html"}, 0, files / "edges.tsv")
    cells = {"expression": files / "cells.h5ad", "out": work / "out.h5ad"}
    yield Job("states", cells, shape.cells * 1000**2 / 2)
    yield mapping("simulate", 1000 * counts)  # a Poisson draw is worth about that many
    yield mapping("prepare", shape.variants * n * n / 2, expression="xena.tsv", recipe="tcga")
    typed = {"genotypes": files / "typed.bed", "panel": files / "panel.vcf"}
    yield Job("impute", typed | {"out": work / "out.vcf.gz"})


def main(words: list[str], work: Path) -> None:
    rates = Rates.measure(available_cores())
    for shape in (SMALL, LARGE):
        files, halves = ensure_varied(shape, work), work / f"halves-{shape.donors}"
        if not halves.exists():
            inputs = files / "cells.h5ad", files / "calls.bed", files / "genes.tsv"
            eqtlnet.map(*inputs, by="half", cis_only=True, out=halves)
        print(f"\n{shape}\n\n| Command | Shell | Python | Floor | Ratio |\n|---|---|---|---|---|")
        for job in jobs(shape, files, work):
            if not words or any(word in job.name for word in words):
                print(f"| {job.name} | {job.row(rates)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the commands whose names hold one")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    main(**vars(parser.parse_args()))
