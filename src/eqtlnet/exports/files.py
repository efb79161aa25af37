"""Text files in which users' names stay text, under file names that are safe."""

import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from eqtlnet.execute.workers import Workers

Piece = tuple[str, "pd.DataFrame | pa.Table"]  # a file's name, and some of its rows
_FORMULA = r"^\s*([=@]|[-+]\s*\S)"  # a lone sign is a strand or an allele


def as_text(column: "pa.ChunkedArray") -> "pa.Array":
    """Put an apostrophe before what a spreadsheet would run, and replace what splits cells."""
    coded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    text = pc.replace_substring_regex(coded.dictionary, r"[\t\r\n]", " ")
    text = pc.replace_substring(text, '"', "'")
    is_formula = pc.match_substring_regex(text, _FORMULA)
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text).take(
        coded.indices
    )


class Files:
    """A folder of tables. Names that end in .gz are compressed."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._stems, self._taken = folder, dict[str, str](), set[str]()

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

    def write(self, pieces: Iterable[Piece], workers: Workers) -> None:
        """Pieces with the same name are rows of one table."""
        begun, writers = set[str](), dict[str, Any]()

        def marked() -> Iterator[tuple[str, Any, bool]]:
            for name, rows in pieces:
                yield name, rows, name not in begun
                begun.add(name)

        with ExitStack() as stack:
            for name, data in workers.stream(lambda each: _encoded(*each), marked()):
                (path := self.folder / name).parent.mkdir(exist_ok=True)
                if isinstance(data, bytes):
                    with path.open("ab") as file:
                        file.write(data)
                    continue
                if name not in writers:
                    writers[name] = stack.enter_context(pq.ParquetWriter(path, data.schema))
                writers[name].write_table(data.cast(writers[name].schema))


def _encoded(name: str, rows: Any, is_first: bool) -> "tuple[str, bytes | pa.Table]":
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
    if name.endswith(".parquet"):
        return name, rows
    text = pa.BufferOutputStream()
    if is_first and not name.endswith(".sif"):
        names = as_text(pa.chunked_array([rows.column_names]))
        text.write(("\t".join(names.to_pylist()) + "\n").encode())
    plain = pa.table([_plain(column) for column in rows.columns], names=rows.column_names)
    csv.write_csv(
        plain, text, csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    )
    data = text.getvalue().to_pybytes()
    # Gzip's members can be joined, and Arrow's own gzip is at its slowest level.
    return name, gzip.compress(data, 1, mtime=0) if name.endswith(".gz") else data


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
