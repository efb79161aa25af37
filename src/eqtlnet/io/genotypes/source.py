"""What every genotype format provides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.arrays import Array, Floats, Indices, offsets_of
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import LARGEST_POSITION

Chunk = TypeVar("Chunk")
Row = tuple[Any, ...]  # id, chromosome, position, ref, alt and dosages
MISSING_CALL = -9
DOSAGES_PER_CHUNK = 1 << 21
_FIXED_POINT = 10_000


@dataclass
class Chunks(Generic[Chunk]):
    """Consecutive runs of rows, kept in scratch space."""

    sizes: list[int] = field(default_factory=list)
    fetchers: list[Callable[[], Chunk]] = field(default_factory=list)

    def append(self, size: int, fetch: Callable[[], Chunk]) -> None:
        self.sizes.append(size)
        self.fetchers.append(fetch)

    def holding(self, rows: Indices) -> Iterator[tuple[Chunk, Indices | slice]]:
        """Yield each chunk that has some of the ascending ``rows``, and their places in it."""
        if len(rows) == 0:
            yield self.fetchers[0](), slice(0, 0)
        offsets = offsets_of(np.array(self.sizes))
        cuts = np.searchsorted(rows, offsets)
        for number in np.flatnonzero(np.diff(cuts)):
            own = rows[cuts[number] : cuts[number + 1]] - offsets[number]
            consecutive = own[-1] - own[0] + 1 == len(own)
            yield self.fetchers[number](), slice(own[0], own[-1] + 1) if consecutive else own


class Genotypes:
    """Biallelic variants, numbered from 0 in the file's order.

    Attributes
    ----------
    chromosomes
        The labels that the column ``chrom`` of ``labels`` numbers.
    left_out
        How many of the file's records are not among them, by reason.
    """

    def __init__(self, source: str, scratch: Scratch) -> None:
        self.source = source
        self.chromosomes: list[str] = []
        self.n_variants = 0
        self.left_out = Counter[str]()
        self.has_dosages = False
        self._scratch = scratch
        self._labels: Chunks[pa.Table] = Chunks()

    def labels(self, rows: Indices) -> "pa.Table":
        """Return ``variant_id chrom pos ref alt`` of ascending, distinct variant numbers."""
        parts = [
            chunk[places] if isinstance(places, slice) else chunk.take(places)
            for chunk, places in self._labels.holding(rows)
        ]
        return pa.concat_tables(parts)

    def label_frame(self, rows: Indices) -> pd.DataFrame:
        """Return ``labels`` as plain text and numbers."""
        frame = self.labels(rows).to_pandas().astype({"ref": object, "alt": object})
        return frame.assign(chrom=np.array(self.chromosomes, object)[frame["chrom"]])

    def loci(self) -> Iterator[tuple[Indices, Indices]]:
        """Yield the chromosome numbers and positions of all variants, a run at a time."""
        for chunk in self.label_chunks():
            yield chunk["chrom"].to_numpy(), chunk["pos"].to_numpy()

    def find(self, ids: Array) -> tuple[Indices, list[str]]:
        """Return the numbers and ids of the variants that have one of these ids."""
        wanted = pa.array(ids, pa.string())
        found = [pc.is_in(fetch()["variant_id"], wanted) for fetch in self._labels.fetchers]
        numbers = np.flatnonzero(np.concatenate(found))
        return numbers, self.labels(numbers)["variant_id"].to_pylist()

    def label_chunks(self) -> Iterator["pa.Table"]:
        """Yield the ``labels`` of all variants, a run at a time."""
        return (fetch() for fetch in self._labels.fetchers)

    def dosages(self, rows: Indices) -> Array:
        """Return copies of ``alt`` (variants, samples); a missing one is negative."""
        raise NotImplementedError

    def add_labels(
        self, variant_id: "pa.Array", chrom: "pa.Array", pos: Indices, alleles: "list[pa.Array]"
    ) -> None:
        """Append variants, with ``alleles`` as ref then alt."""
        if len(pos) == 0:
            return
        if not 0 <= pos.min() <= pos.max() <= LARGEST_POSITION:
            raise InputError(f"{self.source}: a variant's position is missing or out of range")
        unnamed = pc.is_in(variant_id, pa.array([".", ""]))
        if pc.any(unnamed).as_py():
            made = pc.binary_join_element_wise(chrom, pa.array(pos).cast("string"), *alleles, ":")
            variant_id = pc.if_else(unnamed, made, variant_id)
        encoded = pc.dictionary_encode(chrom)
        names = encoded.dictionary.to_pylist()
        known = dict.fromkeys([*self.chromosomes, *names])
        self.chromosomes = list(known)
        numbers = pd.Index(self.chromosomes).get_indexer(names).astype(np.int32)
        columns = [
            variant_id,
            numbers[encoded.indices.to_numpy()],
            pos.astype(np.int64, copy=False),
        ]
        columns += [pc.dictionary_encode(allele) for allele in alleles]
        table = pa.table(columns, names=["variant_id", "chrom", "pos", "ref", "alt"])
        self._labels.append(len(table), self._scratch.keep(table, table.nbytes))
        self.n_variants += len(table)


class StoredGenotypes(Genotypes):
    """Genotypes from a file that must be parsed from end to end, so it is parsed only once."""

    def __init__(self, source: str, scratch: Scratch) -> None:
        super().__init__(source, scratch)
        self._dosages: Chunks[Array] = Chunks()

    def add_rows(
        self,
        rows: Iterator[Row],
        n_samples: int,
        advance: Advance,
        stack: Callable[[Sequence[Any]], Array],
    ) -> None:
        """Append variants that come one at a time. ``stack`` joins their dosages."""
        while chunk := list(islice(rows, max(1, DOSAGES_PER_CHUNK // n_samples))):
            ids, chrom, pos, ref, alt, values = zip(*chunk, strict=True)
            variant_id, alleles = pa.array(ids), [pa.array(ref), pa.array(alt)]
            self.add_labels(variant_id, pa.array(chrom), np.array(pos), alleles)
            self.add_dosages(stack(values), variant_id)
            advance(len(chunk))

    def add_dosages(self, dosages: Array, variant_id: "pa.Array") -> None:
        """Check and append dosages (variants, samples), in which NaN or -9 is missing."""
        if len(dosages) == 0:
            return
        if dosages.dtype != np.int8:
            dosages = np.where(np.isnan(dosages), MISSING_CALL, dosages)
            wrong = ((dosages < 0) & (dosages != MISSING_CALL)) | (dosages > 2.01)
            if wrong.any():
                row, column = np.argwhere(wrong)[0]
                raise InputError(
                    f"{self.source}: variant {variant_id[row].as_py()!r} has the dosage "
                    f"{dosages[row, column]:g}; dosages run from 0 to 2, and a missing one is NA"
                )
            dosages = _compact(dosages)
        self.has_dosages |= dosages.dtype != np.int8
        self._dosages.append(len(dosages), self._scratch.keep(dosages, dosages.nbytes))

    def dosages(self, rows: Indices) -> Array:
        parts = [chunk[places] for chunk, places in self._dosages.holding(rows)]
        parts = [part / _FIXED_POINT if part.dtype == np.int16 else part for part in parts]
        return np.concatenate(parts, dtype=np.float64 if self.has_dosages else np.int8)


def _compact(dosages: Floats) -> Array:
    """Return the smallest exact form: calls, four decimals, or the numbers as they are."""
    calls = dosages.astype(np.int8, order="C")
    if (calls == dosages).all():
        return calls
    known = np.maximum(dosages, -1)
    fixed = np.rint(known * _FIXED_POINT).astype(np.int16, order="C")
    exact = ((fixed / _FIXED_POINT).astype(dosages.dtype) == known).all()
    return fixed if exact else np.ascontiguousarray(dosages)


class GenotypeFile(Protocol):
    """A source whose header has been read, which is quick."""

    source: str
    samples: pd.Index
    paths: list[Path]

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the variants, for the samples at these ascending places."""
