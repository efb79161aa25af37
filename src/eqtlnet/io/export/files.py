"""Writes exported tables into a folder.

The names of genes and groups come from users' files. They are escaped here, so that they can
neither lead a file out of the folder nor be run as formulas by a spreadsheet.
"""

import gzip
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from eqtlnet.execute.workers import Workers

# Text that a spreadsheet would run. A lone sign is left alone, since it is a strand or an allele.
_FORMULA = r"^\s*([=@]|[-+]\s*\S)"
_UNSAFE_IN_FILE_NAME = r"[^A-Za-z0-9._-]+"
_MAX_STEM_LENGTH = 80


class ExportChunk(NamedTuple):
    """Some consecutive rows of an exported table."""

    file_name: str  # relative to the folder
    rows: "pd.DataFrame | pa.Table"
    has_header: bool = True  # whether a text file that starts with these rows names its columns


class ExportFolder:
    """A folder into which tables are exported.

    A file's name decides its format. It is Parquet if it ends in .parquet, and otherwise
    tab-separated text, which is compressed if the name ends in .gz.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stem_by_name: dict[str, str] = {}
        self._lowercase_stems: set[str] = set()

    def safe_stem(self, name: str) -> str:
        """Return a safe file stem for the name of a group or gene.

        A name always gets the same stem. Different names get stems that differ in more than letter
        case, which some file systems ignore.
        """
        if name in self._stem_by_name:
            return self._stem_by_name[name]
        safe_name = re.sub(_UNSAFE_IN_FILE_NAME, "_", name).strip("._-")
        base = safe_name[:_MAX_STEM_LENGTH] or "unnamed"
        stem = base
        number = 1
        while stem.lower() in self._lowercase_stems:
            number += 1
            stem = f"{base}-{number}"
        self._stem_by_name[name] = stem
        self._lowercase_stems.add(stem.lower())
        return stem

    def write(self, chunks: Iterable[ExportChunk], workers: Workers) -> None:
        """Encode chunks of rows in parallel, and append each to its file in the order given."""
        parquet_writers: dict[str, pq.ParquetWriter] = {}
        with ExitStack() as stack:
            for name, encoded in workers.stream(_encode, _with_one_header(chunks)):
                path = self.path / name
                path.parent.mkdir(exist_ok=True)
                if isinstance(encoded, bytes):
                    with path.open("ab") as file:
                        file.write(encoded)
                    continue
                if name not in parquet_writers:
                    writer = pq.ParquetWriter(path, encoded.schema)
                    parquet_writers[name] = stack.enter_context(writer)
                writer = parquet_writers[name]
                writer.write_table(encoded.cast(writer.schema))


def _with_one_header(chunks: Iterable[ExportChunk]) -> Iterator[ExportChunk]:
    """Yield the chunks, of which only each file's first keeps its header."""
    started_files: set[str] = set()
    for chunk in chunks:
        yield chunk._replace(has_header=False) if chunk.file_name in started_files else chunk
        started_files.add(chunk.file_name)


def _encode(chunk: ExportChunk) -> "tuple[str, bytes | pa.Table]":
    """Return the file's name, and the bytes to append to it or, for Parquet, an Arrow table."""
    file_name, rows, has_header = chunk
    if isinstance(rows, pd.DataFrame):
        rows = pa.Table.from_pandas(rows, preserve_index=False, nthreads=1)
    if file_name.endswith(".parquet"):
        return file_name, rows
    data = _tab_separated(rows, has_header=has_header)
    if file_name.endswith(".gz"):
        # Concatenated gzip members are a valid gzip file. Arrow's gzip would use the slowest level.
        data = gzip.compress(data, compresslevel=1, mtime=0)
    return file_name, data


def _tab_separated(rows: "pa.Table", *, has_header: bool) -> bytes:
    """Return rows as tab-separated text, which is escaped so that it needs no quoting."""
    text = pa.BufferOutputStream()
    if has_header:
        names = _escape_text(pa.chunked_array([rows.column_names]))
        text.write(("\t".join(names.to_pylist()) + "\n").encode())
    escaped = pa.table([_escape_column(column) for column in rows.columns], names=rows.column_names)
    options = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    csv.write_csv(escaped, text, options)
    return text.getvalue().to_pybytes()


def _escape_column(column: "pa.ChunkedArray") -> "pa.ChunkedArray":
    """Return numbers and Booleans as they are, and any other column as escaped text."""
    if pa.types.is_list(column.type):
        texts = [None if values is None else _format_list(values) for values in column.to_pylist()]
        column = pa.chunked_array([texts], pa.string())
    is_number = (
        pa.types.is_integer(column.type)
        or pa.types.is_floating(column.type)
        or pa.types.is_boolean(column.type)
    )
    return column if is_number else _escape_text(column)


def _format_list(values: list[Any]) -> str:
    return "[" + ",".join(map(str, np.ravel(values))) + "]"


def _escape_text(column: "pa.ChunkedArray") -> "pa.Array":
    """Replace tabs, line breaks and double quotes, and put an apostrophe before any formula."""
    encoded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    distinct = pc.replace_substring_regex(encoded.dictionary, r"[\t\r\n]", " ")
    distinct = pc.replace_substring(distinct, '"', "'")
    is_formula = pc.match_substring_regex(distinct, _FORMULA)
    with_apostrophe = pc.binary_join_element_wise("'", distinct, "")
    return pc.if_else(is_formula, with_apostrophe, distinct).take(encoded.indices)
