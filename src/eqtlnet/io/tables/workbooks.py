"""Converts the table in a spreadsheet to text, so that it can be read like any other."""

import csv
import io
from pathlib import Path
from typing import Any

from eqtlnet.errors import InputError, quote_examples

WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
# A workbook is read whole, and takes many times its size in memory.
_MAX_WORKBOOK_BYTES = 200 << 20

_Sheet = list[list[Any]]  # rows of cells


def sheet_as_text(path: Path) -> bytes:
    """Return a workbook's one table as tab-separated UTF-8.

    Hidden and empty sheets are ignored. So is a sheet of notes, with a single row or column, if
    another sheet has a table.
    """
    sheets = _read_visible_sheets(path)
    tables = {name: rows for name, rows in sheets.items() if len(rows) > 1 and len(rows[0]) > 1}
    if not tables:
        tables = sheets
    if len(tables) > 1:
        raise InputError(
            f"{path}: has tables in the sheets {quote_examples(tables)}; save one by itself"
        )
    text = io.StringIO()
    writer = csv.writer(text, "excel-tab")
    for rows in tables.values():
        writer.writerows(map(_cell_text, row) for row in rows)
    return text.getvalue().encode()


def _read_visible_sheets(path: Path) -> dict[str, _Sheet]:
    """Return the sheets that are neither hidden nor empty, by name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if path.stat().st_size > _MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path}: a workbook may have {_MAX_WORKBOOK_BYTES >> 20} MiB; save it as text"
        )
    sheets = {}
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for sheet in workbook.sheets_metadata:
                if sheet.visible != SheetVisibleEnum.Visible:
                    continue
                rows = workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python()
                if rows:
                    sheets[sheet.name] = rows
    except (CalamineError, OSError) as error:
        raise InputError(f"{path}: is not a whole workbook ({error})") from error
    return sheets


def _cell_text(value: object) -> str:
    """Write a cell on one line. Whole numbers get no ".0", since they may be ids."""
    if isinstance(value, float) and value.is_integer():
        return f"{value:.0f}"
    return " ".join(str(value).splitlines())
