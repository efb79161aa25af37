"""Writes tested pairs to Parquet. Ids stay integers until they are written."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from eqtlnet.arrays import Indices
from eqtlnet.execute.files import draft_of
from eqtlnet.scan.pairs import Associations

_ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class PairLabels:
    """What the numbers of genes and variants stand for, and those of other ``coded`` columns."""

    gene_ids: "pa.Array"
    chromosomes: "pa.Array"
    variants: Callable[[Indices], "pa.Table"]
    coded: Mapping[str, "pa.Array"] = field(default_factory=dict)


class PairWriter:
    """One part of a table of pairs. The file appears on closing, if there are rows."""

    def __init__(self, path: Path, schema: "pa.Schema", labels: PairLabels) -> None:
        self._path, self._schema, self._labels = path, schema, labels
        self._draft = draft_of(path)
        self._waiting: dict[str, list[Associations]] = defaultdict(list)
        self._n_waiting = 0
        self._file: pq.ParquetWriter | None = None

    def add(self, group: str, pairs: Associations) -> None:
        if len(pairs):
            self._waiting[group].append(pairs)
            self._n_waiting += len(pairs)
        if self._n_waiting >= _ROWS_AT_ONCE:
            self._flush()

    def close(self) -> None:
        self._flush()
        if self._file is not None:
            self._file.close()
            self._draft.replace(self._path)

    def _flush(self) -> None:
        for group in list(self._waiting):
            table = self._table(group, Associations.concatenate(self._waiting.pop(group)))
            self._file = self._file or _open(self._draft, self._schema)
            self._file.write_table(table)
        self._n_waiting = 0

    def _table(self, group: str, pairs: Associations) -> "pa.Table":
        genes, gene = _renumber(pairs.gene)
        numbers, variant = _renumber(pairs.variant)
        labels = self._labels.variants(numbers).combine_chunks()
        columns = {
            "group": _coded(np.zeros(len(pairs), np.int32), pa.array([group])),
            "gene_id": _coded(gene, self._labels.gene_ids.take(genes)),
            "variant_id": _coded(variant, labels["variant_id"].chunk(0)),
            "chrom": _coded(labels["chrom"].to_numpy()[variant], self._labels.chromosomes),
            "pos": labels["pos"].to_numpy()[variant],
            "ref": labels["ref"].take(variant),
            "alt": labels["alt"].take(variant),
        }
        columns = pairs.columns | columns
        for name, values in self._labels.coded.items():
            columns[name] = _coded(columns[name], values)
        # A missing value takes no room in the file, and NaN does.
        for name in (each.name for each in self._schema if each.nullable):
            columns[name] = pa.array(columns[name], from_pandas=True)
        return pa.table(columns, self._schema)


@contextmanager
def single_file_writer(path: Path, schema: "pa.Schema", labels: PairLabels) -> Iterator[PairWriter]:
    """Yield the writer of a table that is one file, with or without rows."""
    writer = PairWriter(path, schema, labels)
    _open(path, schema).close()
    yield writer
    writer.close()


def keep_only_parts(folder: Path, schema: "pa.Schema", parts: Collection[str]) -> None:
    """Keep only these parts of a table, since an earlier attempt may have cut it up otherwise.

    A table with no rows gets one empty part, so that it opens with its columns.
    """
    for path in list(folder.iterdir()):
        if path.name not in parts:
            path.unlink(missing_ok=True)
    if not any(folder.iterdir()):
        _open(folder / "part-empty.parquet", schema).close()


def _open(path: Path, schema: "pa.Schema") -> "pq.ParquetWriter":
    # Floats do not compress, and Arrow's own schema would make readers build huge categoricals.
    coded = [each.name for each in schema if pa.types.is_dictionary(each.type)]
    steady = [each.name for each in schema if pa.types.is_integer(each.type)]
    return pq.ParquetWriter(
        path,
        schema,
        compression="none",
        use_dictionary=coded if "df" in steady else [*coded, "df"],
        column_encoding=dict.fromkeys(steady, "DELTA_BINARY_PACKED"),
        write_statistics=["pos"],
        write_batch_size=1 << 15,
        store_schema=False,
    )


def _coded(codes: Indices, values: "pa.Array") -> "pa.Array":
    return pa.DictionaryArray.from_arrays(codes, values, safe=False)


def _renumber(numbers: Indices) -> tuple[Indices, Indices]:
    """Return the distinct numbers and each one's place among them, without sorting."""
    lowest = numbers.min()
    shifted = numbers - lowest
    present = np.zeros(shifted.max() + 1, bool)
    present[shifted] = True
    return lowest + np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[shifted]
