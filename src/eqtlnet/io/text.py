"""Delimited text, as programs and spreadsheets save it. Every table is read through here."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.io.workbooks import WORKBOOKS, sheet_as_text

MISSING = ("", ".", "NA", "N/A", "#N/A", "#NA", "NaN", "NULL", "<NA>", "na", "n/a", "nan", "null")
_CHUNK_BYTES = 8 << 20
_LONGEST_LINE = 64 << 20
_SAMPLED_LINES = 60
_DECIMAL_COMMA = r"^\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*$"
_THOUSANDS = r"^\s*[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$"


def existing_file(path: str | Path) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: {'is not a file' if path.exists() else 'no such file'}")
    return path


def line_chunks(path: Path) -> Iterator[bytes]:
    """Yield a file's bytes, decompressed as its name says, in runs of whole lines."""
    if path.suffix.lower() in WORKBOOKS:
        yield sheet_as_text(path)
        return
    compression = "gzip" if path.suffix.lower() in (".gz", ".bgz") else "detect"
    try:
        with pa.input_stream(path, compression=compression) as stream:
            rest = b""
            while chunk := stream.read_buffer(_CHUNK_BYTES).to_pybytes():  # read leaks if it fails
                end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
                if end:
                    yield rest + chunk[:end]
                rest = chunk[end:] if end else rest + chunk
                if len(rest) > _LONGEST_LINE:
                    raise InputError(f"{path}: a line is over {_LONGEST_LINE >> 20} MiB long")
            if rest:
                yield rest
    except OSError as error:
        raise InputError(f"{path}: cannot be read to its end ({error})") from error


def text_lines(path: str | Path) -> Iterator[str]:
    path = existing_file(path)
    try:
        for chunk in line_chunks(path):
            yield from chunk.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: is not UTF-8 text; save it as such") from error


