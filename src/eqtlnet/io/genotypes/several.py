"""Several files as one, such as a file per chromosome."""

from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.source import MISSING_CALL, Chunks, GenotypeFile, Genotypes


class SeveralFiles:
    """A sample must be in most of the files. In the others, such as Y's, its calls are missing."""

    def __init__(self, files: list[GenotypeFile]) -> None:
        self._files, self.source = files, f"{files[0].source} and {len(files) - 1} more"
        self.paths = [path for file in files for path in file.paths]
        counts = Counter(sample for file in files for sample in file.samples)
        self.samples = pd.Index([k for k, n in counts.items() if 2 * n > len(files)], object)
        if self.samples.empty:
            raise InputError(f"{self.source}: share no samples; they must be split by variants")

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        joined = _Joined(self.source, scratch)
        for file in self._files:
            places = file.samples.get_indexer(self.samples[samples])
            if len(own := np.sort(places[places >= 0])) == 0:
                raise InputError(f"{file.source}: has none of the donors")
            joined.add(
                file.load(own, scratch, advance), np.where(places < 0, -1, own.searchsorted(places))
            )
        return joined


class _Joined(Genotypes):
    def __init__(self, source: str, scratch: Scratch) -> None:
        super().__init__(source, scratch)
        self._parts = Chunks[tuple[Genotypes, Indices]]()
        self._first_variants: dict[tuple[object, ...], str] = {}

    def add(self, part: Genotypes, columns: Indices) -> None:
        """``columns`` are the samples' places in the part, or -1."""
        self.left_out += part.left_out
        if part.n_variants == 0:
            return
        first = tuple(part.label_frame(np.arange(1)).iloc[0, 1:])
        if (other := self._first_variants.setdefault(first, part.source)) != part.source:
            raise InputError(
                f"{part.source}: starts with the same variant as {other}; give only one"
            )
        self.chromosomes = list(dict.fromkeys([*self.chromosomes, *part.chromosomes]))
        numbers = pd.Index(self.chromosomes).get_indexer(part.chromosomes).astype(np.int32)
        for labels in part.label_chunks():
            labels = labels.set_column(1, "chrom", pa.array(numbers[labels["chrom"].to_numpy()]))
            self._labels.append(len(labels), self._scratch.keep(labels, labels.nbytes))
        self._parts.append(part.n_variants, lambda: (part, columns))
        self.n_variants += part.n_variants
        self.has_dosages |= part.has_dosages

    def dosages(self, rows: Indices) -> Array:
        found = []
        for (part, columns), own in self._parts.holding(rows):
            dosages = part.dosages(
                np.arange(own.start, own.stop) if isinstance(own, slice) else own
            )
            if not np.array_equal(columns, np.arange(dosages.shape[1])):
                dosages = dosages.take(columns, axis=1)
                dosages[:, columns < 0] = MISSING_CALL
            found.append(dosages)
        return np.concatenate(
            found, dtype=np.float64 if self.has_dosages else np.int8, casting="unsafe"
        )
