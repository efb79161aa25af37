"""What the commands that add to a results folder share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import eqtlnet
from eqtlnet.errors import InputError
from eqtlnet.execute.files import DRAFTS, draft_of, remove
from eqtlnet.execute.journal import digest
from eqtlnet.pipeline.job import Job, start_job
from eqtlnet.results import folder
from eqtlnet.results.results import Results
from eqtlnet.settings import Settings
from eqtlnet.stats.fdr import benjamini_hochberg

_UNSETTLED = "being_replaced"


class Step:
    """``stored`` is the folder as it is now, whatever has run since ``results`` was opened."""

    def __init__(self, results: Results) -> None:
        self.results, self.stored, self.drafts = results, results.current(), dict[str, Path]()

    def draft(self, name: str) -> Path:
        """Return where to write a table, which `finish` puts into place."""
        path = self.stored.path / name
        if path.exists() and not any(name in folder.MADE_BY[k] for k in self._earlier_steps):
            raise InputError(f"{path}: was not written by eqtlnet; move it away")
        return self.drafts.setdefault(name, draft_of(path))

    def save(self, name: str, schema: "pa.Schema", parts: "list[pa.Table]") -> "pa.Table":
        table = pa.concat_tables([schema.empty_table(), *parts])
        pq.write_table(table, self.draft(name))
        return table

    @contextmanager
    def resumable(self, settings: Settings, key: str, options: dict[str, Any]) -> Iterator[Job]:
        """Yield a job whose parts are kept until the step is finished."""
        parts = self.stored.path / f"{folder.UNFINISHED}-{key}"
        stamp = digest(self.stored.record.get("stamp"), options, eqtlnet.__version__)
        with start_job(settings) as job, job.resumable(parts, stamp) as own:
            yield own
        remove(parts)

    def finish(self, key: str, record: dict[str, Any]) -> Results:
        """Replace the step's tables, and remove those made from them.

        Until all are in place the record says that the step has not run.
        """
        path, gone = self.stored.path, [key, *folder.READ_BY.get(key, ())]
        kept = {k: v for k, v in self.stored.record.items() if k not in [*gone, _UNSETTLED]}
        unsettled = [k for k in self._earlier_steps if k not in kept]
        folder.write_record(path, kept | {_UNSETTLED: [*unsettled, key]})
        for name in (name for step in unsettled for name in folder.MADE_BY[step]):
            (path / name).unlink(missing_ok=True)
        for name, draft in self.drafts.items():
            draft.replace(path / name)
        folder.write_record(path, kept | {key: record})
        self.results.record = folder.read_record(path)
        return self.results

    @property
    def _earlier_steps(self) -> list[str]:
        record = self.stored.record
        return [k for k in folder.MADE_BY if k in record or k in record.get(_UNSETTLED, ())]


@contextmanager
def step_on(results: str | Path | Results) -> Iterator[Step]:
    results = Results.of(results)
    with folder.locked(results.path):
        try:
            yield Step(results)
        except InputError:
            for parts in results.path.glob(f"{folder.UNFINISHED}-*"):
                if not any(parts.rglob("*.part")):
                    remove(parts)
            raise
        finally:
            for path in results.path.glob(DRAFTS):
                remove(path)


def table_of(rows: list[dict[str, Any]], schema: "pa.Schema") -> "pa.Table":
    return pa.table(
        {
            f.name: pa.array([row.get(f.name) for row in rows], f.type, from_pandas=True)
            for f in schema
        }
    )


def with_qvalues(rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
    qvalues = benjamini_hochberg(np.array([row.get("pvalue", np.nan) for row in rows], float))
    return [row | {"qvalue": qvalue} for row, qvalue in zip(rows, qvalues, strict=True)]
