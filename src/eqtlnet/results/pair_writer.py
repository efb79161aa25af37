"""Writes tested pairs of a gene and a variant to Parquet.

Genes and variants stay integers until the last moment, and are then written as dictionary columns,
so that no string is ever made for a row.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import Indices
from eqtlnet.execute.files import draft_path
from eqtlnet.scan.pairs import Associations

_MAX_BUFFERED_ROWS = 200_000  # that are buffered before they are written


@dataclass(frozen=True)
class PairLabels:
    """What the integers in a table of pairs stand for.

    Attributes
    ----------
    gene_ids, chromosomes
        The genes' ids and the chromosomes' names, by index.
    variants
        A function from variants' indices to a table of their ``variant_id``, ``chrom`` (an index),
        ``pos``, ``ref`` and ``alt``.
    coded
        The labels of any other columns that hold indices, by column.
    """

    gene_ids: "pa.Array"
    chromosomes: "pa.Array"
    variants: Callable[[Indices], "pa.Table"]
    coded: Mapping[str, "pa.Array"] = field(default_factory=dict)


class PairWriter:
    """Writes one file of a table of pairs. The file appears on closing, and only if it has rows."""

    def __init__(self, path: Path, schema: "pa.Schema", labels: PairLabels) -> None:
        self._path = path
        self._schema = schema
        self._labels = labels
        self._draft = draft_path(path)
        self._buffered: dict[str, list[Associations]] = defaultdict(list)  # by group
        self._n_buffered = 0
        self._file: pq.ParquetWriter | None = None

    def add(self, group: str, pairs: Associations) -> None:
        """Append some of a group's pairs."""
        if len(pairs):
            self._buffered[group].append(pairs)
            self._n_buffered += len(pairs)
        if self._n_buffered >= _MAX_BUFFERED_ROWS:
            self._flush()

    def close(self) -> None:
        """Write the remaining rows, and give the file its name."""
        self._flush()
        if self._file is not None:
            self._file.close()
            self._draft.replace(self._path)

    def _flush(self) -> None:
        """Write the buffered rows, one group at a time."""
        for group in list(self._buffered):
            table = self._to_table(group, Associations.concatenate(self._buffered.pop(group)))
            if self._file is None:
                self._file = _open_parquet(self._draft, self._schema)
            self._file.write_table(table)
        self._n_buffered = 0

    def _to_table(self, group: str, pairs: Associations) -> "pa.Table":
        """Attach the labels to a group's pairs."""
        labels = self._labels
        genes, gene_codes = _unique_with_inverse(pairs.gene)
        variants, variant_codes = _unique_with_inverse(pairs.variant)
        variant_labels = labels.variants(variants).combine_chunks()
        chromosome_codes = variant_labels["chrom"].to_numpy()[variant_codes]
        columns = {
            **pairs.columns,
            "group": _dictionary_column(np.zeros(len(pairs), np.int32), pa.array([group])),
            "gene_id": _dictionary_column(gene_codes, labels.gene_ids.take(genes)),
            "variant_id": _dictionary_column(variant_codes, variant_labels["variant_id"].chunk(0)),
            "chrom": _dictionary_column(chromosome_codes, labels.chromosomes),
            "pos": variant_labels["pos"].to_numpy()[variant_codes],
            "ref": variant_labels["ref"].take(variant_codes),
            "alt": variant_labels["alt"].take(variant_codes),
        }
        for name, values in labels.coded.items():
            columns[name] = _dictionary_column(columns[name], values)
        for column in self._schema:
            if column.nullable:  # NaN becomes null, which takes no space in the file
                columns[column.name] = pa.array(columns[column.name], from_pandas=True)
        return pa.table(columns, self._schema)


@contextmanager
def single_file_writer(path: Path, schema: "pa.Schema", labels: PairLabels) -> Iterator[PairWriter]:
    """Yield the writer of a table that is a single file, which exists even if it gets no rows."""
    writer = PairWriter(path, schema, labels)
    _open_parquet(path, schema).close()
    yield writer
    writer.close()


def keep_only_parts(folder: Path, schema: "pa.Schema", parts: Collection[str]) -> None:
    """Delete all but these parts of a table, since an earlier attempt may have cut it otherwise.

    A table with no rows gets one empty part, so that it opens with its columns.
    """
    for path in list(folder.iterdir()):
        if path.name not in parts:
            path.unlink(missing_ok=True)
    if not any(folder.iterdir()):
        _open_parquet(folder / "part-empty.parquet", schema).close()


def _open_parquet(path: Path, schema: "pa.Schema") -> "pq.ParquetWriter":
    """Open a file for writing, with the encodings that suit a table of pairs."""
    dictionary_columns = [column.name for column in schema if pa.types.is_dictionary(column.type)]
    integer_columns = [column.name for column in schema if pa.types.is_integer(column.type)]
    if "df" not in integer_columns:  # as a float, it still has few distinct values
        dictionary_columns.append("df")
    return pq.ParquetWriter(
        path,
        schema,
        compression="none",  # floats do not compress
        use_dictionary=dictionary_columns,
        column_encoding=dict.fromkeys(integer_columns, "DELTA_BINARY_PACKED"),
        write_statistics=["pos"],
        write_batch_size=1 << 15,
        store_schema=False,  # Arrow's schema would make readers build huge categoricals
    )


def _dictionary_column(codes: Indices, values: "pa.Array") -> "pa.Array":
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)


def _unique_with_inverse(indices: Indices) -> tuple[Indices, Indices]:
    """Return what ``np.unique(indices, return_inverse=True)`` does, but without sorting."""
    lowest = indices.min()
    shifted = indices - lowest
    is_present = np.zeros(shifted.max() + 1, bool)
    is_present[shifted] = True
    codes = np.cumsum(is_present, dtype=np.int32) - 1
    return lowest + np.flatnonzero(is_present), codes[shifted]
