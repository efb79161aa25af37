"""Joins the sample sheet, ``--samples``, which gives each sample or cell its donor.

The sheet's columns are recognised by the ids in them, so it needs no header and no fixed order.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.io.expression import Expression
from eqtlnet.io.tables.columns import are_row_numbers, as_ids, require_unique

_ROW_NAMES = ""  # stands for the expression's row names, among the names of its cell columns
_IdsByColumn = dict[str, pd.Index]


class _JoinKey(NamedTuple):
    """The column of the expression and the column of the sheet that hold the same ids."""

    cell_column: str  # may be _ROW_NAMES
    sheet_column: str


def join_sample_sheet(
    expression: Expression,
    source: str,
    sheet: pd.DataFrame,
    genotyped_ids: pd.Index,
    donor_column: str,
) -> Expression:
    """Add the sheet's columns to the cell columns, with the genotyped ids as ``donor_column``."""
    cells = expression.cells
    cell_ids = {_ROW_NAMES: as_ids(cells.index)}
    for name in cells:
        if name == donor_column or name in sheet.columns:
            cell_ids[name] = as_ids(cells[name])
    row_ids = cell_ids[_ROW_NAMES]
    sheet = _restore_first_row(sheet, known_ids=[genotyped_ids, row_ids])
    require_unique(sheet.columns, "column", source)
    sheet = sheet.drop_duplicates()
    sheet_ids = {name: as_ids(column) for name, column in sheet.items()}

    key = _choose_join_key(cell_ids, sheet_ids, donor_column, source)
    cell_keys, sheet_keys = _key_values(key, cell_ids, sheet_ids, donor_column)
    is_row_used = sheet_keys.isin(cell_keys) & (sheet_ids[key.sheet_column] != "")
    require_unique(sheet_keys[is_row_used], "sample", source)
    ambiguous_rows = []
    if key.cell_column == _ROW_NAMES:
        is_ambiguous = cell_keys.duplicated(keep=False) & cell_keys.isin(sheet_keys)
        ambiguous_rows = np.flatnonzero(is_ambiguous).tolist()

    sheet_donors = _find_donor_column(sheet_ids, key, genotyped_ids, donor_column, source)
    if sheet_donors is None and donor_column not in cells and not row_ids.isin(genotyped_ids).any():
        raise InputError(
            f"{source}: no column has the genotypes' ids ({quote_examples(genotyped_ids)})"
        )
    aligned = sheet[is_row_used].set_axis(sheet_keys[is_row_used]).reindex(cell_keys)
    new_columns = {name: aligned[name].array for name in aligned if name != key.cell_column}
    if sheet_donors is not None:
        new_columns[donor_column] = aligned[sheet_donors].array
    return replace(expression, cells=cells.assign(**new_columns), ambiguous_rows=ambiguous_rows)


def _distinct_ids(ids: pd.Index) -> pd.Index:
    return ids.unique().drop("", errors="ignore")


def _restore_first_row(sheet: pd.DataFrame, known_ids: list[pd.Index]) -> pd.DataFrame:
    """Turn a header that holds a known id back into a row, and number the columns."""
    if not any(sheet.columns.isin(_distinct_ids(ids)).any() for ids in known_ids):
        return sheet
    first_row = pd.DataFrame([sheet.columns.to_list()], columns=sheet.columns, dtype=object)
    sheet = pd.concat([first_row, sheet.astype(object)], ignore_index=True)
    sheet.columns = [f"column {k + 1}" for k in range(sheet.shape[1])]
    return sheet


def _choose_join_key(
    cell_ids: _IdsByColumn, sheet_ids: _IdsByColumn, donor_column: str, source: str
) -> _JoinKey:
    """Return the pair of columns that share the most distinct ids.

    Row names and the donor column may pair with any column of the sheet, and another cell column
    only with its namesake. Ties go to namesakes, and then to a column that is not the donors'.
    """
    # Distinct ids are counted, since a column of cell types covers every row too.
    n_shared = {
        _JoinKey(cell_column, sheet_column): _distinct_ids(ids).isin(sheet_ids[sheet_column]).sum()
        for cell_column, ids in cell_ids.items()
        for sheet_column in sheet_ids
        if cell_column in (_ROW_NAMES, donor_column, sheet_column)
    }
    candidates = list(n_shared)
    column_keys = [
        key
        for key in candidates
        if key.cell_column != _ROW_NAMES and n_shared[key] and sheet_ids[key.sheet_column].is_unique
    ]
    # Row numbers match any numeric ids, so they are the key only if nothing else can be.
    if column_keys and are_row_numbers(cell_ids[_ROW_NAMES]):
        candidates = column_keys

    def preference(key: _JoinKey) -> tuple[int, bool, bool]:
        """Rank a pair of columns by its shared ids, and then by the two tie-breakers."""
        is_namesake = key.cell_column == key.sheet_column
        return n_shared[key], is_namesake, key.sheet_column not in (donor_column, "")

    best = max(candidates, key=preference)
    if n_shared[best] == 0:
        row_examples = quote_examples(cell_ids[_ROW_NAMES])
        raise InputError(f"{source}: no column has the expression's ids ({row_examples})")
    return best


def _key_values(
    key: _JoinKey, cell_ids: _IdsByColumn, sheet_ids: _IdsByColumn, donor_column: str
) -> tuple[pd.Index, pd.Index]:
    """Return the values to join on, for each cell and for each row of the sheet.

    Pools draw their barcodes from one list, so barcodes can repeat. They are then extended by each
    other column on which both files agree, such as the pool.
    """
    cell_keys = cell_ids[key.cell_column]
    sheet_keys = sheet_ids[key.sheet_column]
    if key.cell_column != _ROW_NAMES or not cell_keys.has_duplicates:
        return cell_keys, sheet_keys
    for name in cell_ids:
        if name not in sheet_ids or name in (_ROW_NAMES, donor_column, key.sheet_column):
            continue
        longer_cell_keys = cell_keys + " " + cell_ids[name]
        longer_sheet_keys = sheet_keys + " " + sheet_ids[name]
        if longer_sheet_keys.isin(longer_cell_keys).sum() == sheet_keys.isin(cell_keys).sum():
            cell_keys = longer_cell_keys
            sheet_keys = longer_sheet_keys
    return cell_keys, sheet_keys


def _find_donor_column(
    sheet_ids: _IdsByColumn, key: _JoinKey, genotyped_ids: pd.Index, donor_column: str, source: str
) -> str | None:
    """Return the name of the sheet's column of genotyped ids, if it has one besides the key.

    That is ``donor_column`` if it holds any such id. Otherwise it is the column with the most,
    provided that it has over half as many as the key has.
    """
    n_genotyped = {name: genotyped_ids.isin(ids).sum() for name, ids in sheet_ids.items()}
    n_genotyped_in_key = n_genotyped.pop(key.sheet_column)
    if n_genotyped.get(donor_column):
        return donor_column
    max_genotyped = max(n_genotyped.values(), default=0)
    if max_genotyped <= n_genotyped_in_key / 2:
        return None
    best = [name for name, count in n_genotyped.items() if count == max_genotyped]
    if not all(sheet_ids[name].equals(sheet_ids[best[0]]) for name in best[1:]):
        raise InputError(
            f"{source}: {quote_examples(best)} could each be the donors; name one in --donor"
        )
    return best[0]
