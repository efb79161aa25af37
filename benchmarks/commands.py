"""Times every command, from the shell and from Python, on a small and a large cohort.

python -m benchmarks.commands [WORD ...]
"""

import argparse
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import eqtlnet
from benchmarks.cohorts import CohortSpec
from benchmarks.command_inputs import ensure_command_inputs
from benchmarks.floors import MachineRates
from benchmarks.timing import eqtlnet_command, time_process
from eqtlnet.execute.files import remove
from eqtlnet.execute.limits import available_cores
from eqtlnet.options import flag

_SMALL_COHORT = CohortSpec(
    n_donors=30,
    n_cells=9_000,
    n_genes=1_000,
    n_variants=40_000,
    genome_length=88_000_000,
    reads_per_gene=0.6,
    has_dosages=True,
    n_states=3,
    seed=7,
)
_LARGE_COHORT = replace(
    _SMALL_COHORT,
    n_donors=1_000,
    n_cells=200_000,
    n_genes=2_000,
    n_variants=200_000,
    genome_length=176_000_000,
)
_CIS_WINDOW_WIDTH = 2e6  # the default window, of 1 Mb on either side of a gene


@dataclass(frozen=True)
class TimedCommand:
    """One use of a command, and what its floor, the least time that it could take, depends on."""

    name: str  # the row's label, whose first word is the command
    options: dict[str, Any] = field(default_factory=dict)
    multiply_adds: float = 0  # a rough count of the least arithmetic, in float32
    argument: Path | None = None  # the command's positional argument, if it has one
    other_inputs: tuple[Path, ...] = ()  # files that the command reads but no option names

    @property
    def command(self) -> str:
        return self.name.split()[0].strip(",")

    @property
    def positional_arguments(self) -> list[Path]:
        return [self.argument] if self.argument else []

    def table_row(self, rates: MachineRates) -> str:
        """Run the command from Python and from the shell, and compare its time with its floor."""
        python_seconds = self._time_from_python()
        self._remove_output()
        start = time.time()
        shell = time_process(self._command_line(), available_cores())
        floor = rates.floor(self._input_paths(), self._files_written(start), self.multiply_adds)
        ratio = shell.seconds / floor
        return f"| {self.name} | {shell} | {python_seconds:.1f} s | {floor:.1f} s | {ratio:.1f} |"

    def _time_from_python(self) -> float:
        """Return the seconds of the command's function, called in this process."""
        self._remove_output()
        start = time.perf_counter()
        getattr(eqtlnet, self.command)(*self.positional_arguments, **self.options)
        return time.perf_counter() - start

    def _command_line(self) -> list[str]:
        """Return the shell's spelling of the same call."""
        flags = [
            flag(name) if value is True else f"{flag(name)}={value}"
            for name, value in self.options.items()
        ]
        return eqtlnet_command(self.command, *self.positional_arguments, *flags)

    def _input_paths(self) -> list[Path]:
        """Return the files and folders that the command reads."""
        values = [value for name, value in self.options.items() if name != "out"]
        return [*(value for value in values if isinstance(value, Path)), *self.other_inputs]

    def _files_written(self, start: float) -> list[Path]:
        """Return the files of the output that changed after the time ``start``."""
        out = self.options.get("out", self.argument)
        assert out
        paths = [out, *out.rglob("*")]
        return [path for path in paths if path.is_file() and path.stat().st_mtime > start]

    def _remove_output(self) -> None:
        """Remove what an earlier run wrote, unless the command adds to a results folder."""
        if "out" in self.options:
            remove(self.options["out"])


