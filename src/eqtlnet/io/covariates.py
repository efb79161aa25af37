"""Reads covariates and kinship matrices, which are tables labelled by donor, sample or cell."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.tables.columns import (
    are_row_numbers,
    as_ids,
    is_missing,
    match_letter_case,
    read_frame,
    require_unique,
)
from eqtlnet.io.tables.id_columns import (
    add_missing_header,
    count_known_ids,
    index_by_ids,
    match_id_case,
)

# The numbers that are customarily written for a missing value.
_MISSING_CODES = -9, -99, -999, -9999
# A number as a spreadsheet formats it, such as 12%, $1,200 or (3.5).
_FORMATTED_NUMBER_PATTERN = "[-−($]?[0-9., \u00a0']+[-)%]?"

# Both tolerances were chosen by judgement. Rounding may leave a kinship this far from symmetric,
# relative to its largest entry.
_SYMMETRY_TOLERANCE = 1e-4
# Rounded entries and pairwise estimates leave slightly negative eigenvalues, which count as 0 down
# to this multiple of the mean diagonal.
_MIN_RELATIVE_EIGENVALUE = -0.05


@dataclass(frozen=True)
class CovariateTable:
    """A table of covariates, parsed.

    Attributes
    ----------
    source
        What messages call the table.
    table
        A numeric or categorical column per covariate, indexed by id.
    level
        The kind of those ids: "donor", "sample" or "cell".
    """

    source: str
    table: pd.DataFrame
    level: str


def read_covariates(
    covariates: TableLike,
    ids: dict[str, pd.Index],
    categorical: list[str],
    role: str = "covariates",
    requested_names: Sequence[str] = (),
) -> CovariateTable:
    """Read a table of covariates, which may have its ids down the rows or across the columns.

    Parameters
    ----------
    ids
        The study's ids at each level that the table may be labelled by. Other rows are dropped.
    categorical
        The covariates that are categories, even if they look like numbers.
    role
        What messages call a data frame.
    requested_names
        Other covariates that the user has named. A column that matches one of these, or of
        ``categorical``, in all but letter case takes that spelling.
    """
    source, frame = read_frame(covariates, role)
    table = _with_ids_as_rows(frame, ids, source)
    level = _id_level(table.index, ids)
    table = table[table.index.isin(ids[level])]
    require_unique(table.index, level, source)
    require_unique(table.columns, "covariate", source)
    table = table.set_axis(
        match_letter_case(table.columns, [*categorical, *requested_names]), axis=1
    )
    columns = {name: parse_covariate(table[name], name in categorical, source) for name in table}
    return CovariateTable(source, pd.DataFrame(columns, index=table.index), level)


def _with_ids_as_rows(frame: pd.DataFrame, ids: dict[str, pd.Index], source: str) -> pd.DataFrame:
    """Return a table indexed by id and with a column per covariate, however it was laid out."""
    known_ids = set[str]().union(*ids.values()) - {""}
    for level_ids in ids.values():
        frame = match_id_case(frame, level_ids, known_ids)
    frame = add_missing_header(frame, known_ids)
    table = index_by_ids(frame, known_ids, source)
    if "IID" in (name.lstrip("#").upper() for name in frame.columns[:2]):
        table = table.mask(table.isin([-9, "-9"]))  # PLINK's missing value

    n_row_matches = count_known_ids(table.index, known_ids)
    n_column_matches = count_known_ids(table.columns, known_ids)
    if n_row_matches == 0 and n_column_matches == 0:
        expected_ids = next(iter(ids.values()))
        raise InputError(
            f"{source}: neither its rows ({quote_examples(table.index)}) nor its columns "
            f"({quote_examples(table.columns)}) have the expression's ids "
            f"({quote_examples(expected_ids)})"
        )
    return table.T if n_column_matches > n_row_matches else table


def _id_level(labels: pd.Index, ids: dict[str, pd.Index]) -> str:
    """Return the level whose ids match most of a table's labels."""
    n_matches = {level: labels.isin(level_ids).sum() for level, level_ids in ids.items()}
    # Cells that are only numbered match any numeric ids, so they need twice the donors' matches.
    for level, level_ids in ids.items():
        if are_row_numbers(level_ids) and n_matches[level] < 2 * n_matches.get("donor", 0):
            return "donor"
    return max(n_matches, key=n_matches.__getitem__)


