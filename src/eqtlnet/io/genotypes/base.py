"""The two interfaces that every genotype format implements: an opened file, and its variants."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.chunks import ChunkedRows
from eqtlnet.io.tables.columns import MAX_POSITION

MISSING_CALL = -9  # as pgenlib codes it


class Genotypes:
    """Biallelic variants, numbered from 0 in the file's order.

    This base class stores the variants' labels: id, chromosome, position and alleles. Subclasses
    provide the dosages. Every method that takes ``rows`` expects distinct variant numbers in
    ascending order.

    Attributes
    ----------
    source
        The name of the input, for messages.
    chromosomes
        The chromosomes' names as the file spells them. The labels' column ``chrom`` indexes this.
    n_variants
        The number of variants.
    exclusion_counts
        The number of the file's records that were excluded while reading, by reason.
    has_dosages
        Whether some genotypes are fractional, as opposed to hard calls.
    """

    def __init__(self, source: str, scratch: Scratch) -> None:
        self.source = source
        self.chromosomes: list[str] = []
        self.n_variants = 0
        self.exclusion_counts = Counter[str]()
        self.has_dosages = False
        self._scratch = scratch
        self._labels: ChunkedRows[pa.Table] = ChunkedRows()

    def dosages(self, rows: Indices) -> Array:
        """Return the number of ``alt`` alleles (variants, samples), negative where missing."""
        raise NotImplementedError

    def dosages_in_any_order(self, rows: Indices) -> Array:
        """Return `dosages` for rows that need not ascend, and may repeat."""
        distinct_rows, original_order = np.unique(rows, return_inverse=True)
        return self.dosages(distinct_rows)[original_order]

    def labels(self, rows: Indices) -> "pa.Table":
        """Return ``variant_id chrom pos ref alt`` in Arrow, with ``chrom`` as an index."""
        tables = [
            chunk[local_rows] if isinstance(local_rows, slice) else chunk.take(local_rows)
            for chunk, local_rows in self._labels.locate(rows)
        ]
        return pa.concat_tables(tables)

    def label_frame(self, rows: Indices) -> pd.DataFrame:
        """Return ``variant_id chrom pos ref alt`` in pandas, with chromosomes and alleles named."""
        frame = self.labels(rows).to_pandas().astype({"ref": object, "alt": object})
        return frame.assign(chrom=np.array(self.chromosomes, object)[frame["chrom"]])

    def label_chunks(self) -> Iterator["pa.Table"]:
        """Yield the labels of all variants, a chunk at a time."""
        return iter(self._labels)

    def position_chunks(self) -> Iterator[tuple[Indices, Indices]]:
        """Yield the chromosome indices and base positions of all variants, a chunk at a time."""
        for chunk in self.label_chunks():
            yield chunk["chrom"].to_numpy(), chunk["pos"].to_numpy()

    def find_by_id(self, ids: Array) -> tuple[Indices, list[str]]:
        """Look up variants by id.

        Returns
        -------
        rows
            The ascending numbers of all variants that have one of the ``ids``.
        matched_ids
            The id of each of those variants.
        """
        query = pa.array(ids, pa.string())
        is_match = [pc.is_in(chunk["variant_id"], query) for chunk in self.label_chunks()]
        rows = np.flatnonzero(np.concatenate(is_match))
        return rows, self.labels(rows)["variant_id"].to_pylist()

    def add_labels(
        self,
        variant_id: "pa.Array",
        chrom: "pa.Array",
        pos: Indices,
        ref: "pa.Array",
        alt: "pa.Array",
    ) -> None:
        """Append the labels of more variants. A missing id becomes ``chrom:pos:ref:alt``."""
        if len(pos) == 0:
            return
        if not 0 <= pos.min() <= pos.max() <= MAX_POSITION:
            raise InputError(f"{self.source}: a variant's position is missing or out of range")
        is_unnamed = pc.is_in(variant_id, pa.array([".", ""]))
        if pc.any(is_unnamed).as_py():
            pos_text = pa.array(pos).cast("string")
            default_id = pc.binary_join_element_wise(chrom, pos_text, ref, alt, ":")
            variant_id = pc.if_else(is_unnamed, default_id, variant_id)
        encoded_chrom = pc.dictionary_encode(chrom)
        chromosome_indices = self._register_chromosomes(encoded_chrom.dictionary.to_pylist())
        columns = {
            "variant_id": variant_id,
            "chrom": chromosome_indices[encoded_chrom.indices.to_numpy()],
            "pos": pos.astype(np.int64, copy=False),
            "ref": pc.dictionary_encode(ref),
            "alt": pc.dictionary_encode(alt),
        }
        self._store_labels(pa.table(columns))
        self.n_variants += len(pos)

    def _register_chromosomes(self, names: list[str]) -> Indices:
        """Add any new names to ``chromosomes``, and return the index there of every name."""
        self.chromosomes = list(dict.fromkeys([*self.chromosomes, *names]))
        return pd.Index(self.chromosomes).get_indexer(names).astype(np.int32)

    def _store_labels(self, labels: "pa.Table") -> None:
        self._labels.append(len(labels), self._scratch.store(labels, labels.nbytes))


class GenotypeFile(Protocol):
    """A genotype input of which only the header has been read, so that opening it is quick.

    Attributes
    ----------
    source
        The name of the input, for messages.
    samples
        The samples' ids, in the file's order.
    paths
        Every file that the input consists of. A data frame has none.
    """

    source: str
    samples: pd.Index
    paths: list[Path]

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the variants, for the samples at these ascending indices.

        What was parsed is stored in ``scratch``. ``advance`` is called with each count of variants
        that have been read.
        """
