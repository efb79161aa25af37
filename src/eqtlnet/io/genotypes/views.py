"""Views that alter genotypes as they are read: permuted, subset, or with haploids doubled."""

import numpy as np

from eqtlnet.arrays import Array, Indices, Mask, chunk_slices, indices_by_label
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.chunks import ChunkedRows

# Consecutive variants share a permutation. Longer blocks preserve more LD, and more blocks give
# more independent permutations. Both limits were chosen by judgement, not tuned.
_MAX_BLOCK_SIZE = 1024
_MIN_BLOCKS = 256
_LABELS_PER_CHUNK = 1 << 18


class _GenotypeView(Genotypes):
    """Genotypes that start with the attributes of ``base``, and get their dosages from it."""

    def __init__(self, base: Genotypes) -> None:
        vars(self).update(vars(base))
        # A PLINK reader's open files cannot be pickled, and only the base uses them.
        vars(self).pop("_thread_local", None)
        self._base = base


class ShuffledGenotypes(_GenotypeView):
    """Genotypes permuted among donors, as a null for calibration.

    Each block of consecutive variants has one permutation, so nearby variants keep their LD.
    """

    def __init__(self, base: Genotypes, seed: int) -> None:
        super().__init__(base)
        self._seed = seed
        self._block_size = int(np.clip(base.n_variants // _MIN_BLOCKS, 1, _MAX_BLOCK_SIZE))

    def dosages(self, rows: Indices) -> Array:
        """Return permuted dosages. A variant's permutation does not depend on the other rows."""
        dosages = self._base.dosages(rows).copy()
        for block, block_rows in indices_by_label(rows // self._block_size).items():
            permutation = np.random.default_rng([self._seed, block]).permutation(dosages.shape[1])
            dosages[block_rows] = dosages[block_rows][:, permutation]
        return dosages


class GenotypeSubset(_GenotypeView):
    """The subset of variants with the ascending numbers ``base_rows``, renumbered from 0."""

    def __init__(self, base: Genotypes, base_rows: Indices) -> None:
        super().__init__(base)
        self._base_rows = base_rows
        self.n_variants = len(base_rows)
        self._labels = ChunkedRows()
        for chunk in chunk_slices(len(base_rows), _LABELS_PER_CHUNK):
            self._store_labels(base.labels(base_rows[chunk]))

    def dosages(self, rows: Indices) -> Array:
        return self._base.dosages(self._base_rows[rows])


class HaploidDoubledGenotypes(_GenotypeView):
    """Genotypes in which the haploid donors' dosages are doubled at the variants ``haploid_rows``.

    This moves those dosages from the range 0 to 1 onto the range 0 to 2, which calls have.
    """

    def __init__(self, base: Genotypes, haploid_rows: Indices, is_haploid_donor: Mask) -> None:
        super().__init__(base)
        self._is_haploid_donor = is_haploid_donor
        self._is_haploid_variant = np.zeros(base.n_variants, bool)
        self._is_haploid_variant[haploid_rows] = True

    def dosages(self, rows: Indices) -> Array:
        """Return the dosages, with missing ones unchanged and doubled ones capped at 2."""
        dosages = self._base.dosages(rows)
        is_haploid_variant = self._is_haploid_variant[rows]
        if not is_haploid_variant.any():
            return dosages
        is_doubled = is_haploid_variant[:, None] & self._is_haploid_donor & (dosages > 0)
        return np.where(is_doubled, np.minimum(2 * dosages, 2), dosages)
