"""A table of ``variant_id chrom pos``, optionally ``ref alt``, then a column per donor."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.errors import InputError, examples
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import (
    as_ids,
    find_column,
    find_spelt,
    frame_numbers,
    is_parquet,
    positions,
    read_frame,
    require_column,
)
from eqtlnet.io.genotypes.ploidy import with_single_copies_doubled
from eqtlnet.io.genotypes.source import DOSAGES_PER_CHUNK, Genotypes, StoredGenotypes
from eqtlnet.io.text import MISSING, TextTable, numeric_matrix

_ALLELE_COLUMNS = {
    "counted": ("counted", "countedallele", "effectallele", "codedallele", "a1", "ea"),
    "other": ("otherallele", "noneffectallele", "noncodedallele", "a2", "oa", "nea"),
}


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
        self._find_counted_allele(columns)
        named = [place for place, name in enumerate(columns) if name]
        self._sample_places = np.setdiff1d(named, list(self._labels.values()))
        self.samples = pd.Index(columns, dtype=object)[self._sample_places]

    def _find_counted_allele(self, columns: list[str]) -> None:
        """Note the columns that say which allele is counted, as a .traw's COUNTED does."""
        for name, spellings in _ALLELE_COLUMNS.items():
            place = find_spelt(columns, spellings)
            # A donor can be named A1 too.
            if place is not None and (columns[place] == "COUNTED" or self._holds_letters(place)):
                self._labels[name] = place
        if "(C)M" in columns:
            self._labels["centimorgans"] = columns.index("(C)M")

    def _holds_letters(self, place: int) -> bool:
        if isinstance(self._table, TextTable):
            cells = [row[place] for row in self._table.first_rows if place < len(row)]
        else:
            cells = as_ids(self._table.iloc[:50, place])
        return any(cell.isalpha() and cell not in MISSING for cell in cells)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = StoredGenotypes(self.source, scratch)
        for labels, dosages in self._chunks(self._sample_places[samples].tolist()):
            labels = labels.set_axis(list(self._labels), axis=1)
            if "counted" in labels:
                labels, dosages = self._as_copies_of_alt(labels, dosages)
            variant_id, chrom, ref, alt = (
                pa.array(as_ids(labels.get(name, ["."] * len(labels))), pa.string())
                for name in ("variant_id", "chrom", "ref", "alt")
            )
            genotypes.add_labels(
                variant_id, chrom, positions(labels["pos"], self.source), [ref, alt]
            )
            genotypes.add_dosages(dosages, variant_id)
            advance(len(labels))
        if genotypes.has_dosages:
            return with_single_copies_doubled(genotypes, must_tell=False)
        return genotypes

    def _as_copies_of_alt(
        self, labels: pd.DataFrame, dosages: Floats
    ) -> tuple[pd.DataFrame, Floats]:
        """Fill in ref and alt from the counted allele, and turn the dosages that count ref."""
        counted = labels["counted"]
        if "alt" not in labels:
            other = labels.get("other", labels.get("ref", "."))
            return labels.assign(ref=other, alt=counted), dosages
        counts_alt = counted == labels["alt"]
        ref = labels.get("ref", counted.mask(counts_alt, labels.get("other", ".")))
        if (is_neither := ~counts_alt & (counted != ref)).any():
            raise InputError(
                f"{self.source}: variant {examples(labels['variant_id'][is_neither], 1)} counts an "
                "allele that is neither its ref nor its alt"
            )
        is_turned = ~counts_alt.to_numpy()[:, None] & (dosages >= 0) & (dosages <= 2)
        # Rounding keeps 2 - 0.1 a number of few decimals, which is stored compactly.
        return labels.assign(ref=ref), np.where(is_turned, (2 - dosages).round(12), dosages)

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
