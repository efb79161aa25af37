"""What the commands that add to a results folder share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.results import folder
from eqtlnet.results.results import Results
from eqtlnet.stats.fdr import benjamini_hochberg


class Step:
    """``stored`` is the folder as it is now, whatever has run since ``results`` was opened."""

    def __init__(self, results: Results) -> None:
        self.results, self.stored = results, results.current()

    def save(self, name: str, schema: "pa.Schema", parts: "list[pa.Table]") -> "pa.Table":
        table = pa.concat_tables([schema.empty_table(), *parts])
        with folder.replacing(self.stored.path / name) as draft:
            pq.write_table(table, draft)
        return table

    def drop(self, *names: str) -> None:
        """Remove tables that an earlier run of this step made, and this one does not."""
        for name in names:
            (self.stored.path / name).unlink(missing_ok=True)

    def forget(self, *steps: str) -> None:
        """Remove what later steps made of the tables that this one replaces."""
        for name in steps:
            self.stored.record.pop(name, None)
            self.drop(*folder.MADE_BY[name])

    def finish(self, key: str, record: dict[str, Any]) -> Results:
        self.results.record = self.stored.record | {key: record}
        folder.write_record(self.stored.path, self.results.record)
        return self.results


@contextmanager
def step_on(results: str | Path | Results) -> Iterator[Step]:
    results = Results.of(results)
    with folder.locked(results.path):
        yield Step(results)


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