class CommandSuite:
    """All the commands that are timed on one cohort, with counts of their least arithmetic."""

    def __init__(self, spec: CohortSpec, work: Path) -> None:
        self.spec = spec
        self.work = work
        self.files = ensure_command_inputs(spec, work)
        self.inputs = {
            "expression": self.files / "cells.h5ad",
            "genotypes": self.files / "calls.bed",
            "genes": self.files / "genes.tsv",
        }
        self.out = work / "out"
        self.map_results = work / f"scan-{spec.n_donors}"
        self.interact_results = work / f"dynamic-{spec.n_donors}"
        self.halves_results = work / f"halves-{spec.n_donors}"

        # Costs are in multiply-adds: one product over the donors for each pair that is tested.
        n_pairs = spec.n_genes * spec.n_variants
        self.cis_cost = n_pairs * _CIS_WINDOW_WIDTH / spec.genome_length * spec.n_donors
        self.trans_cost = n_pairs * spec.n_donors
        # Exact tests are in float64, and need a score and a variance for each of two scores.
        self.exact_cis_cost = 8 * self.cis_cost
        self.scan_cost = self.exact_cis_cost + self.trans_cost
        self.n_counts = spec.n_cells * spec.n_genes

    def ensure_halves(self) -> None:
        """Scan two random halves of the cells as two groups, for ``compare`` to read."""
        if not self.halves_results.exists():
            eqtlnet.map(*self.inputs.values(), by="half", cis_only=True, out=self.halves_results)

    def commands(self) -> Iterator[TimedCommand]:
        """Yield the commands in an order in which each finds the results that it reads."""
        yield from self._scans_of_formats()
        yield from self._scans_with_options()
        yield from self._interaction_scans()
        yield from self._finemapping_steps()
        yield from self._network_steps()
        yield from self._checks_and_exports()
        yield from self._preparation()

    def _on_cohort(self, name: str, cost: float, **options: Any) -> TimedCommand:
        """Return a command that reads the cohort. The options may replace its usual inputs."""
        return TimedCommand(name, self.inputs | {"out": self.out} | options, cost)

    def _later_step(self, name: str, cost: float = 0, **options: Any) -> TimedCommand:
        """Return a step on the results of ``map``. A step with arithmetic reads the genotypes."""
        other_inputs = (self.inputs["genotypes"],) if cost else ()
        return TimedCommand(name, options, cost, self.map_results, other_inputs)

    def _scans_of_formats(self) -> Iterator[TimedCommand]:
        """Yield ``map`` with each model, and on each format of expression and genotypes."""
        files = self.files
        cost = self.scan_cost
        yield self._on_cohort("map", cost, out=self.map_results)
        yield self._on_cohort("map --model linear", cost, model="linear")
        yield self._on_cohort("map --model nb", cost + 200 * self.n_counts, model="nb")
        yield self._on_cohort("map, CSC", cost, expression=files / "csc.h5ad")
        yield self._on_cohort("map, Zarr", cost, expression=files / "cells.zarr")
        yield self._on_cohort("map, dosages in pgen", cost, genotypes=files / "genotypes.pgen")
        yield self._on_cohort("map, calls in VCF", cost, genotypes=files / "calls.vcf.gz")
        yield self._on_cohort("map, dosages in VCF", cost, genotypes=files / "dosages.vcf.gz")
        yield self._on_cohort("map, dosages in BGEN", cost, genotypes=files / "dosages.bgen")

    def _scans_with_options(self) -> Iterator[TimedCommand]:
        """Yield ``map`` with the options that change its work, and ``run``."""
        files = self.files
        cost = self.scan_cost
        yield self._on_cohort(
            "map, 30 covariates", cost + 60 * self.cis_cost, covariates=files / "covariates.tsv"
        )
        kinship_cost = cost + 2 * self.spec.n_variants * self.spec.n_donors**2  # rotating dosages
        yield self._on_cohort("map, kinship", kinship_cost, kinship="estimate", model="linear")
        yield self._on_cohort("map, kinship and counts", kinship_cost, kinship="estimate")
        yield self._on_cohort("map, 20 cell types", 20 * cost, by="cell_type", min_reads=200)
        permutation_cost = self.exact_cis_cost + 1000 * self.cis_cost
        yield self._on_cohort(
            "map, permutations", permutation_cost, permutations=1000, cis_only=True
        )
        yield self._on_cohort("map, bulk counts", cost, expression=files / "counts.tsv")
        yield self._on_cohort("map, missing values", cost, expression=files / "missing.tsv")
        yield self._on_cohort("map --dry-run", 0, dry_run=True)
        yield self._on_cohort("run", 2 * self.exact_cis_cost + self.trans_cost)

    def _interaction_scans(self) -> Iterator[TimedCommand]:
        """Yield ``interact`` by each method."""
        states = "state1,state2,state3"
        # Four effects have ten variances and eight scores, and each is adjusted for the states.
        cost = 50 * self.cis_cost + 10 * self.n_counts
        yield self._on_cohort("interact", cost, state=states, out=self.interact_results)
        yield self._on_cohort("interact --trans", 6 * self.trans_cost, state="state1", trans=True)
        cost = self.exact_cis_cost + 200 * self.n_counts
        yield self._on_cohort("interact --method nathan", cost, state=states, method="nathan")
        # airqtl's 19 effects are each adjusted for 22 terms, and have 190 variances.
        cost = 800 * self.cis_cost + 500 * self.n_counts
        yield self._on_cohort("interact --method airqtl", cost, state=states, method="airqtl")

    def _finemapping_steps(self) -> Iterator[TimedCommand]:
        """Yield the steps that work on the loci of eGenes."""
        egene_cost = 0.3 * self.cis_cost  # three in ten simulated genes have an eQTL
        yield self._later_step("finemap --method l0l1", 20 * egene_cost, method="l0l1")
        yield self._later_step("finemap", 20 * egene_cost)
        yield self._later_step("signals", 16 * egene_cost)
        yield self._later_step("coloc", 16 * egene_cost, gwas=self.files / "trait.tsv")
        yield self._later_step("enrich, variants", annotations=self.files / "peaks.bed")

    def _network_steps(self) -> Iterator[TimedCommand]:
        """Yield ``network`` by each method, and the steps that read a network."""
        # Each gene takes 122 lasso paths, and each path sweeps in n / ln(n) candidates.
        n_candidates = self.spec.n_donors / math.log(self.spec.n_donors)
        lasso_cost = 122 * self.spec.n_genes * n_candidates**3
        yield self._later_step("network --method signet", lasso_cost, method="signet")
        yield self._later_step("network --method airqtl", method="airqtl")
        yield self._later_step("network --method 2spls", self.exact_cis_cost, method="2spls")
        yield self._later_step("network", self.exact_cis_cost)
        yield self._later_step("modules")
        yield self._later_step("enrich, gene sets", gene_sets=self.files / "sets.gmt")
        yield self._later_step("validate", string=self.files / "links.txt")

    def _checks_and_exports(self) -> Iterator[TimedCommand]:
        """Yield the commands that check, compare or present finished results."""
        scan = self.map_results
        yield TimedCommand("report", argument=scan, other_inputs=(self.inputs["genotypes"],))
        compare_cost = 2 * self.exact_cis_cost
        yield TimedCommand("compare", {"out": self.out}, compare_cost, self.halves_results)
        yield TimedCommand("calibrate", {}, self.scan_cost, scan, tuple(self.inputs.values()))
        for name in ("tsv", "tensorqtl", "catalogue", "coloc", "smr", "locuszoom", "graphml"):
            options = {"format": name, "out": self.out}
            if name == "catalogue":
                options["build"] = "GRCh38"
            yield TimedCommand(f"export --format {name}", options, argument=scan)
        options = {"genes": "gene1,gene2,gene3", "out": self.work / "out.h5ad"}
        yield TimedCommand("effects", options, argument=self.interact_results)
        yield TimedCommand("patterns", {"min_states": 1}, argument=self.interact_results)
        options = {"out": self.work / "out.html"}
        yield TimedCommand("explore", options, argument=self.files / "edges.tsv")

    def _preparation(self) -> Iterator[TimedCommand]:
        """Yield the commands that make inputs for a scan."""
        files = self.files
        options = {"expression": files / "cells.h5ad", "out": self.work / "out.h5ad"}
        yield TimedCommand("states", options, self.spec.n_cells * 1000**2 / 2)
        # A Poisson draw takes about as long as 1,000 multiply-adds.
        yield self._on_cohort("simulate", 1000 * self.n_counts)
        kinship_cost = self.spec.n_variants * self.spec.n_donors**2 / 2
        yield self._on_cohort("prepare", kinship_cost, expression=files / "xena.tsv", recipe="tcga")
        options = {
            "genotypes": files / "typed.bed",
            "panel": files / "panel.vcf",
            "out": self.work / "out.vcf.gz",
        }
        yield TimedCommand("impute", options)


def main() -> None:
    """Print a table for each cohort."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the commands whose names hold one")
    parser.add_argument("--work", type=Path, default=Path("build/benchmarks"))
    options = parser.parse_args()
    rates = MachineRates.measure(available_cores())
    for spec in (_SMALL_COHORT, _LARGE_COHORT):
        suite = CommandSuite(spec, options.work)
        suite.ensure_halves()
        print(f"\n{spec}\n\n| Command | Shell | Python | Floor | Ratio |\n|---|---|---|---|---|")
        for command in suite.commands():
            if not options.words or any(word in command.name for word in options.words):
                print(command.table_row(rates), flush=True)


if __name__ == "__main__":
    main()
