"""Opens small tables, finds their columns under the usual names, and parses ids and positions."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike, TablesLike
from eqtlnet.io.tables.text import MISSING_SPELLINGS, TextTable
from eqtlnet.io.text_files import existing_file

# Any number of tables. The keys of a dictionary are their names.

# Far beyond the length of any chromosome, so a larger number is not a base position.
MAX_POSITION = 10**11

# The names that each column goes by, in lower case with no punctuation, in order of preference.
_SPELLINGS = {
    "gene_id": (
        "geneid",
        "phenotypeid",
        "featureid",
        "gene",
        "id",
        "pid",
        "ensemblgeneid",
        "genestableid",
    ),
    "gene_name": ("genename", "symbol", "genesymbol", "name", "description"),
    "gene_type": ("genetype", "genebiotype", "biotype"),
    "variant_id": ("variantid", "id", "snp", "snpid", "rsid", "variant", "marker", "snps"),
    "trait": ("trait", "diseasetrait", "mappedtrait", "phenotype"),
    "sample_id": ("donor", "donorid", "iid", "sampleid", "sample", "individual", "id"),
    "chrom": (
        "chrom",
        "chr",
        "chromosome",
        "seqname",
        "seqnames",
        "contig",
        "chromosomename",
        "chromosomescaffoldname",
    ),
    "start": ("start", "genestart", "genestartbp", "startposition", "tss"),
    "tss": ("tss", "tsspos", "tssposition", "transcriptionstartsite", "transcriptionstartsitetss"),
    "end": ("end", "geneend", "geneendbp", "endposition", "stop"),
    "pos": ("pos", "position", "bp"),
}


def find_column(columns: Sequence[str], name: str) -> int | None:
    """Return the index of a column under any of its usual names, or None if there is none."""
    return find_column_by_spelling(columns, _SPELLINGS.get(name, (name,)))


def find_column_by_spelling(columns: Sequence[str], spellings: Sequence[str]) -> int | None:
    """Return the index of the column that has the first of these spellings to occur, or None.

    The columns' letter case and punctuation are ignored, so spellings must have neither.
    """
    plain_names = [re.sub(r"[^a-z0-9]", "", str(column).lower()) for column in columns]
    for spelling in spellings:
        if spelling in plain_names:
            return plain_names.index(spelling)
    return None


def require_column(columns: Sequence[str], name: str, source: str) -> int:
    """Return the index of a column that must be there. Row names can serve as a column of ids."""
    index = find_column(columns, name)
    if index is not None:
        return index
    if name.endswith("_id") and columns[0] == "":
        return 0
    raise _missing_column_error(columns, name, source)


def select_columns(
    frame: pd.DataFrame,
    spellings: Mapping[str, Sequence[str]],
    source: str,
    *,
    required: Collection[str],
    textual: Collection[str],
) -> pd.DataFrame:
    """Return the columns that ``spellings`` finds, under its keys.

    Those named in ``textual`` are parsed as ids, and all others as numbers.
    """
    selected = {}
    for name, column_spellings in spellings.items():
        index = find_column_by_spelling(frame.columns, column_spellings)
        if index is None:
            if name in required:
                raise _missing_column_error(frame.columns, name, source)
            continue
        values = frame.iloc[:, index]
        if name in textual:
            selected[name] = as_ids(values)
        else:
            selected[name] = parse_floats(values.mask(is_missing(values)), source)
    return pd.DataFrame(selected)


def _missing_column_error(columns: Sequence[str], name: str, source: str) -> InputError:
    return InputError(f"{source}: has no column {name!r}; it has {quote_examples(columns, 6)}")


def read_frame(table: TableLike, role: str) -> tuple[str, pd.DataFrame]:
    """Read a table that fits in memory, from a data frame, Parquet, text or a workbook.

    Returns
    -------
    source
        What messages call the table: its path or, for a data frame, its ``role``.
    frame
        The table, with numbered rows. The cells of a text file or workbook stay text.
    """
    if isinstance(table, pd.DataFrame):
        return role, _with_index_as_column(table, role)
    if is_parquet(table):
        source = str(existing_file(table))
        try:
            frame = pq.read_table(source).to_pandas()
        except (ValueError, OSError, KeyError, TypeError, NotImplementedError) as error:
            raise InputError(f"{source}: is not a whole Parquet file") from error
        return source, _with_index_as_column(frame, source)
    text = TextTable(table)
    return str(text.path), text.read().to_pandas().set_axis(text.columns, axis=1)


def _with_index_as_column(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """Lay a data frame out as if it had been saved as text: any row labels become a column."""
    if frame.columns.empty:
        raise InputError(f"{source}: has no columns")
    index = frame.index
    is_default_index = index.name is None and index.equals(pd.RangeIndex(len(frame)))
    if not is_default_index and index.name not in frame.columns:
        # As in a saved table, an index with no name becomes a first column with no name.
        frame = frame.set_axis(index.to_flat_index().rename(index.name or ""))
        frame = frame.reset_index(allow_duplicates=True)
    return frame.reset_index(drop=True).set_axis(as_ids(frame.columns), axis=1)


def is_parquet(path: str | Path) -> bool:
    """Tell by its suffix whether a file is Parquet."""
    return Path(path).suffix.lower() == ".parquet"


def natural_sort_key(name: str) -> str:
    """Return a key for sorting, by which chr2 comes before chr10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def tables_by_name(
    tables: TablesLike | None, kind: str, suffix_pattern: str
) -> dict[str, TableLike]:
    """Give each table a name: its key, or its file's name without the suffixes.

    A data frame has no such name, and gets its ``kind`` and its number in the list, as trait2.
    """
    if tables is None:
        return {}
    if isinstance(tables, dict):
        return {str(name): table for name, table in tables.items()}
    table_list = tables if isinstance(tables, list | tuple) else [tables]
    paths = [
        f"{kind}{number}" if isinstance(table, pd.DataFrame) else str(table)
        for number, table in enumerate(table_list, 1)
    ]
    return dict(zip(distinct_names(paths, suffix_pattern), table_list, strict=True))


