"""A table of ``variant_id chrom pos``, optionally ``ref alt``, then a column per donor."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import (
    as_ids,
    find_column,
    frame_numbers,
    is_parquet,
    positions,
    read_frame,
    require_column,
)
from eqtlnet.io.genotypes.source import DOSAGES_PER_CHUNK, Genotypes, StoredGenotypes
from eqtlnet.io.text import TextTable, numeric_matrix


class GenotypeTable:
    def __init__(self, table: Path | pd.DataFrame) -> None:
        self._table: TextTable | pd.DataFrame
        self.paths = [] if isinstance(table, pd.DataFrame) else [table]
        if isinstance(table, pd.DataFrame) or is_parquet(table):
            self.source, self._table = read_frame(table, "genotypes")
        else:
            self.source, self._table = str(table), TextTable(table)
        columns = list(self._table.columns)
        required = ("variant_id", "chrom", "pos")
        self._labels = {name: require_column(columns, name, self.source) for name in required}
        for name in ("ref", "alt"):
            if (place := find_column(columns, name)) is not None:
                self._labels[name] = place
        named = [place for place, name in enumerate(columns) if name]
        self._sample_places = np.setdiff1d(named, list(self._labels.values()))
        self.samples = pd.Index(columns, dtype=object)[self._sample_places]

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = StoredGenotypes(self.source, scratch)
        for labels, dosages in self._chunks(self._sample_places[samples].tolist()):
            labels = labels.set_axis(list(self._labels), axis=1)
            variant_id, chrom, ref, alt = (
                pa.array(as_ids(labels.get(name, ["."] * len(labels))), pa.string())
                for name in ("variant_id", "chrom", "ref", "alt")
            )
            genotypes.add_labels(
                variant_id, chrom, positions(labels["pos"], self.source), [ref, alt]
            )
            genotypes.add_dosages(dosages, variant_id)
            advance(len(labels))
        return genotypes

    def _chunks(self, samples: list[int]) -> Iterator[tuple[pd.DataFrame, Floats]]:
        labels = list(self._labels.values())
        if isinstance(self._table, TextTable):
            unused = set(range(len(self._table.columns))) - {*labels, *samples}
            for chunk in self._table.chunks(numeric=samples, unused=unused):
                dosages = numeric_matrix(chunk.select([str(place) for place in samples]))
                yield chunk.select([str(place) for place in labels]).to_pandas(), dosages
            return
        for rows in slices(len(self._table), DOSAGES_PER_CHUNK // len(samples)):
            frame = self._table.iloc[rows]
            yield frame.iloc[:, labels], frame_numbers(frame.iloc[:, samples], self.source)
