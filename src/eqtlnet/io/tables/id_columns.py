"""Finds where a table keeps its ids, by comparing its cells with the ids that are expected.

Tables of covariates come with or without a header, with the ids in any column, or transposed.
"""

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.tables.columns import (
    are_row_numbers,
    as_ids,
    find_column,
    is_missing,
    match_letter_case,
)

# Only so many rows are searched for ids, which keeps a table with a row per cell quick to read.
_N_SEARCHED_ROWS = 20_000
# Ids in another letter case are looked for only in the header and so many leading columns.
_N_LEADING_COLUMNS = 3
_DECIMAL_PATTERN = r"-?\d*\.\d+([eE][-+]?\d+)?"


def count_known_ids(labels: pd.Series | pd.Index, known_ids: set[str]) -> int:
    """Count the distinct labels that are among the known ids."""
    return len(known_ids.intersection(as_ids(labels)))


def match_id_case(frame: pd.DataFrame, ids: pd.Index, known_ids: set[str]) -> pd.DataFrame:
    """Give a table's labels the letter case of ``ids``, if it has no known id as it stands."""
    leading_cells = frame.iloc[:, :_N_LEADING_COLUMNS].to_numpy().ravel()
    if not known_ids.isdisjoint([*frame.columns, *leading_cells]):
        return frame
    frame = frame.set_axis(match_letter_case(frame.columns, ids), axis=1)
    for index in range(min(frame.shape[1], _N_LEADING_COLUMNS)):
        column = frame.iloc[:, index]
        if column.dtype.kind == "O":
            frame.isetitem(index, match_letter_case(column, ids))
    return frame


def add_missing_header(frame: pd.DataFrame, known_ids: set[str]) -> pd.DataFrame:
    """Give a header to a table whose first line is data, as in PLINK 1.9's .eigenvec."""
    first_line = frame.columns
    leading_columns = frame.iloc[:_N_SEARCHED_ROWS, :2]
    n_matches = [count_known_ids(column, known_ids) for _, column in leading_columns.items()]
    has_family_ids = len(first_line) > 2 and n_matches[1] >= n_matches[0]
    names = ["FID", "IID"] if has_family_ids else ["IID"]
    id_index = names.index("IID")
    if n_matches[id_index] <= count_known_ids(first_line, known_ids):
        return frame  # the ids are in the header, if anywhere

    first_id = first_line[id_index]
    starts_with_donor = first_id in known_ids and first_id not in set(frame.iloc[:, id_index])
    has_decimals = first_line[id_index + 1 :].str.fullmatch(_DECIMAL_PATTERN).any()
    if not (starts_with_donor or has_decimals):
        return frame
    names += [f"column {index + 1}" for index in range(len(names), len(first_line))]
    return pd.DataFrame(np.vstack([first_line, frame.to_numpy(object)]), columns=names)


def index_by_ids(frame: pd.DataFrame, known_ids: set[str], source: str) -> pd.DataFrame:
    """Return a table's columns of data, indexed by its column of ids.

    PLINK's family ids are dropped. A column with no name is data like any other, unless it is empty
    or comes first, where it holds row numbers.
    """
    id_index = _find_id_column(frame, known_ids, source)
    data_columns = [
        index
        for index, (name, column) in enumerate(frame.items())
        if index != id_index
        and name.lstrip("#").upper() != "FID"
        and (name != "" or (index > 0 and not is_missing(column).all()))
    ]
    return frame.iloc[:, data_columns].set_axis(as_ids(frame.iloc[:, id_index]))


def _find_id_column(frame: pd.DataFrame, known_ids: set[str], source: str) -> int:
    """Return the index of the column that labels the rows."""
    index_by_name = find_column(frame.columns, "sample_id")
    head = frame.head(_N_SEARCHED_ROWS)
    n_matches = [count_known_ids(column, known_ids) for _, column in head.items()]

    def evidence(index: int) -> tuple[bool, int, bool]:
        """Rank a column. Row numbers and ages can look like numeric ids, so names count too."""
        has_matches = n_matches[index] > 0
        is_named_as_ids = has_matches and index == index_by_name
        is_named = has_matches and frame.columns[index] != ""
        return is_named_as_ids, n_matches[index], is_named

    id_index = max(range(len(n_matches)), key=evidence)
    if count_known_ids(frame.columns, known_ids) > n_matches[id_index]:
        return 0  # the table is transposed, and its first column names the covariates
    if frame.columns[id_index] == "" and are_row_numbers(as_ids(head.iloc[:, id_index])):
        for name, column, count in zip(head.columns, head.T.to_numpy(), n_matches, strict=True):
            if name != "" and 2 * count > n_matches[id_index] and len(set(column)) == len(column):
                raise InputError(
                    f"{source}: its row numbers and its column {name!r} could each be the ids; "
                    "name the column of ids donor"
                )
    return id_index
