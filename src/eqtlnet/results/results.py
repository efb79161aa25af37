"""The object that the public functions return."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from eqtlnet.errors import InputError
from eqtlnet.results import folder, layout, manifest
from eqtlnet.results.step_summaries import STEPS
from eqtlnet.results.summary import summarise, verdict_line

_MAKERS: dict[str, str] = {}  # the command that makes each table


class NoSuchTable(InputError, AttributeError):
    """A table that has not been made. As an AttributeError, it lets `hasattr` ask for one."""


class _Table:
    """A table as a data frame. Those that later steps can replace are read anew each time."""

    def __init__(self, name: str, maker: str, meaning: str, *, lasting: bool = False) -> None:
        self._name, self._lasting, self.__doc__ = name, lasting, meaning
        _MAKERS[name] = maker

    def __get__(self, results: "Results | None", owner: type) -> pd.DataFrame:
        if results is None:
            return self
        table = results.read(self._name)
        if self._lasting:
            vars(results)[Path(self._name).stem] = table
        return table


class Results:
    """A finished results folder. Its tables are data frames, read when first used.

    It belongs to one scan. It follows the later steps that run on that scan, but refuses to read
    once another scan has replaced it.

    Attributes
    ----------
    path
        The folder. One that the caller did not name is deleted with this object.
    """

    genes = _Table(layout.GENES, "map", "Each gene's status, lead and p-value.", lasting=True)
    cis = _Table(layout.CIS, "map", "Every cis pair.", lasting=True)
    trans = _Table(layout.TRANS, "map", "The trans pairs under ``trans_p``.", lasting=True)
    edges = _Table(layout.EDGES, "network", "The network's edges.")
    hotspots = _Table(layout.HOTSPOTS, "network", "Targets of loci with no known regulator.")
    nodes = _Table(layout.NODES, "modules", "Each gene's component, module and degrees.")
    support = _Table(layout.SUPPORT, "validate", "The edges that STRING has.")
    validation = _Table(layout.VALIDATION, "validate", "Targets against knock-downs and binding.")
    gene_sets = _Table(layout.GENE_SETS, "enrich --gene-sets", "Sets among targets and modules.")
    edge_agreement = _Table(layout.EDGE_AGREEMENT, "compare", "How alike each two networks are.")
    edge_differences = _Table(layout.EDGE_DIFFERENCES, "compare", "Each edge in two cohorts.")
    interactions = _Table(layout.INTERACTIONS, "interact", "Pairs by state.", lasting=True)
    trans_interactions = _Table(layout.TRANS_INTERACTIONS, "interact --trans", "Distant ones.")
    fits = _Table(layout.FITS, "interact --method nathan", "Every term of the full fits.")
    patterns = _Table(layout.PATTERNS, "patterns", "The clusters of interacting genes.")
    finemap = _Table(layout.FINEMAP, "finemap", "Each variant's chance of being causal.")
    credible_sets = _Table(layout.CREDIBLE_SETS, "finemap", "Their sizes, leads and purity.")
    signals = _Table(layout.SIGNALS, "signals", "Each gene's independent eQTLs.")
    conditional = _Table(layout.CONDITIONAL, "signals --given", "Cis pairs, given variants.")
    coloc = _Table(layout.COLOC, "coloc --gwas", "Each signal's colocalisation with each trait.")
    overlap = _Table(layout.OVERLAP, "coloc", "Signals in LD with a trait's hit.")
    overlap_tests = _Table(layout.OVERLAP_TESTS, "coloc", "Fisher's tests of those.")
    enrichment = _Table(layout.ENRICHMENT, "enrich", "Causal variants in annotations.")
    motifs = _Table(layout.MOTIFS, "enrich --motifs", "Motifs at variants and promoters.")
    agreement = _Table(layout.AGREEMENT, "compare", "How alike each two cohorts are.")
    pooled = _Table(layout.POOLED, "compare", "Pooled effects, and their fine-mapping.")
    anova = _Table(layout.ANOVA, "compare", "Selected variants, tested in each cohort.")

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self._written = self._record_written()
        self._record = folder.read_record(self.path)
        self._is_replaced = False
        self.name = self.path.name
        self.remarks: list[str] = []  # for the summary only, since they may name donors
        self.open_genotypes: Any = None  # while several steps share them
        self._owner: Results | None = None  # keeps a temporary folder alive
        self.sources: Any = None  # the inputs, if this object comes from the run itself

    @classmethod
    def of(cls, results: "str | Path | Results") -> "Results":
        return results if isinstance(results, Results) else cls(results)

    @property
    def record(self) -> dict[str, Any]:
        """The contents of ``run.json``."""
        if (written := self._record_written()) not in (None, self._written):
            latest = folder.read_record(self.path)
            self._written = written
            self._is_replaced = latest.get("stamp") != self._record.get("stamp")
            if not self._is_replaced:
                self._record = latest
        return self._record

    @property
    def table_names(self) -> list[str]:
        """The files of the tables that have been made."""
        return [name for name in layout.TABLES if self._parts(name)]

    def dataset(self, name: str) -> "ds.Dataset":
        """Open a table by its file name: all of the parts that were written, and no others."""
        parts = self._parts(name)
        self._require_same_scan()
        if not parts:
            raise NoSuchTable(
                f"{self.path / name}: does not exist; it is made by `eqtlnet {_MAKERS[name]}`"
            )
        manifest.require_whole(self.path, parts)
        with self._reading(name):
            # Arrow opens the paths itself: given an open file, its threads can abort Python's exit.
            return ds.dataset([str(self.path / part) for part in parts], format="parquet")

    def read(
        self, name: str, columns: list[str] | None = None, filters: list[Any] | None = None
    ) -> pd.DataFrame:
        """Read some columns of a table, and the rows that pass `pyarrow.parquet`'s filters."""
        dataset = self.dataset(name)
        with self._reading(name):
            rows = pq.filters_to_expression(filters) if filters else None
            return dataset.to_table(columns, rows).to_pandas()

    @property
    def analysed_groups(self) -> dict[int, str]:
        """The numbers and names of the groups that were not skipped."""
        return {
            n: g["name"] for n, g in enumerate(self.record.get("groups", ())) if not g["skipped"]
        }

    @property
    def has_current_report(self) -> bool:
        report, record = self.path / layout.REPORT, self.path / layout.RECORD
        return (
            folder.has_our_report(self.path)
            and report.stat().st_mtime_ns >= record.stat().st_mtime_ns
        )

    @property
    def calibration(self) -> pd.DataFrame:
        """A row per check of `calibrate`: its verdict, and the shares under 0.05 and 0.001."""
        return pd.DataFrame.from_dict(self.record.get("calibration", {}), orient="index")

    def verdict(self, check: str = "genotypes") -> str:
        """Say in one line what a check of `calibrate` found."""
        return (
            f"{verdict_line(self.record, check)} See {self.path / layout.CALIBRATION / check}.png"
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

    def require_scan(self, purpose: str) -> None:
        """Refuse results that are neither of `map` nor of `interact`."""
        self.require("interact" if self.record["command"] == "interact" else "map", purpose)

    def require_scores(self) -> None:
        self.require_scan("this step")
        if (method := self.record["parameters"].get("method", "slopes")) != "slopes":
            raise InputError(f"{self.path}: --method {method} keeps no scores for later steps")

    def current(self) -> "Results":
        """Return the scan for a later step, unless it has been replaced or is partly there.

        A table, or the individual-level data, may have been left out whole, as for sharing.
        """
        files = folder.scan_files(self.record)
        self._require_same_scan()
        present = {Path(file).parts[0] for file in files if (self.path / file).exists()}
        manifest.require_whole(self.path, manifest.entries(files, present))
        found = Results(self.path)
        found.sources, found.open_genotypes, found._owner = self.sources, self.open_genotypes, self
        found.name = self.name
        return found

    def selected_variants(self, group: str) -> pd.DataFrame:
        """Return a group's selected rows of ``finemap``, without reading the others."""
        rows = [("selected", "=", True), ("group", "=", group)]
        return self.read(layout.FINEMAP, filters=rows)

    def summary(self, *steps: str) -> str:
        """Say in words what went in, was left out and was found; or what some later steps found."""
        lines = [line for step in steps for line in STEPS[step](self.record[step])]
        if "forecast" in self.record:
            return "\n".join(summarise(self.record) + self.remarks)
        lines = lines if steps else summarise(self.record) + self.remarks
        if folder.has_our_report(self.path):
            report = self.path / layout.REPORT
            renew = "The report is from before the last step; renew it with eqtlnet report."
            lines.append(f"Open the report: {report}" if self.has_current_report else renew)
        return "\n".join([*lines, f"Results are in {self.path}"])

    def _parts(self, name: str) -> manifest.Manifest:
        listed = manifest.entries(self.record["files"], [name])
        return {file: size for file, size in listed.items() if size is not None}

    def _record_written(self) -> tuple[int, int, int] | None:
        try:
            status = (self.path / layout.RECORD).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _require_same_scan(self) -> None:
        if self._is_replaced:
            raise InputError(
                f"{self.path}: holds another scan than when this object was made; open it again "
                "with eqtlnet.Results"
            )

    @contextmanager
    def _reading(self, name: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            raise InputError(f"{self.path / name}: is damaged") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self.path,)

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"