def distinct_names(paths: list[str], suffix_pattern: str) -> list[str]:
    """Return each file's name without its suffixes or, if another has that name, its whole path."""
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)}: is given twice")
    names = [re.sub(suffix_pattern, "", Path(path).name) for path in paths]
    return [
        name if names.count(name) == 1 else path for name, path in zip(names, paths, strict=True)
    ]


def parse_floats(frame: pd.DataFrame, source: str) -> Floats:
    """Convert a frame or a column to floats, with NaN for a null. Anything else is refused."""
    try:
        return frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from error


def as_ids(values: Any) -> pd.Index:
    """Return labels as trimmed text, with "" for a missing one and no ".0" on whole numbers."""
    codes, distinct_values = pd.factorize(pd.Series(values))
    labels = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in distinct_values.tolist()
    ]
    labels.append("")  # a missing value has the code -1
    return pd.Index(np.array(labels, dtype=object)[codes], dtype=object)


def match_letter_case(labels: Any, targets: Iterable[str]) -> pd.Index:
    """Give each label the letter case of the target that it matches in all but case.

    A label changes only if the match is unambiguous: it and the target are the only two that are
    spelt so.
    """
    labels = pd.Index(labels, object)
    distinct_labels = set(labels)
    distinct_targets = list(dict.fromkeys(targets))
    n_spellings = Counter(str(name).casefold() for name in chain(distinct_labels, distinct_targets))
    replacements = {
        target.casefold(): target
        for target in distinct_targets
        if target not in distinct_labels and n_spellings[target.casefold()] == 2
    }
    if not replacements:
        return labels
    return pd.Index([replacements.get(str(label).casefold(), label) for label in labels], object)


def are_row_numbers(ids: pd.Index) -> bool:
    """Tell whether labels only count the rows, from 0 as pandas does or from 1 as R does."""
    if len(ids) < 2 or ids[0] not in ("0", "1"):
        return False
    first = int(ids[0])
    return list(ids) == [str(number) for number in range(first, first + len(ids))]


def require_unique(ids: pd.Index, kind: str, source: str) -> None:
    """Refuse repeated ids. ``kind`` is what the message calls one, such as "donor"."""
    if ids.has_duplicates:
        duplicates = quote_examples(ids[ids.duplicated()].unique())
        raise InputError(f"{source}: names {kind} {duplicates} more than once")


def is_missing(values: pd.Series) -> pd.Series:
    """Mark the values that are null, or are text for a missing value, such as NA."""
    if pd.api.types.is_numeric_dtype(values):
        return values.isna()
    return values.isna() | values.isin(MISSING_SPELLINGS)


def parse_positions(values: pd.Series, source: str) -> Indices:
    """Parse a column of base positions, with -1 for a missing one."""
    is_absent = is_missing(values)
    numbers = pd.to_numeric(values.where(~is_absent, -1), errors="coerce").to_numpy(float)
    with np.errstate(invalid="ignore"):
        is_position = (numbers % 1 == 0) & (numbers >= 0) & (numbers <= MAX_POSITION)
    if not pd.api.types.is_numeric_dtype(values):
        # In much of Europe, 12.000 is twelve thousand.
        is_position &= ~values.astype(str).str.endswith(".000").to_numpy(bool)
    is_valid = is_position | is_absent
    if not is_valid.all():
        example = quote_examples(values[~is_valid], 1)
        raise InputError(
            f"{source}: {example} in column {values.name!r} is not a whole base position"
        )
    return numbers.astype(np.int64)
