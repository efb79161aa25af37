"""Reads genotypes that are split by variants over several files, such as one per chromosome."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.base import MISSING_CALL, GenotypeFile, Genotypes
from eqtlnet.io.genotypes.chunks import ChunkedRows


class MultiFile:
    """The ``GenotypeFile`` for several files, whose variants follow one another.

    Its samples are those that more than half of the files have. A sample's calls are missing in any
    file that lacks it, as the file for Y may lack the women.
    """

    def __init__(self, files: list[GenotypeFile]) -> None:
        self._files = files
        self.source = f"{files[0].source} and {len(files) - 1} more"
        self.paths = [path for file in files for path in file.paths]
        file_counts = Counter(sample for file in files for sample in file.samples)
        in_majority = [sample for sample, count in file_counts.items() if 2 * count > len(files)]
        self.samples = pd.Index(in_majority, object)
        if self.samples.empty:
            raise InputError(f"{self.source}: share no samples; they must be split by variants")

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read every file, matching its samples by id."""
        genotypes = _ConcatenatedGenotypes(self.source, scratch)
        for file in self._files:
            file_indices = file.samples.get_indexer(self.samples[samples])
            is_in_file = file_indices >= 0
            if not is_in_file.any():
                raise InputError(f"{file.source}: has none of the donors")
            loaded_samples = np.sort(file_indices[is_in_file])
            columns = np.where(is_in_file, loaded_samples.searchsorted(file_indices), -1)
            genotypes.append(_LoadedFile(file.load(loaded_samples, scratch, advance), columns))
        return genotypes


class _LoadedFile(NamedTuple):
    """One file's genotypes, and how its samples line up with those of the whole input."""

    genotypes: Genotypes
    columns: Indices  # each sample's column in the file's dosages, or -1 if the file lacks it

    def dosages(self, rows: Indices | slice) -> Array:
        """Return the dosages of the file's ``rows``, with a column for each sample of the input."""
        if isinstance(rows, slice):
            rows = np.arange(rows.start, rows.stop)
        dosages = self.genotypes.dosages(rows)
        if not np.array_equal(self.columns, np.arange(dosages.shape[1])):
            dosages = dosages.take(self.columns, axis=1)
            dosages[:, self.columns < 0] = MISSING_CALL
        return dosages


class _ConcatenatedGenotypes(Genotypes):
    """The variants of several files, numbered consecutively."""

    def __init__(self, source: str, scratch: Scratch) -> None:
        super().__init__(source, scratch)
        self._files: ChunkedRows[_LoadedFile] = ChunkedRows()
        self._source_by_first_variant: dict[tuple[object, ...], str] = {}

    def append(self, file: _LoadedFile) -> None:
        """Add a file's variants after those of the earlier files."""
        genotypes = file.genotypes
        self.exclusion_counts += genotypes.exclusion_counts
        if genotypes.n_variants == 0:
            return
        self._refuse_repeated_file(genotypes)
        chromosome_indices = self._register_chromosomes(genotypes.chromosomes)
        for labels in genotypes.label_chunks():
            chrom = pa.array(chromosome_indices[labels["chrom"].to_numpy()])
            self._store_labels(labels.set_column(1, "chrom", chrom))
        self._files.append(genotypes.n_variants, lambda: file)
        self.n_variants += genotypes.n_variants
        self.has_dosages |= genotypes.has_dosages

    def dosages(self, rows: Indices) -> Array:
        """Return the dosages as float64, or as int8 if these are all hard calls."""
        parts = [file.dosages(file_rows) for file, file_rows in self._files.locate(rows)]
        if self.has_dosages:
            return np.concatenate(parts, dtype=np.float64)
        # A .pgen gives floats even for hard calls, and is only sampled for fractional dosages.
        dosages = np.concatenate(parts)
        calls = dosages.astype(np.int8, copy=False)
        return calls if calls is dosages or np.array_equal(calls, dosages) else dosages

    def _refuse_repeated_file(self, genotypes: Genotypes) -> None:
        """Refuse a file that starts as an earlier one does, as a copy in another format would."""
        labels = genotypes.label_frame(np.arange(1))
        first_variant = tuple(labels[["chrom", "pos", "ref", "alt"]].iloc[0])
        first_source = self._source_by_first_variant.setdefault(first_variant, genotypes.source)
        if first_source != genotypes.source:
            raise InputError(
                f"{genotypes.source}: starts with the same variant as {first_source}; give only one"
            )
