"""Lets a later step, such as `finemap`, add its tables to a scan's folder.

A step locks the folder with `later_step`, writes its files as drafts, and ends with
`LaterStep.finish`, which puts them into place. A step that fails before then changes no results.
"""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.errors import InputError
from eqtlnet.execute.checkpoints import RemoteWorkers
from eqtlnet.execute.files import DRAFT_PATTERN, draft_path, remove
from eqtlnet.input_types import GenotypesLike, PathLike
from eqtlnet.results.record import Fingerprint, Fingerprints
from eqtlnet.results.results import Results
from eqtlnet.results.storage import folder, layout, manifest
from eqtlnet.results.storage.private import OWNER_ONLY, locked_private_folder
from eqtlnet.results.storage.provenance import work_stamp
from eqtlnet.results.tables import files_of_step, steps_derived_from
from eqtlnet.results.tables.declaration import Table
from eqtlnet.settings import Settings
from eqtlnet.workflow.fingerprints import input_paths
from eqtlnet.workflow.job import Job, start_job
from eqtlnet.workflow.reopening.recorded_inputs import genotype_fingerprints
from eqtlnet.workflow.reopening.stored_study import StoredStudy, reopen_study


class LaterStep:
    """A later step at work in a scan's folder.

    Attributes
    ----------
    results
        The caller's object, which `finish` returns.
    scan
        The same folder opened afresh. The step reads this, so edits to the caller's frames do not
        count.
    private_folder
        The folder for individual-level data, where scratch files and checkpoints go.
    drafts
        The temporary path of each file that the step writes, by its final name in the folder.
    """

    def __init__(self, results: Results, private: Path) -> None:
        self.results = results
        self.scan = results.reopen()
        self.private_folder = private
        self.drafts: dict[str, Path] = {}
        self._inputs: Fingerprints = {}  # the genotypes, if the step reads them

    def draft(self, name: str) -> Path:
        """Return the temporary path at which to write a file, which `finish` puts into place."""
        path = self.scan.path / name
        if os.path.lexists(path) and name not in self.scan.record["files"]:
            raise InputError(f"{path}: was not written by eqtlnet; move it away")
        return self.drafts.setdefault(name, draft_path(self.scan.path / path.name))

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
        options: Mapping[str, Any],
        genotypes: GenotypesLike | None,
        cluster: RemoteWorkers | None,
    ) -> Iterator[Job]:
        """Yield a job for the step ``key``, whose checkpoints are kept until the block succeeds.

        They are reused only with the same scan, options and genotypes.
        """
        stamp = self._checkpoint_stamp(options, genotypes)
        checkpoint_folder = self.private_folder / f"{layout.UNFINISHED}-{key}"
        checkpoint_folder.mkdir(OWNER_ONLY, exist_ok=True)
        with (
            start_job(settings) as job,
            job.resumable(checkpoint_folder, stamp, cluster) as resumable_job,
        ):
            yield resumable_job
        remove(checkpoint_folder)

    @contextmanager
    def reopen_study(self, genotypes: GenotypesLike | None, job: Job) -> Iterator[StoredStudy]:
        """Yield the scan beside its genotypes, and note their files for the step's record."""
        with reopen_study(self.scan, genotypes, job) as study:
            self._identify_genotypes(genotypes)
            yield study

    def finish(self, key: str, record: Mapping[str, Any]) -> Results:
        """Put the drafts into place, and add ``record`` to ``run.json`` as the entry ``key``.

        If the step read genotypes, their fingerprints are added to its entry as "genotypes". The
        step's earlier files are removed, and so are those of the steps that were derived from them.
        """
        path = self.scan.path
        old_record = self.scan.record
        outdated_steps = [key, *steps_derived_from(key)]
        entries = {name: entry for name, entry in old_record.items() if name not in outdated_steps}
        outdated_tables = [table for step in outdated_steps for table in files_of_step(step)]
        outdated_files = manifest.entries(old_record["files"], outdated_tables)
        sizes = {
            name: size for name, size in old_record["files"].items() if name not in outdated_files
        }

        # While files change, the record says that the step has not run. It lists them without a
        # size, so that after a kill they are known to be eqtlnet's, but are not read.
        changing_files = dict.fromkeys([*outdated_files, *self.drafts])
        folder.write_record(path, {**entries, "files": {**sizes, **changing_files}})
        manifest.delete(path, outdated_files)
        for name, draft in self.drafts.items():
            sizes[name] = draft.stat().st_size
            (path / name).parent.mkdir(exist_ok=True)
            draft.replace(path / name)
        folder.write_record(path, {**entries, key: {**record, **self._inputs}, "files": sizes})
        return self.results

    def _identify_genotypes(self, genotypes: GenotypesLike | None) -> list[Fingerprint] | None:
        """Return the fingerprints of the step's genotypes, which are computed only once."""
        if "genotypes" not in self._inputs:
            self._inputs["genotypes"] = genotype_fingerprints(self.scan, genotypes)
        return self._inputs["genotypes"]

    def _checkpoint_stamp(self, options: Mapping[str, Any], genotypes: GenotypesLike | None) -> str:
        """Return a digest of all that the step's checkpoints depend on."""
        files = self._identify_genotypes(genotypes)
        # A Python object cannot be compared with an earlier attempt's, so it never resumes.
        is_new_object = files is None and genotypes is not None
        genotype_identity = secrets.token_hex() if is_new_object else files
        identity = (self.scan.record.get("stamp"), options, genotype_identity)
        return work_stamp(identity, input_paths(self._inputs))


@contextmanager
def later_step(results: PathLike | Results) -> Iterator[LaterStep]:
    """Lock a scan's folder for a later step, and remove any drafts that the step leaves."""
    results = Results.coerce(results)
    results.require_scan("this step")
    with locked_private_folder(results.path) as private:
        try:
            yield LaterStep(results, private)
        except InputError:
            _remove_empty_checkpoint_folders(private)
            raise
        finally:
            for draft in results.path.glob(DRAFT_PATTERN):
                remove(draft)


def _remove_empty_checkpoint_folders(private: Path) -> None:
    """Tidy up after a step that refused its input before it had finished any part."""
    for checkpoint_folder in private.glob(f"{layout.UNFINISHED}-*"):
        if not any(checkpoint_folder.rglob("*.part")):
            remove(checkpoint_folder)
