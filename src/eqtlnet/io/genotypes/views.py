"""Genotypes seen with their donors shuffled, or with only some of their variants."""

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Array, Indices, positions_by_label
from eqtlnet.io.genotypes.source import Chunks, Genotypes

_LONGEST_RUN, _FEWEST_RUNS = 1024, 256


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
    def __init__(self, real: Genotypes, numbers: Indices) -> None:
        super().__init__(real)
        labels: pa.Table = real.labels(numbers)
        self._numbers, self.n_variants = numbers, len(numbers)
        self._labels = Chunks([len(numbers)], [lambda: labels])

    def dosages(self, rows: Indices) -> Array:
        return self._real.dosages(self._numbers[rows])
