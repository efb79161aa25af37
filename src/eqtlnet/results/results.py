"""The object that the public functions return."""

from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.results import folder
from eqtlnet.results.step_summaries import STEPS
from eqtlnet.results.summary import summarise, verdict_line
from eqtlnet.results.tables import read_table


class _Table:
    """A table as a data frame. Those that later steps can replace are read anew each time."""

    def __init__(self, name: str, maker: str, meaning: str, *, lasting: bool = False) -> None:
        self._name, self._maker, self._lasting, self.__doc__ = name, maker, lasting, meaning

    def __get__(self, results: "Results | None", owner: type) -> pd.DataFrame:
        if results is None:
            return self
        path = results.path / self._name
        if not path.exists():
            raise InputError(f"{path}: does not exist; it is made by `eqtlnet {self._maker}`")
        table = read_table(path)
        if self._lasting:
            vars(results)[path.stem] = table
        return table


class Results:
    """A finished results folder. Its tables are data frames, read when first used.

    Attributes
    ----------
    path
        The folder. One that the caller did not name is deleted with this object.
    record
        The contents of ``run.json``.
    """

    genes = _Table(folder.GENES, "map", "Each gene's status, lead and p-value.", lasting=True)
    cis = _Table(folder.CIS, "map", "Every cis pair.", lasting=True)
    trans = _Table(folder.TRANS, "map", "The trans pairs under ``trans_p``.", lasting=True)
    edges = _Table(folder.EDGES, "network", "The network's edges.")
    hotspots = _Table(folder.HOTSPOTS, "network", "Targets of loci with no known regulator.")
    nodes = _Table(folder.NODES, "modules", "Each gene's component, module and degrees.")
    support = _Table(folder.SUPPORT, "validate", "The edges that STRING has.")
    validation = _Table(folder.VALIDATION, "validate", "Targets against knock-downs and binding.")
    gene_sets = _Table(folder.GENE_SETS, "enrich --gene-sets", "Sets among targets and modules.")
    edge_agreement = _Table(folder.EDGE_AGREEMENT, "compare", "How alike each two networks are.")
    edge_differences = _Table(folder.EDGE_DIFFERENCES, "compare", "Each edge in two cohorts.")
    interactions = _Table(folder.INTERACTIONS, "interact", "Pairs by state.", lasting=True)
    trans_interactions = _Table(folder.TRANS_INTERACTIONS, "interact --trans", "Distant ones.")
    fits = _Table(folder.FITS, "interact --method nathan", "Every term of the full fits.")
    patterns = _Table(folder.PATTERNS, "patterns", "The clusters of interacting genes.")
    finemap = _Table(folder.FINEMAP, "finemap", "Each variant's chance of being causal.")
    credible_sets = _Table(folder.CREDIBLE_SETS, "finemap", "Their sizes, leads and purity.")
    signals = _Table(folder.SIGNALS, "signals", "Each gene's independent eQTLs.")
    conditional = _Table(folder.CONDITIONAL, "signals --given", "Cis pairs, given variants.")
    coloc = _Table(folder.COLOC, "coloc --gwas", "Each signal's colocalisation with each trait.")
    overlap = _Table(folder.OVERLAP, "coloc", "Signals in LD with a trait's hit.")
    overlap_tests = _Table(folder.OVERLAP_TESTS, "coloc", "Fisher's tests of those.")
    enrichment = _Table(folder.ENRICHMENT, "enrich", "Causal variants in annotations.")
    motifs = _Table(folder.MOTIFS, "enrich --motifs", "Motifs at variants and promoters.")
    agreement = _Table(folder.AGREEMENT, "compare", "How alike each two cohorts are.")
    pooled = _Table(folder.POOLED, "compare", "Pooled effects, and their fine-mapping.")
    anova = _Table(folder.ANOVA, "compare", "Selected variants, tested in each cohort.")

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.record: dict[str, Any] = folder.read_record(self.path)
        self.name = self.path.name
        self.remarks: list[str] = []  # for the summary only, since they may name donors
        self.open_genotypes: Any = None  # while several steps share them
        self._owner: Results | None = None  # keeps a temporary folder alive
        self.sources: Any = None  # the inputs, if this object comes from the run itself

    @classmethod
    def of(cls, results: "str | Path | Results") -> "Results":
        return results if isinstance(results, Results) else cls(results)

    @property
    def analysed_groups(self) -> dict[int, str]:
        """The numbers and names of the groups that were not skipped."""
        return {n: g["name"] for n, g in enumerate(self.record["groups"]) if not g["skipped"]}

    @property
    def has_current_report(self) -> bool:
        report, record = self.path / folder.REPORT, self.path / folder.RECORD
        return report.exists() and report.stat().st_mtime_ns >= record.stat().st_mtime_ns

    @property
    def calibration(self) -> pd.DataFrame:
        """A row per check of `calibrate`: its verdict, and the shares under 0.05 and 0.001."""
        return pd.DataFrame.from_dict(self.record.get("calibration", {}), orient="index")

    def verdict(self, check: str = "genotypes") -> str:
        """Say in one line what a check of `calibrate` found."""
        return (
            f"{verdict_line(self.record, check)} See {self.path / folder.CALIBRATION / check}.png"
        )

    def lead_effects(self, purpose: str) -> pd.DataFrame:
        """Return the rows of ``genes`` that have a main effect and interactions."""
        self.require("interact", purpose)
        if self.record["parameters"]["method"] == "airqtl":
            raise InputError(f"{self.path}: --method airqtl gives no main effect, so no {purpose}")
        return self.genes[self.genes["effects"].notna()]

    def require(self, command: str, purpose: str) -> None:
        if "forecast" in self.record:
            raise InputError(f"a dry run has no results, and so none for {purpose}")
        if self.record["command"] != command:
            raise InputError(
                f"{self.path}: holds results of {self.record['command']}; for {purpose}, give "
                f"those of {command}"
            )

    def require_scores(self) -> None:
        if self.record["command"] != "interact":
            self.require("map", "this step")
        elif (method := self.record["parameters"]["method"]) != "slopes":
            raise InputError(f"{self.path}: --method {method} keeps no scores for later steps")

    def current(self) -> "Results":
        """Return the folder as it is now, whatever has run since this object was made."""
        found = Results(self.path)
        found.sources, found.open_genotypes, found._owner = self.sources, self.open_genotypes, self
        found.name = self.name
        return found

    def selected_variants(self, group: str) -> pd.DataFrame:
        """Return a group's selected rows of ``finemap``, without reading the others."""
        rows = [("selected", "=", True), ("group", "=", group)]
        return read_table(self.path / folder.FINEMAP, filters=rows)

    def summary(self, *steps: str) -> str:
        """Say in words what went in, was left out and was found; or what some later steps found."""
        lines = [line for step in steps for line in STEPS[step](self.record[step])]
        if "forecast" in self.record:
            return "\n".join(summarise(self.record) + self.remarks)
        lines = lines if steps else summarise(self.record) + self.remarks
        if (report := self.path / folder.REPORT).exists():
            renew = "The report is from before the last step; renew it with eqtlnet report."
            lines.append(f"Open the report: {report}" if self.has_current_report else renew)
        return "\n".join([*lines, f"Results are in {self.path}"])

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self.path,)

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"
