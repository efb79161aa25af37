"""A spreadsheet's table, as the text that it would be saved as."""

import csv
import io
from functools import partial
from pathlib import Path

from eqtlnet.errors import InputError, examples

WORKBOOKS = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_LARGEST = 200 << 20


def sheet_as_text(path: Path) -> bytes:
    """Sheets that are hidden, empty or one column of notes do not count beside a table."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    if path.stat().st_size > _LARGEST:
        raise InputError(f"{path}: a workbook may have {_LARGEST >> 20} MiB; save it as text")
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = (k.name for k in book.sheets_metadata if k.visible == SheetVisibleEnum.Visible)
            read = partial(book.get_sheet_by_name, load_merged_cells=False)
            sheets = {name: rows for name in shown if (rows := read(name).to_python())}
    except (CalamineError, OSError) as error:
        raise InputError(f"{path}: is not a whole workbook ({error})") from error
    tables = {
        name: rows for name, rows in sheets.items() if min(len(rows), len(rows[0])) > 1
    } or sheets
    if len(tables) > 1:
        raise InputError(f"{path}: has tables in the sheets {examples(tables)}; save one by itself")
    text = io.StringIO()
    csv.writer(text, "excel-tab").writerows(
        map(_cell, row) for rows in tables.values() for row in rows
    )
    return text.getvalue().encode()


def _cell(value: object) -> str:
    is_whole = isinstance(value, float) and value.is_integer()
    return f"{value:.0f}" if is_whole else " ".join(str(value).splitlines())
