"""Reads delimited text, as programs and spreadsheets save it. Every text table comes through here.

See "Tables" in docs/inputs.md for the variations that are understood.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.io.text_files import encoding_error, existing_file, line_chunks

# The ways in which a missing value is written.
MISSING_SPELLINGS = (
    "",
    ".",
    "NA",
    "N/A",
    "#N/A",
    "#NA",
    "NaN",
    "NULL",
    "<NA>",
    "na",
    "n/a",
    "nan",
    "null",
)


# A table's format is inferred from its first lines, and from fewer if they are very long. The
# numbers trade time against the chance of missing a telling line, and were chosen by judgement.
N_SAMPLED_LINES = 60
_N_SAMPLED_LONG_LINES = 5
_LONG_LINE_CHARACTERS = 100_000

_DELIMITERS = "\t", ";", ",", " "  # in order of preference


class _CommaStyle(NamedTuple):
    """One way of using commas in numbers."""

    pattern: str  # matches a number in this style
    replacement: str  # what its commas become in a plain number


_DECIMAL_COMMA = _CommaStyle(r"^\s*[-+]?\d*,\d+([eE][-+]?\d+)?\s*$", ".")
_THOUSANDS_COMMA = _CommaStyle(r"^\s*[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?\s*$", "")


class TextTable:
    """A text table whose delimiter, header and style of numbers are inferred from its first lines.

    Parameters
    ----------
    has_header
        Whether the table has a line of column names. If not, they are "0", "1" and so on.
    comment_prefixes
        Lines above the table that start with one of these, or with ## or #!, are comments.

    Attributes
    ----------
    path
        The file.
    columns
        The columns' names. A column of R's row names is named "".
    first_rows
        The cells of the first rows of data, as text.
    """

    def __init__(
        self, path: str | Path, *, has_header: bool = True, comment_prefixes: tuple[str, ...] = ()
    ) -> None:
        self.path = existing_file(path)
        sample = self._sample_lines(("##", "#!", *comment_prefixes))
        line_numbers = list(sample)
        lines = list(sample.values())
        self._delimiter, width = self._find_delimiter(lines)
        rows = [self._split_line(line, self._delimiter) for line in lines]
        first_row = _find_first_row(rows, width, has_header)
        if has_header:
            names = rows[first_row]
            self.first_rows = rows[first_row + 1 :]
            self._n_lines_above_data = line_numbers[first_row] + 1
        else:
            names = [str(index) for index in range(width)]
            self.first_rows = rows[first_row:]
            self._n_lines_above_data = line_numbers[first_row]
        self.columns = self._name_columns(names, width)
        self._n_fields = max(width, len(names))  # counts any empty columns at the end too
        self._comma_style = self._find_comma_style() if has_header else None

    def chunks(
        self,
        float_columns: Sequence[int] = (),
        integer_columns: Sequence[int] = (),
        unused_columns: Collection[int] = (),
    ) -> Iterator["pa.Table"]:
        """Yield the rows in chunks, whose columns are named by their indices: "0", "1" and so on.

        The arguments are the indices of the columns to parse as floats, to parse as integers, and
        to leave out. All other columns are trimmed text.
        """
        names = [str(index) for index in range(self._n_fields)]
        types = dict.fromkeys(names, pa.string())
        if self._comma_style is None:  # otherwise, numbers are parsed once their commas are gone
            types |= {names[index]: pa.float64() for index in float_columns}
            types |= {names[index]: pa.int64() for index in integer_columns}
        number_columns = {names[index] for index in [*float_columns, *integer_columns]}
        used_columns = [
            names[index] for index in range(len(self.columns)) if index not in unused_columns
        ]
        convert_options = arrow_csv.ConvertOptions(
            column_types=types, null_values=MISSING_SPELLINGS, include_columns=used_columns
        )
        parse_options = arrow_csv.ParseOptions(
            delimiter=self._delimiter, invalid_row_handler=_skip_if_blank
        )
        for chunk in self._data_chunks():
            read_options = arrow_csv.ReadOptions(
                column_names=names, block_size=len(chunk) + 1, use_threads=False
            )
            try:
                table = arrow_csv.read_csv(
                    pa.py_buffer(chunk), read_options, parse_options, convert_options
                )
                yield _without_blank_rows(self._clean_text_columns(table, number_columns))
            except pa.ArrowInvalid as error:
                raise self._translate_error(error) from error

    def read(self, float_columns: Sequence[int] = ()) -> "pa.Table":
        """Return all the ``chunks`` as one table, which must have a row."""
        tables = list(self.chunks(float_columns))
        if not any(table.num_rows for table in tables):
            raise InputError(f"{self.path}: has no rows")
        return pa.concat_tables(tables)

    def _sample_lines(self, comment_prefixes: tuple[str, ...]) -> dict[int, str]:
        """Return the first lines that are neither blank nor comments, by their numbers from 0."""
        sample = {}
        for line_number, raw_line in enumerate(self._raw_lines()):
            try:
                line = raw_line.decode("utf-8-sig")
            except UnicodeDecodeError as error:
                raise encoding_error(self.path) from error
            if line.strip('\t ,;"') and not line.startswith(comment_prefixes):
                sample[line_number] = line
            is_long = len(line) > _LONG_LINE_CHARACTERS
            if len(sample) >= (_N_SAMPLED_LONG_LINES if is_long else N_SAMPLED_LINES):
                break
        if not sample:
            raise InputError(f"{self.path}: is empty")
        return sample

    def _raw_lines(self) -> Iterator[bytes]:
        """Yield lines one at a time, so that taking a few does not split a whole chunk."""
        for chunk in line_chunks(self.path):
            for match in re.finditer(rb"(?!\Z)([^\r\n]*)(?:\r\n?|\n|\Z)", chunk):
                yield match[1]

    def _split_line(self, line: str, delimiter: str) -> list[str]:
        """Split a line into trimmed cells, respecting quotes."""
        try:
            cells = next(csv.reader([line.strip(" ")], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{self.path}: is not a table ({error})") from error
        return [cell.strip() for cell in cells]

    def _find_delimiter(self, lines: list[str]) -> tuple[str, int]:
        """Return the delimiter, and the commonest number of cells that it splits a line into."""
        for delimiter in _DELIMITERS:
            n_lines_with_delimiter = sum(delimiter in line for line in lines)
            if 2 * n_lines_with_delimiter < len(lines):
                continue
            # Counting from the end settles a tie in favour of the data, and not of titles.
            widths = Counter(len(self._split_line(line, delimiter)) for line in reversed(lines))
            width, _ = widths.most_common(1)[0]
            if width > 1:
                return delimiter, width
        raise InputError(f"{self.path}: has no columns separated by tabs, commas or spaces")

    def _name_columns(self, names: list[str], width: int) -> list[str]:
        """Align the header with the data, and drop any empty columns at the end."""
        if len(names) == width - 1:  # R writes no name above row names
            names = ["", *names]
        while len(names) > 1 and not names[-1]:
            if any(any(cells[len(names) - 1 :]) for cells in self.first_rows):
                raise InputError(f"{self.path}: column {len(names)} has values but no name")
            names = names[:-1]
        return names

    def _find_comma_style(self) -> _CommaStyle | None:
        """Infer what commas mean in the table's numbers; None if no number has one.

        A number such as 1,234 fits both styles, so other numbers or the delimiter must decide.
        """
        cells = [cell for row in self.first_rows for cell in row[1:] if "," in cell]
        fits_decimal = {cell for cell in cells if re.match(_DECIMAL_COMMA.pattern, cell)}
        fits_thousands = {cell for cell in cells if re.match(_THOUSANDS_COMMA.pattern, cell)}
        if fits_decimal - fits_thousands:
            return _DECIMAL_COMMA
        if fits_thousands - fits_decimal:
            return _THOUSANDS_COMMA
        if not fits_thousands:
            return None
        if self._delimiter == ";":  # which spreadsheets use where commas mark decimals
            return _DECIMAL_COMMA
        has_decimal_points = any(
            re.fullmatch(r"-?\d+\.\d+", cell) for row in self.first_rows for cell in row[1:]
        )
        if has_decimal_points:
            return _THOUSANDS_COMMA
        raise InputError(
            f"{self.path}: the comma in {min(fits_thousands)!r} could mark decimals or thousands; "
            "write numbers with a decimal point and no commas"
        )

    def _data_chunks(self) -> Iterator[bytes]:
        """Yield the bytes below the header. Where spaces delimit, each run of them becomes one."""
        n_lines_to_skip = self._n_lines_above_data
        for chunk in line_chunks(self.path):
            data_start = 0
            for line_end in islice(re.finditer(rb"\r\n?|\n|\Z", chunk), n_lines_to_skip):
                if line_end.start() < len(chunk):  # the end of the chunk is not a line break
                    n_lines_to_skip -= 1
                data_start = line_end.end()
            data = chunk[data_start:]
            if self._delimiter == " " and re.search(rb"  |^ | \r?$", data, re.MULTILINE):
                data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
            if data.strip():
                yield data

    def _clean_text_columns(self, table: "pa.Table", number_columns: set[str]) -> "pa.Table":
        """Trim the text columns, rewrite numbers without commas, and parse those that are due."""
        columns = table.columns
        for index, name in enumerate(table.column_names):
            column = columns[index]
            if column.type != pa.string():
                continue
            column = pc.ascii_trim_whitespace(column)
            if self._comma_style is not None and index > 0:  # the first column holds ids
                plain_numbers = pc.replace_substring(column, ",", self._comma_style.replacement)
                is_number = pc.match_substring_regex(column, self._comma_style.pattern)
                column = pc.if_else(is_number, plain_numbers, column)
            if name in number_columns:
                is_missing = pc.is_in(column, pa.array(MISSING_SPELLINGS))
                column = pc.if_else(is_missing, None, column).cast(pa.float64())
            columns[index] = column
        return pa.table(columns, names=table.column_names)

    def _translate_error(self, error: Exception) -> InputError:
        """Reword an error of Arrow's in the terms of the user's table."""
        message = " ".join(str(error).split())
        if match := re.search(r"column #(\d+).*invalid value '(.*)'", message):
            column = self.columns[int(match[1])]
            return InputError(f"{self.path}: {match[2]!r} in column {column!r} is not a number")
        if match := re.search(r"Expected (\d+) columns, got (\d+): (.{0,40})", message):
            n_expected, n_fields, row_start = match.groups()
            return InputError(
                f"{self.path}: the row that begins {row_start!r} has {n_fields} fields, "
                f"not {n_expected}"
            )
        return InputError(f"{self.path}: {message[:200]}")


def _find_first_row(rows: list[list[str]], width: int, has_header: bool) -> int:
    """Return the index of the row at which the table starts, below any titles and notes.

    Those have another width than the table, or leave most of their cells after the first empty.
    """
    min_width = width - 1 if has_header else width  # R writes no name above row names
    for index, cells in enumerate(rows):
        has_table_width = len(cells) >= min_width and not any(cells[width:])
        n_filled = sum(map(bool, cells[1:]))
        if has_table_width and n_filled >= max(1, (len(cells) - 1) // 3):
            return index
    return 0


def _skip_if_blank(row: Any) -> str:
    """Tell Arrow what to do with a row of the wrong width. 0x1A is DOS's end-of-file mark."""
    return "error" if row.text.strip("\t ,;\x1a") else "skip"


def _without_blank_rows(table: "pa.Table") -> "pa.Table":
    """Drop the rows with no value at all, which are looked for only if a first cell is empty."""
    if not table.num_rows or not pc.any(pc.equal(table.column(0).cast(pa.string()), "")).as_py():
        return table
    is_filled = [
        pc.fill_null(pc.not_equal(column.cast(pa.string()), ""), False).to_numpy()
        for column in table.columns
    ]
    return table.filter(np.any(is_filled, axis=0))


def numeric_matrix(table: "pa.Table") -> Floats:
    """Return numeric columns as a matrix (rows, columns), with NaN where a value is missing."""
    columns = [column.to_numpy() for column in table.columns]
    return np.array(columns, dtype=float).reshape(len(columns), table.num_rows).T
