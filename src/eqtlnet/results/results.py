"""The object that the public functions return."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from eqtlnet.errors import InputError
from eqtlnet.input_types import PathLike
from eqtlnet.results import display
from eqtlnet.results.gene import GeneResults, find_gene, read_gene_rows
from eqtlnet.results.record import FolderKind, RunRecord, ScanRecord, kind_of, step_entry
from eqtlnet.results.step_summaries import STEP_SUMMARIES
from eqtlnet.results.storage import folder, layout, manifest
from eqtlnet.results.summary import summarise, verdict_line
from eqtlnet.results.tables import ALL_TABLES, Tables
from eqtlnet.results.tables.declaration import NoSuchTable, Table
from eqtlnet.settings import InteractionSettings, Settings


class Results(Tables):
    """A finished results folder, whose tables are data frames that are read when first used.

    It belongs to one scan. It follows the later steps that run on that scan, but refuses to read
    once another scan has replaced it.

    Parameters
    ----------
    path
        The folder. One that the caller did not name is deleted with this object.

    Examples
    --------
    >>> folder = eqtlnet.demo(quiet=True).path
    >>> results = eqtlnet.Results(folder)
    >>> egenes = results.genes.query("qvalue <= 0.05")
    >>> len(egenes) > 100
    True
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path).expanduser().resolve()
        self.name = self.path.name
        # Lines for the summary alone. They are not stored, since they may name donors.
        self.remarks: list[str] = []
        # The run's inputs as the user gave them, if this object comes from the run itself.
        self.sources: Any = None
        # The scan's genotypes, while several later steps share one reading of them.
        self.open_genotypes: Any = None
        self._record_version = self._record_version_on_disk()
        self._record = folder.read_record(self.path)
        self._is_replaced = False
        self._folder_owner: Results | None = None  # keeps a temporary folder alive

    @property
    def record(self) -> RunRecord:
        """The contents of ``run.json``."""
        version = self._record_version_on_disk()
        if version not in (None, self._record_version):
            latest = folder.read_record(self.path)
            self._record_version = version
            self._is_replaced = latest.get("stamp") != self._record.get("stamp")
            if not self._is_replaced:
                self._record = latest
        return self._record

    @property
    def kind(self) -> FolderKind:
        """What made the folder: "map", "interact", "compare" or "a dry run"."""
        return kind_of(self.record)

    @property
    def tables(self) -> list[Table]:
        """The declarations of the tables that have been made."""
        return [table for table in ALL_TABLES if self._files_of(table)]

    def gene(self, gene: str, *, group: str | None = None) -> GeneResults:
        """Return one gene's rows of every table, without loading any long table whole.

        Parameters
        ----------
        gene
            An id, with or without its version, or a name.
        group
            Keep only the rows of this group.

        Returns
        -------
        GeneResults
            It has the tables' names as attributes and as keys. In the network's tables, the rows
            are those where the gene is the regulator or the target.

        Examples
        --------
        >>> results = eqtlnet.demo(quiet=True)
        >>> gene = results.gene("gene1")
        >>> gene.cis["gene_id"].unique().tolist()
        ['gene1']
        """
        gene_id = find_gene(self.genes, gene, group, source=self.path)

        def rows_of(table: Table) -> pd.DataFrame:
            dataset = self.dataset(table)
            with self._reading(table):
                return read_gene_rows(dataset, gene_id, group)

        return GeneResults(gene_id, self.tables, rows_of)

    def summary(self, *steps: str) -> str:
        """Say in words what went in, was left out and was found; or what some later steps found."""
        record = self.record
        if steps:
            lines = [
                line for step in steps for line in STEP_SUMMARIES[step](step_entry(record, step))
            ]
        else:
            lines = summarise(record) + self.remarks
        if self.kind is FolderKind.DRY_RUN:
            return "\n".join(lines)

        if self.has_current_report:
            lines.append(f"Open the report: {self.path / layout.REPORT}")
        elif folder.has_our_report(self.path):
            lines.append("The report is from before the last step; renew it with eqtlnet report.")
        return "\n".join([*lines, f"Results are in {self.path}"])

    @property
    def calibration(self) -> pd.DataFrame:
        """A row per check of `calibrate`: its verdict, and the fractions under 0.05 and 0.001."""
        checks = step_entry(self.record, "calibration") or {}
        return pd.DataFrame.from_dict(checks, orient="index")

    def verdict(self, check: str = "genotypes") -> str:
        """Say in one line what a check of `calibrate` found."""
        plot = self.path / layout.CALIBRATION / f"{check}.png"
        return f"{verdict_line(self.scan_record, check)} See {plot}"

    def read(
        self, table: Table, columns: list[str] | None = None, filters: list[Any] | None = None
    ) -> pd.DataFrame:
        """Read some columns of a table, and the rows that pass `pyarrow.parquet`'s filters."""
        dataset = self.dataset(table)
        with self._reading(table):
            rows = pq.filters_to_expression(filters) if filters else None
            return dataset.to_table(columns, rows).to_pandas()

    def dataset(self, table: Table) -> "ds.Dataset":
        """Open a table: all of the files that were written for it, and no others."""
        files = self._files_of(table)
        self._require_same_scan()
        if not files:
            raise NoSuchTable(
                f"{self.path / table.file}: does not exist; it is made by `eqtlnet {table.made_by}`"
            )
        manifest.require_intact(self.path, files)
        with self._reading(table):
            # Arrow opens the paths itself: given an open file, its threads can abort Python's exit.
            return ds.dataset([str(self.path / file) for file in files], format="parquet")

    # What follows serves the later steps.

    @classmethod
    def coerce(cls, results: "PathLike | Results") -> "Results":
        """Return the results that a user gave, as an object or as a folder."""
        return results if isinstance(results, Results) else cls(results)

    def require(self, kind: FolderKind, purpose: str) -> None:
        """Refuse a folder of another kind, with a message that names the ``purpose``."""
        if self.kind is not kind:
            raise self._wrong_kind(kind, purpose)

    def require_scan(self, purpose: str) -> ScanRecord:
        """Return the record of `map` or `interact`, and refuse any other folder."""
        record = self.record
        if record["command"] == "compare" or self.kind is FolderKind.DRY_RUN:
            raise self._wrong_kind(FolderKind.MAP, purpose)
        return record

    @property
    def scan_record(self) -> ScanRecord:
        """The record, for code that works on the results of `map` or `interact` alone."""
        return self.require_scan("this step")

    @property
    def settings(self) -> Settings:
        """The options that the scan ran with; `InteractionSettings` for those of `interact`."""
        settings_type = InteractionSettings if self.kind is FolderKind.INTERACT else Settings
        return settings_type.from_record(self.scan_record["parameters"])

    @property
    def analysed_groups(self) -> dict[int, str]:
        """The numbers and names of a scan's groups that were not skipped."""
        record = self.record
        groups = [] if record["command"] == "compare" else record["groups"]
        return {
            number: group["name"] for number, group in enumerate(groups) if not group["skipped"]
        }

    @property
    def has_scores(self) -> bool:
        """Whether the scan kept donor scores, as all do but the published tests of interactions."""
        settings = self.settings
        return not isinstance(settings, InteractionSettings) or settings.method == "slopes"

    @property
    def has_current_report(self) -> bool:
        """Whether the folder has a report that was written after the last step."""
        if not folder.has_our_report(self.path):
            return False
        report_time = (self.path / layout.REPORT).stat().st_mtime_ns
        return report_time >= (self.path / layout.RECORD).stat().st_mtime_ns

    def require_scores(self) -> None:
        """Refuse results from which the donor scores cannot be rebuilt."""
        if not self.has_scores:
            method = self.record["parameters"]["method"]
            raise InputError(f"{self.path}: --method {method} keeps no scores for later steps")

    def lead_effects(self, purpose: str) -> pd.DataFrame:
        """Return the rows of ``genes`` that have a main effect and interactions."""
        self.require(FolderKind.INTERACT, purpose)
        if self.record["parameters"]["method"] == "airqtl":
            raise InputError(f"{self.path}: --method airqtl gives no main effect, so no {purpose}")
        return self.genes[self.genes["effects"].notna()]

    def selected_variants(self, group: str) -> pd.DataFrame:
        """Return a group's selected rows of ``finemap``, without reading the others."""
        return self.read(Tables.finemap, filters=[("selected", "=", True), ("group", "=", group)])

    def reopen(self) -> "Results":
        """Open the scan afresh for a later step, so that a user's edits to a frame do not count.

        A scan that has been replaced, or that is partly there, is refused. But a table, or the
        individual-level data, may have been left out whole, as for sharing.
        """
        files = folder.scan_files(self.record)
        self._require_same_scan()
        present = {Path(file).parts[0] for file in files if (self.path / file).exists()}
        manifest.require_intact(self.path, manifest.entries(files, present))
        reopened = Results(self.path)
        reopened.name = self.name
        reopened.sources = self.sources
        reopened.open_genotypes = self.open_genotypes
        reopened._folder_owner = self
        return reopened

    def _wrong_kind(self, kind: FolderKind, purpose: str) -> InputError:
        """Return the error for a folder that is not of the ``kind`` that a step needs."""
        if self.kind is FolderKind.DRY_RUN:
            return InputError(f"a dry run has no results, and so none for {purpose}")
        return InputError(
            f"{self.path}: holds results of {self.kind}; for {purpose}, give those of {kind}"
        )

    def _files_of(self, table: Table) -> manifest.Manifest:
        """Return a table's files with their sizes, but for any that a stopped step left."""
        listed = manifest.entries(self.record["files"], [table.file])
        return {file: size for file, size in listed.items() if size is not None}

    def _record_version_on_disk(self) -> tuple[int, int, int] | None:
        """Return what changes whenever ``run.json`` is rewritten; None while there is none."""
        try:
            status = (self.path / layout.RECORD).stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _require_same_scan(self) -> None:
        """Refuse to read once another scan has taken the place of this object's."""
        if self._is_replaced:
            raise InputError(
                f"{self.path}: holds another scan than when this object was made; open it again "
                "with eqtlnet.Results"
            )

    @contextmanager
    def _reading(self, table: Table) -> Iterator[None]:
        """Turn Arrow's errors into one that names the table."""
        try:
            yield
        except (ValueError, OSError) as error:
            raise InputError(f"{self.path / table.file}: is damaged") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self.path,)

    def __repr__(self) -> str:
        return display.as_text(self.path, self.record, self.tables)

    def _repr_html_(self) -> str:
        return display.as_html(self.path, self.record, self.tables)
