"""What the commands that add to a results folder share."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.errors import InputError
from eqtlnet.execute.checkpoints import RemoteWorkers
from eqtlnet.execute.files import DRAFT_PATTERN, draft_of, remove
from eqtlnet.input_types import GenotypesLike
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest
from eqtlnet.results.storage.private import OWNER_ONLY, locked_private_folder
from eqtlnet.results.storage.provenance import stamp_of
from eqtlnet.results.tables import (
    files_of_step,
    steps_derived_from,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.settings import Settings
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.reopening.recorded_inputs import genotype_fingerprints
from eqtlnet.workflow.reopening.stored_study import StoredStudy, reopen_study


class LaterStep:
    """A later step at work. ``scan`` is the scan that it reads; ``private`` is for scratch."""

    def __init__(self, results: Results, private: Path) -> None:
        self.results, self.scan, self.private = results, results.reopen(), private
        self.drafts: dict[str, Path] = {}
        self._inputs: dict[str, Any] = {}

    def draft(self, name: str) -> Path:
        """Return where to write a file, which `finish` puts into place."""
        path = self.scan.path / name
        if os.path.lexists(path) and name not in self.scan.record["files"]:
            raise InputError(f"{path}: was not written by eqtlnet; move it away")
        return self.drafts.setdefault(name, draft_of(self.scan.path / path.name))

    def save(self, table: Table, parts: "list[pa.Table]") -> "pa.Table":
        """Write a table from its parts, of which there may be none, and return it whole."""
        contents = pa.concat_tables([table.schema().empty_table(), *parts])
        pq.write_table(contents, self.draft(table.file))
        return contents

    def save_rows(self, table: Table, rows: list[dict[str, Any]]) -> None:
        """Write a table from its rows."""
        self.save(table, [table.from_rows(rows)])

    @contextmanager
    def resumable(
        self,
        settings: Settings,
        key: str,
        options: dict[str, Any],
        genotypes: GenotypesLike | None,
        cluster: RemoteWorkers | None,
    ) -> Iterator[Job]:
        """Yield a job whose parts are kept until the step is finished.

        They are used again only with the same scan, options and genotypes.
        """
        files = genotype_fingerprints(self.scan, genotypes)
        is_unknown = files is None and genotypes is not None  # an object
        identity = (
            self.scan.record.get("stamp"),
            options,
            secrets.token_hex() if is_unknown else files,
        )
        stamp = stamp_of(identity, [Path(file["path"]) for file in files or ()])
        parts = self.private / f"{layout.UNFINISHED}-{key}"
        parts.mkdir(OWNER_ONLY, exist_ok=True)
        with start_job(settings) as job, job.resumable(parts, stamp, cluster) as resumable:
            yield resumable
        remove(parts)

    @contextmanager
    def reopen_study(self, genotypes: GenotypesLike | None, job: Job) -> Iterator[StoredStudy]:
        """Yield the scan beside its genotypes, and note for the record which those were."""
        with reopen_study(self.scan, genotypes, job) as study:
            self._inputs = {"genotypes": genotype_fingerprints(self.scan, genotypes)}
            yield study

    def finish(self, key: str, record: Mapping[str, Any]) -> Results:
        """Replace the step's files, and remove those made from them.

        Until all are in place the record says that the step has not run.
        """
        path, outdated = self.scan.path, [key, *steps_derived_from(key)]
        kept = {name: part for name, part in self.scan.record.items() if name not in outdated}
        tables = [table for step in outdated for table in files_of_step(step)]
        earlier = manifest.entries(self.scan.record["files"], tables)
        files = {
            file: size for file, size in self.scan.record["files"].items() if file not in earlier
        }
        unsettled = dict.fromkeys([*earlier, *self.drafts])
        folder.write_record(path, kept | {"files": files | unsettled})
        manifest.delete(path, earlier)
        for name, draft in self.drafts.items():
            files[name] = draft.stat().st_size
            (path / name).parent.mkdir(exist_ok=True)
            draft.replace(path / name)
        folder.write_record(path, kept | {key: {**record, **self._inputs}, "files": files})
        return self.results


@contextmanager
def later_step(results: str | Path | Results) -> Iterator[LaterStep]:
    """Lock a scan's folder for a later step."""
    results = Results.coerce(results)
    results.require_scan("this step")
    with locked_private_folder(results.path) as private:
        try:
            yield LaterStep(results, private)
        except InputError:
            for parts in private.glob(f"{layout.UNFINISHED}-*"):
                if not any(parts.rglob("*.part")):
                    remove(parts)
            raise
        finally:
            for path in results.path.glob(DRAFT_PATTERN):
                remove(path)


def with_qvalues(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    qvalues = benjamini_hochberg(np.array([row.get("pvalue", np.nan) for row in rows], float))
    return [row | {"qvalue": qvalue} for row, qvalue in zip(rows, qvalues, strict=True)]
