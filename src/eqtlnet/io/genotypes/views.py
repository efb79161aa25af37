"""Genotypes seen with their donors shuffled, single copies doubled, or only some variants."""

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Array, Indices, Mask, positions_by_label, slices
from eqtlnet.io.genotypes.source import Chunks, Genotypes

_LONGEST_RUN, _FEWEST_RUNS = 1024, 256
_LABELS_AT_ONCE = 1 << 18


class _View(Genotypes):
    def __init__(self, real: Genotypes) -> None:
        vars(self).update(vars(real))
        vars(self).pop("_local", None)  # open files
        self._real = real


class ShuffledGenotypes(_View):
    """Each run of variants has a shuffle of its own, so nearby variants keep their LD."""

    def __init__(self, real: Genotypes, seed: int) -> None:
        super().__init__(real)
        self._seed, self._run = seed, int(np.clip(real.n_variants // _FEWEST_RUNS, 1, _LONGEST_RUN))

    def dosages(self, rows: Indices) -> Array:
        dosages = self._real.dosages(rows).copy()
        for run, own in positions_by_label(rows // self._run).items():
            order = np.random.default_rng([self._seed, run]).permutation(dosages.shape[1])
            dosages[own] = dosages[own][:, order]
        return dosages


class SomeGenotypes(_View):
    """Only the variants with these ascending ``numbers``, which are numbered anew."""

    def __init__(self, real: Genotypes, numbers: Indices) -> None:
        super().__init__(real)
        self._numbers = numbers
        self.n_variants = len(numbers)
        self._labels = Chunks()
        for part in slices(len(numbers), _LABELS_AT_ONCE):
            labels: pa.Table = real.labels(numbers[part])
            self._labels.append(len(labels), self._scratch.keep(labels, labels.nbytes))

    def dosages(self, rows: Indices) -> Array:
        return self._real.dosages(self._numbers[rows])


class DoubledGenotypes(_View):
    """The dosages of some variants count twice in the donors who have one copy of them."""

    def __init__(self, real: Genotypes, variants: Indices, is_haploid: Mask) -> None:
        super().__init__(real)
        self._is_haploid = is_haploid
        self._is_doubled = np.zeros(real.n_variants, bool)
        self._is_doubled[variants] = True

    def dosages(self, rows: Indices) -> Array:
        dosages = self._real.dosages(rows)
        if not self._is_doubled[rows].any():
            return dosages
        is_single = self._is_doubled[rows, None] & self._is_haploid & (dosages > 0)
        return np.where(is_single, np.minimum(2 * dosages, 2), dosages)
