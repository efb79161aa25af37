"""Reads a table of ``variant_id chrom pos``, optionally ``ref alt``, and a column per donor."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.parsed import DOSAGES_PER_CHUNK, ParsedGenotypes
from eqtlnet.io.genotypes.ploidy import double_haploid_dosages
from eqtlnet.io.tables.columns import (
    as_ids,
    find_column,
    find_column_by_spelling,
    is_parquet,
    parse_floats,
    parse_positions,
    read_frame,
    require_column,
)
from eqtlnet.io.tables.text import MISSING_SPELLINGS, TextTable, numeric_matrix

# The spellings of the columns for the allele that the dosages count, and for the other allele.
_ALLELE_COLUMN_SPELLINGS = {
    "counted": ("counted", "countedallele", "effectallele", "codedallele", "a1", "ea"),
    "other": ("otherallele", "noneffectallele", "noncodedallele", "a2", "oa", "nea"),
}
_N_INSPECTED_ROWS = 50  # of a data frame, to tell a column of alleles from a donor's
# Rounding removes the floating-point error of 2 - dosage, so that a dosage with few decimals still
# has few, and is stored compactly.
_FLIPPED_DOSAGE_DECIMALS = 12


class GenotypeTable:
    """The ``GenotypeFile`` for delimited text, Parquet or a data frame, with a row per variant."""

    def __init__(self, table: Path | pd.DataFrame) -> None:
        self._table: TextTable | pd.DataFrame
        self.paths = [] if isinstance(table, pd.DataFrame) else [table]
        if isinstance(table, pd.DataFrame) or is_parquet(table):
            self.source, self._table = read_frame(table, "genotypes")
        else:
            self.source = str(table)
            self._table = TextTable(table)
        header = list(self._table.columns)
        self._label_columns = self._find_label_columns(header)
        named_columns = [column for column, name in enumerate(header) if name]
        self._sample_columns = np.setdiff1d(named_columns, list(self._label_columns.values()))
        self.samples = pd.Index(header, dtype=object)[self._sample_columns]

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the table as dosages of ``alt``, with X on the diploid scale where that is clear."""
        genotypes = ParsedGenotypes(self.source, scratch)
        for labels, dosages in self._chunks(self._sample_columns[samples].tolist()):
            labels = labels.set_axis(list(self._label_columns), axis=1)
            if "counted" in labels:
                labels, dosages = self._orient_to_alt(labels, dosages)
            variant_id = _string_column(labels, "variant_id")
            genotypes.add_labels(
                variant_id,
                chrom=_string_column(labels, "chrom"),
                pos=parse_positions(labels["pos"], self.source),
                ref=_string_column(labels, "ref"),
                alt=_string_column(labels, "alt"),
            )
            genotypes.add_dosages(dosages, variant_id)
            advance(len(labels))
        if genotypes.has_dosages:
            return double_haploid_dosages(genotypes, require_ploidy=False)
        return genotypes

    def _find_label_columns(self, header: list[str]) -> dict[str, int]:
        """Return the index of each column that describes the variants, by its standard name.

        These include the columns ``COUNTED`` and ``(C)M`` of PLINK's .traw format.
        """
        required = ("variant_id", "chrom", "pos")
        columns = {name: require_column(header, name, self.source) for name in required}
        for name in ("ref", "alt"):
            column = find_column(header, name)
            if column is not None:
                columns[name] = column
        for name, spellings in _ALLELE_COLUMN_SPELLINGS.items():
            column = find_column_by_spelling(header, spellings)
            # A donor can be named A1 too, so the column's contents decide.
            if column is not None and (header[column] == "COUNTED" or self._has_letters(column)):
                columns[name] = column
        if "(C)M" in header:
            columns["centimorgans"] = header.index("(C)M")
        return columns

    def _has_letters(self, column: int) -> bool:
        """Tell whether a column's first rows hold letters, as alleles do and dosages do not."""
        if isinstance(self._table, TextTable):
            values = [row[column] for row in self._table.first_rows if column < len(row)]
        else:
            values = as_ids(self._table.iloc[:_N_INSPECTED_ROWS, column])
        return any(value.isalpha() and value not in MISSING_SPELLINGS for value in values)

    def _orient_to_alt(self, labels: pd.DataFrame, dosages: Floats) -> tuple[pd.DataFrame, Floats]:
        """Fill in ``ref`` and ``alt`` from the counted allele, and flip dosages that count ref."""
        counted = labels["counted"]
        if "alt" not in labels:
            other_allele = labels.get("other", labels.get("ref", "."))
            return labels.assign(ref=other_allele, alt=counted), dosages
        counts_alt = counted == labels["alt"]
        inferred_ref = counted.mask(counts_alt, labels.get("other", "."))
        ref = labels.get("ref", inferred_ref)
        counts_neither = ~counts_alt & (counted != ref)
        if counts_neither.any():
            variant = quote_examples(labels["variant_id"][counts_neither], 1)
            raise InputError(
                f"{self.source}: variant {variant} counts an "
                "allele that is neither its ref nor its alt"
            )
        is_flipped = ~counts_alt.to_numpy()[:, None] & (dosages >= 0) & (dosages <= 2)
        flipped = (2 - dosages).round(_FLIPPED_DOSAGE_DECIMALS)
        return labels.assign(ref=ref), np.where(is_flipped, flipped, dosages)

    def _chunks(self, sample_columns: list[int]) -> Iterator[tuple[pd.DataFrame, Floats]]:
        """Yield the labels and the dosages (variants, samples) of each chunk of rows."""
        label_columns = list(self._label_columns.values())
        if isinstance(self._table, TextTable):
            unused = set(range(len(self._table.columns))) - {*label_columns, *sample_columns}
            # The columns of a text table's chunks are named after their indices.
            sample_keys = [str(column) for column in sample_columns]
            label_keys = [str(column) for column in label_columns]
            for chunk in self._table.chunks(float_columns=sample_columns, unused_columns=unused):
                dosages = numeric_matrix(chunk.select(sample_keys))
                yield chunk.select(label_keys).to_pandas(), dosages
        else:
            for rows in chunk_slices(len(self._table), DOSAGES_PER_CHUNK // len(sample_columns)):
                frame = self._table.iloc[rows]
                labels = frame.iloc[:, label_columns]
                yield labels, parse_floats(frame.iloc[:, sample_columns], self.source)


def _string_column(labels: pd.DataFrame, name: str) -> "pa.Array":
    """Return a column as Arrow strings, which are all "." if the table lacks the column."""
    values = labels.get(name, ["."] * len(labels))
    return pa.array(as_ids(values), pa.string())