class TextTable:
    """A table whose delimiter, header and way of writing numbers are read off its first lines.

    With ``header=False``, the columns are named "0", "1" and so on. Lines above the table that
    start with one of ``skipped`` are notes.
    """

    def __init__(
        self, path: str | Path, *, header: bool = True, skipped: tuple[str, ...] = ()
    ) -> None:
        self._skipped = ("##", "#!", *skipped)
        self.path = existing_file(path)
        sample = self._sample()
        self._delimiter, width = self._find_delimiter([line for _, line in sample])
        rows = [(end, line, self._split(line, self._delimiter)) for end, line in sample]
        # Titles and notes above the table fill only its first cell, or have another width.
        first = next(
            (i for i, (_, _, cells) in enumerate(rows) if _starts_table(cells, width, header)), 0
        )
        self._skip = rows[first][0] + (1 if header else 0)
        self.first_rows = [cells for _, _, cells in rows[first + header :]]
        names = rows[first][2] if header else [str(i) for i in range(width)]
        self.columns = self._name_columns(names, width)
        self._width = max(width, len(names))
        self._comma = self._meaning_of_commas() if header else None

    def chunks(
        self, numeric: Sequence[int] = (), whole: Sequence[int] = (), unused: Collection[int] = ()
    ) -> Iterator["pa.Table"]:
        """Yield the rows. Columns are trimmed text, but for ``numeric`` and ``whole`` numbers."""
        names = [str(i) for i in range(self._width)]
        types = dict.fromkeys(names, pa.string())
        if self._comma is None:
            types |= {names[i]: pa.float64() for i in numeric} | {
                names[i]: pa.int64() for i in whole
            }
        wanted = [names[i] for i in range(len(self.columns)) if i not in unused]
        conversion = arrow_csv.ConvertOptions(
            column_types=types, null_values=MISSING, include_columns=wanted
        )
        for chunk in self._body():
            try:
                table = arrow_csv.read_csv(
                    pa.py_buffer(chunk),
                    arrow_csv.ReadOptions(
                        column_names=names, block_size=len(chunk) + 1, use_threads=False
                    ),
                    arrow_csv.ParseOptions(
                        delimiter=self._delimiter, invalid_row_handler=self._bad_row
                    ),
                    conversion,
                )
                yield self._tidy(table, {names[i] for i in [*numeric, *whole]})
            except pa.ArrowInvalid as error:
                raise self._explain(error) from error

    def read(self, numeric: Sequence[int] = ()) -> "pa.Table":
        tables = list(self.chunks(numeric))
        if not any(table.num_rows for table in tables):
            raise InputError(f"{self.path}: has no rows")
        return pa.concat_tables(tables)

    def _sample(self) -> list[tuple[int, str]]:
        """Return the first lines that hold something, with their numbers from 0."""
        sample: list[tuple[int, str]] = []
        for number, raw in enumerate(self._lines()):
            try:
                line = raw.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise InputError(f"{self.path}: is not UTF-8 text; save it as such") from error
            if line.strip('\t ,;"') and not line.startswith(self._skipped):
                sample.append((number, line))
            if len(sample) == _SAMPLED_LINES or (len(sample) > 4 and len(line) > 100_000):
                break
        if not sample:
            raise InputError(f"{self.path}: is empty")
        return sample

    def _lines(self) -> Iterator[bytes]:
        for chunk in line_chunks(self.path):
            yield from (
                match[1] for match in re.finditer(rb"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)", chunk)
            )

    def _split(self, line: str, delimiter: str) -> list[str]:
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{self.path}: is not a table ({error})") from error
        return [cell.strip() for cell in cells]

    def _find_delimiter(self, lines: list[str]) -> tuple[str, int]:
        for delimiter in "\t;, ":
            if 2 * sum(delimiter in line for line in lines) >= len(lines):
                widths = Counter(len(self._split(line, delimiter)) for line in reversed(lines))
                if (width := widths.most_common(1)[0][0]) > 1:
                    return delimiter, width
        raise InputError(f"{self.path}: has no columns separated by tabs, commas or spaces")

    def _name_columns(self, names: list[str], width: int) -> list[str]:
        if len(names) == width - 1:  # R writes no name above row names
            names = ["", *names]
        while len(names) > 1 and not names[-1]:
            if any(any(cells[len(names) - 1 :]) for cells in self.first_rows):
                raise InputError(f"{self.path}: column {len(names)} has values but no name")
            names = names[:-1]
        return names

    def _meaning_of_commas(self) -> tuple[str, str] | None:
        """Return the pattern of any numbers with commas, and what replaces the commas."""
        cells = [cell for row in self.first_rows for cell in row[1:] if "," in cell]
        decimal = {cell for cell in cells if re.match(_DECIMAL_COMMA, cell)}
        thousands = {cell for cell in cells if re.match(_THOUSANDS, cell)}
        if decimal - thousands or (decimal and decimal == thousands and self._delimiter == ";"):
            return _DECIMAL_COMMA, "."
        has_points = any(
            re.fullmatch(r"-?\d+\.\d+", cell) for row in self.first_rows for cell in row[1:]
        )
        if thousands - decimal or (thousands and has_points):
            return _THOUSANDS, ""
        if thousands:
            raise InputError(
                f"{self.path}: the comma in {min(thousands)!r} could mark decimals or thousands; "
                "write numbers with a decimal point and no commas"
            )
        return None

    def _body(self) -> Iterator[bytes]:
        skip = self._skip
        for chunk in line_chunks(self.path):
            start = 0
            for _, match in zip(range(skip), re.finditer(rb"\r\n?|\n|\Z", chunk), strict=False):
                if match.start() < len(chunk):
                    skip -= 1
                start = match.end()
            body = chunk[start:]
            if self._delimiter == " " and re.search(rb"  |^ | \r?$", body, re.MULTILINE):
                body = b"\n".join(b" ".join(line.split()) for line in body.splitlines())
            if body.strip():
                yield body

    def _bad_row(self, row: Any) -> str:
        return "error" if row.text.strip("\t ,;\x1a") else "skip"

    def _tidy(self, table: "pa.Table", numeric: set[str]) -> "pa.Table":
        columns = table.columns
        for i, name in enumerate(table.column_names):
            if columns[i].type != pa.string():
                continue
            columns[i] = pc.ascii_trim_whitespace(columns[i])
            if self._comma is not None and i > 0:
                plain = pc.replace_substring(columns[i], ",", self._comma[1])
                is_number = pc.match_substring_regex(columns[i], self._comma[0])
                columns[i] = pc.if_else(is_number, plain, columns[i])
            if name in numeric:
                absent = pc.is_in(columns[i], pa.array(MISSING))
                columns[i] = pc.if_else(absent, None, columns[i]).cast(pa.float64())
        table = pa.table(columns, names=table.column_names)
        if table.num_rows and pc.any(pc.equal(columns[0].cast(pa.string()), "")).as_py():
            filled = [pc.fill_null(pc.not_equal(c.cast(pa.string()), ""), False) for c in columns]
            table = table.filter(np.any([mask.to_numpy() for mask in filled], axis=0))
        return table

    def _explain(self, error: Exception) -> InputError:
        text = " ".join(str(error).split())
        if match := re.search(r"column #(\d+).*invalid value '(.*)'", text):
            column = self.columns[int(match[1])]
            return InputError(f"{self.path}: {match[2]!r} in column {column!r} is not a number")
        if match := re.search(r"Expected (\d+) columns, got (\d+): (.{0,40})", text):
            return InputError(
                f"{self.path}: the row that begins {match[3]!r} has {match[2]} fields, "
                f"not {match[1]}"
            )
        return InputError(f"{self.path}: {text[:200]}")


def _starts_table(cells: list[str], width: int, header: bool) -> bool:
    fits = len(cells) == width or (header and len(cells) == width - 1) or len(cells) > width
    surplus = any(cells[width:])
    return fits and not surplus and sum(map(bool, cells[1:])) >= max(1, (len(cells) - 1) // 3)


def numeric_matrix(table: "pa.Table") -> Floats:
    """Return numeric columns as a matrix (rows, columns), with NaN where missing."""
    columns = [column.to_numpy() for column in table.columns]
    return np.array(columns, dtype=float).reshape(len(columns), table.num_rows).T
