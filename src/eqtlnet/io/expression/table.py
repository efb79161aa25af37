"""Phenotype BEDs, and tables of genes by samples."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.io.columns import (
    as_ids,
    find_column,
    frame_numbers,
    is_parquet,
    read_frame,
    require_unique,
)
from eqtlnet.io.expression.blocks import blocks_of
from eqtlnet.io.expression.record import Expression
from eqtlnet.io.genes import bed_genes, gene_table
from eqtlnet.io.text import MISSING, TextTable, numeric_matrix

_ABOUT_GENES = "gene_name", "chrom", "start", "end", "strand", "gene_type", "tss"


def from_table(table: Path | pd.DataFrame, known: pd.Index) -> Expression:
    if isinstance(table, pd.DataFrame) or is_parquet(table):
        source, frame = read_frame(table, "expression")
        columns = frame.columns
        places, numeric = _label_columns(columns, frame.head(50).to_numpy(), known)
        labels, values = frame.iloc[:, places], frame_numbers(frame.iloc[:, numeric], source)
    else:
        text = TextTable(table)
        source, columns = str(text.path), pd.Index(text.columns, dtype=object)
        places, numeric = _label_columns(columns, text.first_rows, known)
        rows = text.read(numeric)
        labels, values = rows.select(places).to_pandas(), numeric_matrix(rows.select(numeric))
    is_bed, positions = _is_bed(columns), None
    genes = as_ids(labels.iloc[:, 3 if is_bed and len(places) > 3 else 0])
    samples = columns[numeric]
    labels = labels.set_axis(["gene_id", *columns[places[1:]]], axis=1)
    if is_bed or (".bed" in Path(source).suffixes and len(places) == 4):
        # tensorQTL's frames have the id, which is their index, before the position.
        positions = bed_genes(labels if is_bed else labels.iloc[:, [1, 2, 3, 0]], source)
    elif None not in (find_column(labels.columns, name) for name in ("chrom", "start")):
        positions = gene_table(labels, source, first_base=1)
    elif genes.isin(known).sum() > samples.isin(known).sum():
        genes, samples, values = samples, genes, values.T
    require_unique(samples, "sample", source)
    return Expression(
        source,
        pd.DataFrame(index=samples),
        genes,
        lambda: blocks_of(values.T, source),
        paths=[] if isinstance(table, pd.DataFrame) else [table],
        is_table=True,
        positions=positions,
    )


def _is_bed(columns: pd.Index) -> bool:
    return find_column(columns[:1], "chrom") == 0 or columns[0].lower().startswith("#chr")


def _label_columns(
    columns: pd.Index, first_rows: Any, known: pd.Index
) -> tuple[list[int], list[int]]:
    """Return the places of the labels, with a plain table's gene ids first, and of the values."""
    if _is_bed(columns):
        # QTLtools adds a group and a strand to FastQTL's four columns.
        has_strand = all(len(row) > 6 and row[5] in ("+", "-", ".") for row in first_rows)
        labels = list(range(min(len(columns), 6 if has_strand else 4)))
    else:
        labels = [find_column(columns, "gene_id") or 0]
        labels += [0] * (columns[0] == "" and labels[0] > 0)  # row numbers
        # Where the columns are genes, one of them can have such a name.
        about = (find_column(columns[1:8], name) for name in _ABOUT_GENES)
        labels += [place + 1 for place in about if place is not None and place + 1 not in labels]
    others = (place for place in range(len(columns)) if place not in labels)
    return labels, [k for k in others if columns[k] in known or not _is_text(first_rows, k)]


def _is_text(first_rows: Any, place: int) -> bool:
    """As in a column of remarks."""
    cells = (row[place] for row in first_rows if place < len(row) and row[place] not in MISSING)
    is_word = (isinstance(k, str) and bool(re.match(r"(?i)(?!inf)[^\W\d]", k)) for k in cells)
    return next(is_word, False) and all(is_word)
