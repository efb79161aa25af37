"""Reads expression from a phenotype BED, or from a table of genes by samples or its transpose."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.io.expression.base import Expression
from eqtlnet.io.expression.blocks import matrix_blocks
from eqtlnet.io.genes import parse_bed_genes, parse_gene_table
from eqtlnet.io.tables.columns import (
    as_ids,
    find_column,
    is_parquet,
    parse_floats,
    read_frame,
    require_unique,
)
from eqtlnet.io.tables.text import MISSING_SPELLINGS, TextTable, numeric_matrix

_GENE_ANNOTATIONS = ("gene_name", "chrom", "start", "end", "strand", "gene_type", "tss")
_N_FASTQTL_LABELS = 4  # chromosome, start, end and gene id
_N_QTLTOOLS_LABELS = 6  # those four, a group and a strand
_BED_ID_COLUMN = 3
_BED_STRAND_COLUMN = 5
_N_INSPECTED_ROWS = 50  # of a data frame, to tell columns of text from columns of numbers
_WORD = re.compile(r"(?i)(?!inf)[^\W\d]")  # starts with a letter, but is not the number inf


class _SplitTable(NamedTuple):
    """A table whose columns of labels have been separated from its columns of values."""

    source: str  # the name of the input, for messages
    is_bed: bool  # whether its first column is the chromosome
    labels: pd.DataFrame  # (rows, label columns), with the first column named gene_id
    values: Floats  # (rows, value columns)
    value_names: pd.Index  # the header of the value columns


def open_table(table: Path | pd.DataFrame, known_samples: pd.Index) -> Expression:
    """Read a whole table into memory.

    The rows are taken to be genes, unless the table has no positions and its rows match more of
    ``known_samples`` than its columns do.
    """
    split = _read_and_split(table, known_samples)
    source = split.source
    has_bed_ids = split.is_bed and split.labels.shape[1] > _BED_ID_COLUMN
    row_ids = as_ids(split.labels.iloc[:, _BED_ID_COLUMN if has_bed_ids else 0])
    column_ids = split.value_names
    positions = _gene_positions(split)
    rows_are_samples = (
        positions is None
        and row_ids.isin(known_samples).sum() > column_ids.isin(known_samples).sum()
    )
    if rows_are_samples:
        sample_ids = row_ids
        gene_ids = column_ids
        samples_by_genes = split.values
    else:
        sample_ids = column_ids
        gene_ids = row_ids
        samples_by_genes = split.values.T
    require_unique(sample_ids, "sample", source)
    return Expression(
        source=source,
        cells=pd.DataFrame(index=sample_ids),
        gene_ids=gene_ids,
        blocks=lambda: matrix_blocks(samples_by_genes, source),
        paths=[] if isinstance(table, pd.DataFrame) else [table],
        is_table=True,
        gene_positions=positions,
    )


def _read_and_split(table: Path | pd.DataFrame, known_samples: pd.Index) -> _SplitTable:
    """Read delimited text, Parquet or a data frame, and separate the labels from the values."""
    if isinstance(table, pd.DataFrame) or is_parquet(table):
        source, frame = read_frame(table, "expression")
        header = frame.columns
        first_rows = frame.head(_N_INSPECTED_ROWS).to_numpy()
        label_columns = _find_label_columns(header, first_rows)
        value_columns = _find_value_columns(header, first_rows, label_columns, known_samples)
        labels = frame.iloc[:, label_columns]
        values = parse_floats(frame.iloc[:, value_columns], source)
    else:
        text = TextTable(table)
        source = str(text.path)
        header = pd.Index(text.columns, dtype=object)
        label_columns = _find_label_columns(header, text.first_rows)
        value_columns = _find_value_columns(header, text.first_rows, label_columns, known_samples)
        rows = text.read(value_columns)
        labels = rows.select(label_columns).to_pandas()
        values = numeric_matrix(rows.select(value_columns))
    labels = labels.set_axis(["gene_id", *header[label_columns[1:]]], axis=1)
    return _SplitTable(source, _is_bed(header), labels, values, header[value_columns])


def _gene_positions(table: _SplitTable) -> pd.DataFrame | None:
    """Return the table of genes that the labels give, or None if they hold no positions."""
    labels = table.labels
    if table.is_bed:
        return parse_bed_genes(labels, table.source)
    if ".bed" in Path(table.source).suffixes and labels.shape[1] == _N_FASTQTL_LABELS:
        # tensorQTL saves its data frames with the id, which is their index, before the position.
        return parse_bed_genes(labels.iloc[:, [1, 2, 3, 0]], table.source)
    if all(find_column(labels.columns, name) is not None for name in ("chrom", "start")):
        return parse_gene_table(labels, table.source, first_base=1)
    return None


def _is_bed(header: pd.Index) -> bool:
    return find_column(header[:1], "chrom") == 0 or header[0].lower().startswith("#chr")


def _find_label_columns(header: pd.Index, first_rows: Any) -> list[int]:
    """Return the indices of the columns that describe the rows. Outside a BED, ids come first."""
    if _is_bed(header):
        has_strand = all(
            len(row) > _N_QTLTOOLS_LABELS and row[_BED_STRAND_COLUMN] in ("+", "-", ".")
            for row in first_rows
        )
        n_labels = _N_QTLTOOLS_LABELS if has_strand else _N_FASTQTL_LABELS
        return list(range(min(len(header), n_labels)))
    id_column = find_column(header, "gene_id") or 0
    id_columns = [id_column]
    if header[0] == "" and id_column > 0:
        id_columns.append(0)  # row numbers
    # Only the leading columns are searched: in a transposed table, a gene can have such a name.
    leading_names = header[1 : 1 + len(_GENE_ANNOTATIONS)]
    matches = (find_column(leading_names, name) for name in _GENE_ANNOTATIONS)
    annotation_columns = [match + 1 for match in matches if match is not None]
    return id_columns + [column for column in annotation_columns if column not in id_columns]


def _find_value_columns(
    header: pd.Index, first_rows: Any, label_columns: list[int], known_samples: pd.Index
) -> list[int]:
    """Return the indices of the other columns, except any of text that no known sample names."""
    return [
        column
        for column in range(len(header))
        if column not in label_columns
        and (header[column] in known_samples or not _is_text(first_rows, column))
    ]


def _is_text(first_rows: Any, column: int) -> bool:
    """Tell whether a column's first rows hold words and nothing else, as remarks would."""
    has_word = False
    for row in first_rows:
        if column >= len(row) or row[column] in MISSING_SPELLINGS:
            continue
        if not isinstance(row[column], str) or not _WORD.match(row[column]):
            return False
        has_word = True
    return has_word
