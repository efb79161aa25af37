"""Covariates and kinship: tables labelled by donor or sample."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import (
    TableLike,
    are_row_numbers,
    as_ids,
    find_column,
    is_missing,
    read_frame,
    require_unique,
    respelt,
)

_MISSING_CODES = -9, -99, -999, -9999
_NEARLY_A_NUMBER = "[-−($]?[0-9., \u00a0']+[-)%]?"


@dataclass(frozen=True)
class Covariates:
    """A column per covariate, numeric or categorical, indexed by the ids that ``level`` names."""

    source: str
    table: pd.DataFrame
    level: str


def read_covariates(
    covariates: TableLike,
    ids: dict[str, pd.Index],
    categorical: list[str],
    role: str = "covariates",
    named: Sequence[str] = (),
) -> Covariates:
    """Read a table whose rows or columns are labelled by one of the kinds of ``ids``."""
    source, frame = read_frame(covariates, role)
    expected = examples(next(iter(ids.values())))
    known = set[str]().union(*ids.values()) - {""}
    for own in ids.values():
        frame = _in_case_of(own, known, frame)
    frame = _with_header(frame, known)
    rows, table = _split_ids(frame, known, source)
    if "IID" in (name.lstrip("#").upper() for name in frame.columns[:2]):
        table = table.mask(table.isin([-9, "-9"]))  # PLINK's missing value
    columns = table.columns
    down, across = _matches(rows, known), _matches(columns, known)
    if max(down, across) == 0:
        raise InputError(
            f"{source}: neither its rows ({examples(rows)}) nor its columns "
            f"({examples(columns)}) have the expression's ids ({expected})"
        )
    if across > down:
        table = table.T
    level = _level(table.index, ids)
    table = table[table.index.isin(ids[level])]
    require_unique(table.index, level, source)
    require_unique(table.columns, "covariate", source)
    table = table.set_axis(respelt(table.columns, [*categorical, *named]), axis=1)
    typed = {name: typed_covariate(table[name], name in categorical, source) for name in table}
    return Covariates(source, pd.DataFrame(typed, index=table.index), level)


def _with_header(frame: pd.DataFrame, known: set[str]) -> pd.DataFrame:
    """Give a header to a table whose first line is a donor's, as in PLINK 1.9's .eigenvec."""
    n_matches = [_matches(column, known) for _, column in frame.iloc[:20_000, :2].items()]
    place = int(n_matches[-1] >= n_matches[0] and len(frame.columns) > 2)
    first_line = frame.columns
    if n_matches[place] <= _matches(first_line, known):
        return frame
    is_a_donor = first_line[place] in known and first_line[place] not in set(frame.iloc[:, place])
    has_decimals = first_line[place + 1 :].str.fullmatch(r"-?\d*\.\d+([eE][-+]?\d+)?").any()
    if not (is_a_donor or has_decimals):
        return frame
    names = ["FID", "IID"] if place else ["IID"]
    names += [f"column {k + 1}" for k in range(len(names), len(first_line))]
    return pd.DataFrame(np.vstack([first_line, frame.to_numpy(object)]), columns=names)


def _level(labels: pd.Index, ids: dict[str, pd.Index]) -> str:
    """Return the kind of ids that a table has most of. Numbered cells match any numeric ids."""
    counts = {kind: labels.isin(known).sum() for kind, known in ids.items()}
    for kind, known in ids.items():
        if are_row_numbers(known) and counts[kind] < 2 * counts.get("donor", 0):
            return "donor"
    return max(counts, key=counts.__getitem__)


def _in_case_of(ids: pd.Index, known: set[str], frame: pd.DataFrame) -> pd.DataFrame:
    """Ids that match in nothing but letter case are the same ids."""
    if not known.isdisjoint([*frame.columns, *frame.iloc[:, :3].to_numpy().ravel()]):
        return frame
    frame = frame.set_axis(respelt(frame.columns, ids), axis=1)
    for place in range(min(frame.shape[1], 3)):
        if (column := frame.iloc[:, place]).dtype.kind == "O":
            frame.isetitem(place, respelt(column, ids))
    return frame


def _split_ids(frame: pd.DataFrame, known: set[str], source: str) -> tuple[pd.Index, pd.DataFrame]:
    """Return the column of ids, and the other columns indexed by it."""
    named, top = find_column(frame.columns, "sample_id"), frame.head(20_000)
    counts = [_matches(column, known) for _, column in top.items()]
    # Row numbers and ages can look like numeric ids, so names count too.
    place = max(
        range(len(counts)),
        key=lambda i: (
            i == named and counts[i] > 0,
            counts[i],
            counts[i] > 0 and frame.columns[i] != "",
        ),
    )
    if _matches(frame.columns, known) > counts[place]:
        place = 0
    elif frame.columns[place] == "" and are_row_numbers(as_ids(top.iloc[:, place])):
        for name, column, count in zip(top.columns, top.T.to_numpy(), counts, strict=True):
            if name != "" and 2 * count > counts[place] and len(set(column)) == len(column):
                raise InputError(
                    f"{source}: its row numbers and its column {name!r} could each be the ids; "
                    "name the column of ids donor"
                )
    # A column with no name is used like any other, unless it is row numbers or empty.
    others = [
        i
        for i, (name, column) in enumerate(frame.items())
        if i != place
        and name.lstrip("#").upper() != "FID"
        and (name != "" or (i > 0 and not is_missing(column).all()))
    ]
    rows = as_ids(frame.iloc[:, place])
    return rows, frame.iloc[:, others].set_axis(rows)


def _matches(labels: pd.Series | pd.Index, known: set[str]) -> int:
    return len(known.intersection(as_ids(labels)))


def typed_covariate(values: pd.Series, is_label: bool, source: str) -> pd.Series:
    """Return a column as numbers, or as categories if it holds labels; missing values are NaN."""
    missing = is_missing(values)
    if not is_label and not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(values.where(~missing), errors="coerce").astype(float)
        if np.isinf(numbers).any():
            raise InputError(f"{source}: covariate {values.name!r} has an infinite value")
        words = numbers.isna() & ~missing
        if not words.any():
            return _without_missing_codes(numbers)
        if 2 * words.sum() < (~missing).sum():
            raise InputError(
                f"{source}: covariate {values.name!r} mixes numbers with "
                f"{examples(values[words].unique())}; write NA for a missing value, or name it in "
                "--categorical"
            )
        if values[words].astype(str).str.fullmatch(_NEARLY_A_NUMBER).all():
            raise InputError(
                f"{source}: covariate {values.name!r} has values such as "
                f"{examples(values[words], 1)}; write plain numbers, or name it in --categorical"
            )
        _require_one_spelling(values[words], source)
    labels = pd.Series(as_ids(values), values.index, name=values.name)
    return labels.where(~missing).astype("category")


def _without_missing_codes(numbers: pd.Series) -> pd.Series:
    """Take -9, -99 and the like as missing, where they lie apart from all other values."""
    lowest = numbers.min()
    if lowest not in _MISSING_CODES:
        return numbers
    others = numbers[numbers > lowest]
    # Whole numbers that are negative too, as temperatures can be, might run on down to it.
    is_apart = others.min() >= 0 or (others.min() > lowest / 2 and (others % 1).any())
    return numbers.where(numbers > lowest) if is_apart else numbers


def _require_one_spelling(words: pd.Series, source: str) -> None:
    seen: dict[str, str] = {}
    for word in as_ids(words).unique():
        plain = unicodedata.normalize("NFKC", word).casefold().rstrip(".")
        if seen.setdefault(plain, word) != word:
            raise InputError(
                f"{source}: covariate {words.name!r} has both {seen[plain]!r} and {word!r}; spell "
                "them alike or, if they differ, name it in --categorical"
            )


def read_kinship(kinship: TableLike, donors: pd.Index) -> tuple[pd.Index, Floats]:
    """Return the ``donors`` that a labelled square matrix covers, and their part of it."""
    source, frame = read_frame(kinship, "kinship")
    rows, table = _split_ids(_in_case_of(donors, set(donors), frame), set(donors), source)
    columns = table.columns
    require_unique(rows, "donor", source)
    require_unique(columns, "donor", source)
    if len(unpaired := rows.symmetric_difference(columns)):
        raise InputError(f"{source}: {examples(unpaired)} must label both a row and a column")
    present = donors[donors.isin(rows)]
    if len(present) == 0:
        raise InputError(
            f"{source}: its ids ({examples(rows)}) match no donor ({examples(donors)})"
        )
    cells = table.loc[present, present].to_numpy()
    matrix = pd.to_numeric(cells.ravel(), errors="coerce").astype(float).reshape(cells.shape)
    if not np.isfinite(matrix).all():
        raise InputError(f"{source}: {examples(cells[~np.isfinite(matrix)], 1)} is not a number")
    if not np.allclose(matrix, matrix.T, atol=1e-4 * np.abs(matrix).max()):
        raise InputError(f"{source}: the kinship matrix is not symmetric")
    matrix = (matrix + matrix.T) / 2
    # Rounded entries and pairwise estimates leave slightly negative eigenvalues; those count as 0.
    smallest, scale = np.linalg.eigvalsh(matrix)[0], np.diag(matrix).mean()
    if scale <= 0 or smallest < -0.05 * scale:
        raise InputError(
            f"{source}: the kinship matrix is not positive semidefinite "
            f"(its smallest eigenvalue is {smallest:.3g})"
        )
    return present, matrix / scale
