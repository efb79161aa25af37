"""Text files in which users' names stay text, under file names that are safe."""

import gzip
import re
from pathlib import Path
from types import TracebackType
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

_FORMULA = r"^\s*([=@]|[-+]\s*\S)"  # a lone sign is a strand or an allele


def as_text(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    """Put an apostrophe before what a spreadsheet would run, and replace what splits cells."""
    column = pc.replace_substring_regex(column.cast(pa.string()), r"[\t\r\n]", " ")
    column = pc.replace_substring(column, '"', "'")
    return pc.if_else(
        pc.match_substring_regex(column, _FORMULA),
        pc.binary_join_element_wise("'", column, ""),
        column,
    )


class Files:
    """A folder of tables, to which rows can be added. Names that end in .gz are compressed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._open, self._stems = folder, dict[str, Any](), dict[str, str]()
        self._taken = set[str]()

    def stem(self, name: str) -> str:
        """Return a file name for a group or gene, which no other has in any letter case."""
        if name not in self._stems:
            plain = stem = re.sub(r"[^A-Za-z0-9._-]+", "_", name).strip("._-")[:80] or "unnamed"
            number = 1
            while stem.lower() in self._taken:
                number += 1
                stem = f"{plain}-{number}"
            self._stems[name] = stem
            self._taken.add(stem.lower())
        return self._stems[name]

    def add(self, name: str, rows: "pd.DataFrame | pa.Table", *, header: bool = True) -> None:
        table = (
            pa.Table.from_pandas(rows, preserve_index=False)
            if isinstance(rows, pd.DataFrame)
            else rows
        )
        is_new = name not in self._open
        if is_new:
            (self.folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".parquet"):
            if is_new:
                self._open[name] = pq.ParquetWriter(self.folder / name, table.schema)
            self._open[name].write_table(table.cast(self._open[name].schema))
            return
        if is_new:
            path = self.folder / name
            # Arrow's own gzip is at its slowest level.
            self._open[name] = (
                gzip.GzipFile(path, "wb", 1) if name.endswith(".gz") else path.open("wb")
            )
            names = as_text(pa.chunked_array([table.column_names])).to_pylist()
            self._open[name].write(("\t".join(names) + "\n").encode() * header)
        plain = pa.table([_plain(column) for column in table.columns], names=table.column_names)
        csv.write_csv(
            plain,
            self._open[name],
            csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none"),
        )

    def write(self, name: str, rows: pd.DataFrame, *, header: bool = True) -> None:
        """Write a whole table."""
        self.add(name, rows, header=header)
        self._open.pop(name).close()

    def __enter__(self) -> "Files":
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        for file in self._open.values():
            file.close()


def _plain(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    if pa.types.is_list(column.type):
        column = pa.chunked_array(
            [
                [
                    None if v is None else f"[{','.join(map(str, np.ravel(v)))}]"
                    for v in column.to_pylist()
                ]
            ],
            pa.string(),
        )
    is_number = (
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_boolean(column.type)
    )
    return column if is_number else as_text(column)