def parse_covariate(values: pd.Series, is_categorical: bool, source: str) -> pd.Series:
    """Parse a covariate as numbers or, if it holds words, as categories. Missing values are NaN."""
    is_absent = is_missing(values)
    if not is_categorical and not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = pd.to_numeric(values.where(~is_absent), errors="coerce").astype(float)
        if np.isinf(numbers).any():
            raise InputError(f"{source}: covariate {values.name!r} has an infinite value")
        is_word = numbers.isna() & ~is_absent
        if not is_word.any():
            return _without_missing_codes(numbers)
        words = values[is_word]
        _refuse_mistyped_numbers(words, (~is_absent).sum(), source)
        _require_one_spelling(words, source)
    labels = pd.Series(as_ids(values), values.index, name=values.name)
    return labels.where(~is_absent).astype("category")


def _without_missing_codes(numbers: pd.Series) -> pd.Series:
    """Take -9, -99 and the like as missing, where they lie apart from all other values."""
    lowest = numbers.min()
    if lowest not in _MISSING_CODES:
        return numbers
    is_higher = numbers > lowest
    higher_values = numbers[is_higher]
    next_lowest = higher_values.min()
    # Whole numbers that are negative too, as temperatures can be, might run on down to the code.
    has_fractions = (higher_values % 1).any()
    is_code = next_lowest >= 0 or (next_lowest > lowest / 2 and has_fractions)
    return numbers.where(is_higher) if is_code else numbers


def _refuse_mistyped_numbers(words: pd.Series, n_values: int, source: str) -> None:
    """Refuse a covariate that was meant to be numeric, given those of its values that are not."""
    if 2 * len(words) < n_values:
        raise InputError(
            f"{source}: covariate {words.name!r} mixes numbers with "
            f"{quote_examples(words.unique())}; write NA for a missing value, or name it in "
            "--categorical"
        )
    if words.astype(str).str.fullmatch(_FORMATTED_NUMBER_PATTERN).all():
        raise InputError(
            f"{source}: covariate {words.name!r} has values such as "
            f"{quote_examples(words, 1)}; write plain numbers, or name it in --categorical"
        )


def _require_one_spelling(words: pd.Series, source: str) -> None:
    """Refuse categories that differ only in letter case, Unicode form or a final full stop."""
    first_spellings: dict[str, str] = {}
    for word in as_ids(words).unique():
        key = unicodedata.normalize("NFKC", word).casefold().rstrip(".")
        first_spelling = first_spellings.setdefault(key, word)
        if first_spelling != word:
            raise InputError(
                f"{source}: covariate {words.name!r} has both {first_spelling!r} and {word!r}; "
                "spell them alike or, if they differ, name it in --categorical"
            )


def read_kinship(kinship: TableLike, donors: pd.Index) -> tuple[pd.Index, Floats]:
    """Read a square kinship matrix that has donors' ids on its rows and columns.

    Returns
    -------
    covered_donors
        Those of the ``donors`` that the matrix has, in the order of ``donors``.
    matrix
        Their kinship, made exactly symmetric and scaled to a mean diagonal of 1.
    """
    source, frame = read_frame(kinship, "kinship")
    known_ids = set(donors)
    table = index_by_ids(match_id_case(frame, donors, known_ids), known_ids, source)
    require_unique(table.index, "donor", source)
    require_unique(table.columns, "donor", source)
    unpaired_ids = table.index.symmetric_difference(table.columns)
    if len(unpaired_ids):
        raise InputError(
            f"{source}: {quote_examples(unpaired_ids)} must label both a row and a column"
        )
    covered_donors = donors[donors.isin(table.index)]
    if len(covered_donors) == 0:
        raise InputError(
            f"{source}: its ids ({quote_examples(table.index)}) match no donor "
            f"({quote_examples(donors)})"
        )

    entries = table.loc[covered_donors, covered_donors].to_numpy()
    matrix = pd.to_numeric(entries.ravel(), errors="coerce").astype(float).reshape(entries.shape)
    if not np.isfinite(matrix).all():
        raise InputError(
            f"{source}: {quote_examples(entries[~np.isfinite(matrix)], 1)} is not a number"
        )
    if not np.allclose(matrix, matrix.T, atol=_SYMMETRY_TOLERANCE * np.abs(matrix).max()):
        raise InputError(f"{source}: the kinship matrix is not symmetric")
    matrix = (matrix + matrix.T) / 2
    _require_positive_semidefinite(matrix, source)
    return covered_donors, matrix / np.diag(matrix).mean()


def _require_positive_semidefinite(kinship: Floats, source: str) -> None:
    """Refuse a kinship whose negative eigenvalues are too large to be rounding or noise."""
    smallest_eigenvalue = np.linalg.eigvalsh(kinship)[0]
    mean_diagonal = np.diag(kinship).mean()
    if mean_diagonal <= 0 or smallest_eigenvalue < _MIN_RELATIVE_EIGENVALUE * mean_diagonal:
        raise InputError(
            f"{source}: the kinship matrix is not positive semidefinite "
            f"(its smallest eigenvalue is {smallest_eigenvalue:.3g})"
        )
