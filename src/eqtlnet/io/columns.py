"""Finds columns by the names that people give them, and reads ids and positions from them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError, examples
from eqtlnet.io.text import MISSING, TextTable, existing_file

TableLike: TypeAlias = str | Path | pd.DataFrame
Tables: TypeAlias = TableLike | list[TableLike] | dict[str, TableLike] | None
LARGEST_POSITION = 10**11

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
    """Return the place of a column, whatever its case, spacing or usual other spelling."""
    return find_spelt(columns, _SPELLINGS.get(name, (name,)))


def find_spelt(columns: Sequence[str], spellings: Sequence[str]) -> int | None:
    plain = [re.sub(r"[^a-z0-9]", "", str(column).lower()) for column in columns]
    return next((plain.index(spelling) for spelling in spellings if spelling in plain), None)


def require_column(columns: Sequence[str], name: str, source: str) -> int:
    place = find_column(columns, name)
    if place is None and name.endswith("_id") and columns[0] == "":
        return 0  # row names
    if place is None:
        raise InputError(f"{source}: has no column {name!r}; it has {examples(columns, 6)}")
    return place


def read_frame(table: TableLike, role: str) -> tuple[str, pd.DataFrame]:
    """Return a name for messages, and a small table. A file's cells stay text."""
    if not isinstance(table, pd.DataFrame) and is_parquet(table):
        role = str(existing_file(table))
        try:
            table = pq.read_table(role).to_pandas()
        except (ValueError, OSError, KeyError, TypeError, NotImplementedError) as error:
            raise InputError(f"{role}: is not a whole Parquet file") from error
    if isinstance(table, pd.DataFrame):
        if table.columns.empty:
            raise InputError(f"{role}: has no columns")
        index = table.index
        numbered = index.name is None and index.equals(pd.RangeIndex(len(table)))
        if not numbered and index.name not in table.columns:
            # As in a saved table, an index with no name becomes a first column with none.
            table = table.set_axis(index.to_flat_index().rename(index.name or ""))
            table = table.reset_index(allow_duplicates=True)
        return role, table.reset_index(drop=True).set_axis(as_ids(table.columns), axis=1)
    text = TextTable(table)
    return str(text.path), text.read().to_pandas().set_axis(text.columns, axis=1)


def is_parquet(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".parquet"


def in_natural_order(name: str) -> str:
    """A key by which chr2 comes before chr10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def named_tables(tables: Tables, kind: str, suffixes: str) -> dict[str, TableLike]:
    """Name each by its key or its file; a data frame is a numbered ``kind``."""
    if isinstance(tables, dict):
        return {str(name): table for name, table in tables.items()}
    listed = [] if tables is None else tables if isinstance(tables, list | tuple) else [tables]
    paths = [
        f"{kind}{n}" if isinstance(each, pd.DataFrame) else str(each)
        for n, each in enumerate(listed, 1)
    ]
    return dict(zip(distinct_names(paths, suffixes), listed, strict=True))


def distinct_names(paths: list[str], suffixes: str) -> list[str]:
    """Name files without their suffixes or, where that is not enough, by their paths."""
    if len(set(paths)) < len(paths):
        raise InputError(f"{max(paths, key=paths.count)}: is given twice")
    names = [re.sub(suffixes, "", Path(path).name) for path in paths]
    return [
        name if names.count(name) == 1 else path for name, path in zip(names, paths, strict=True)
    ]


def frame_numbers(frame: pd.DataFrame, source: str) -> Floats:
    try:
        return frame.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"{source}: {error}") from error


def as_ids(values: Any) -> pd.Index:
    """Return labels as trimmed text, with "" for a missing one and no ".0" on whole numbers."""
    codes, distinct = pd.factorize(pd.Series(values))
    labels = [
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
        for value in distinct.tolist()
    ]
    return pd.Index(np.array([*labels, ""], dtype=object)[codes], dtype=object)


def respelt(labels: Any, wanted: Iterable[str]) -> pd.Index:
    """Give labels the letter case of those that are wanted, where only one can be meant."""
    labels, wanted = pd.Index(labels, object), list(dict.fromkeys(wanted))
    present = set(labels)
    counts = Counter(str(each).casefold() for own in (present, wanted) for each in own)
    meant = {k.casefold(): k for k in wanted if k not in present and counts[k.casefold()] == 2}
    return (
        pd.Index([meant.get(str(each).casefold(), each) for each in labels], object)
        if meant
        else labels
    )


def are_row_numbers(ids: pd.Index) -> bool:
    """Tell whether labels only count the rows, from 0 as pandas does or from 1 as R does."""
    if len(ids) < 2 or ids[0] not in ("0", "1"):
        return False
    return list(ids) == [str(number) for number in range(int(ids[0]), int(ids[0]) + len(ids))]


def require_unique(ids: pd.Index, kind: str, source: str) -> None:
    if ids.has_duplicates:
        repeated = examples(ids[ids.duplicated()].unique())
        raise InputError(f"{source}: names {kind} {repeated} more than once")


def is_missing(values: pd.Series) -> pd.Series:
    if pd.api.types.is_numeric_dtype(values):
        return values.isna()
    return values.isna() | values.isin(MISSING)


def positions(values: pd.Series, source: str) -> Indices:
    """Return whole base positions, with -1 for a missing one."""
    missing = is_missing(values)
    numbers = pd.to_numeric(values.where(~missing, -1), errors="coerce").to_numpy(float)
    with np.errstate(invalid="ignore"):
        valid = (numbers % 1 == 0) & (numbers >= 0) & (numbers <= LARGEST_POSITION)
    if not pd.api.types.is_numeric_dtype(values):
        # In much of Europe, 12.000 is twelve thousand.
        valid &= ~values.astype(str).str.endswith(".000").to_numpy(bool)
    if not (valid | missing).all():
        wrong = examples(values[~(valid | missing)], 1)
        raise InputError(
            f"{source}: {wrong} in column {values.name!r} is not a whole base position"
        )
    return numbers.astype(np.int64)
