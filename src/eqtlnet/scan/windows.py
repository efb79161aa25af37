"""Which pairs are cis. A locus is one integer: its chromosome's number, then its position."""

from collections.abc import Iterable

import numpy as np

from eqtlnet.arrays import Indices, Mask
from eqtlnet.compiled import kernel

_POSITION_BITS = 40  # over twice the largest position or window, so no window spans chromosomes


def loci_of(chromosome: Indices, position: Indices) -> Indices:
    return (chromosome.astype(np.int64) << _POSITION_BITS) + position


def chromosome_of(loci: Indices) -> Indices:
    return loci >> _POSITION_BITS


class VariantIndex:
    """Finds variants by place, from runs of their chromosomes and positions."""

    def __init__(
        self, runs: Iterable[tuple[Indices, Indices]], chromosome_numbers: Indices
    ) -> None:
        self.loci = np.concatenate([loci_of(chromosome_numbers[c], pos) for c, pos in runs])
        self.order = np.argsort(self.loci, kind="stable")

    def between(self, first: int, last: int) -> Indices:
        """Return the ascending numbers of the variants from one locus to another."""
        start, stop = self.spans(first, last)
        return np.sort(self.order[start:stop])

    def spans(self, first: Indices | int, last: Indices | int) -> Indices:
        """Return where those variants start and stop in ``order``."""
        return self.loci.searchsorted(np.array([first, last + 1]), sorter=self.order)


class CisWindows:
    """Variants no farther than ``window`` from a gene's TSS, on either side."""

    def __init__(self, tss: Indices, window: int) -> None:
        self.tss, self.window = tss, int(window)
        self._order = np.argsort(tss, kind="stable").astype(np.int32)
        self._sorted = tss[self._order]

    def ranges(self, variants: Indices) -> tuple[Indices, Indices]:
        """Return each variant's first cis gene, counted along the genome, and how many it has."""
        first = np.searchsorted(self._sorted, variants - self.window)
        return first, np.searchsorted(self._sorted, variants + self.window, side="right") - first

    def pairs(self, first: Indices, counts: Indices, part: slice) -> tuple[Indices, Indices]:
        """Return the variants and genes of the pairs of some variants, variant by variant."""
        return _pairs(self._order, first, counts, part.start, part.stop)

    def contain(self, variants: Indices, genes: Indices) -> Mask:
        return np.abs(variants - self.tss[genes]) <= self.window


@kernel
def _pairs(
    order: Indices, first: Indices, counts: Indices, start: int, stop: int
) -> tuple[Indices, Indices]:
    total = 0
    for variant in range(start, stop):
        total += counts[variant]
    variants, genes = np.empty(total, np.int32), np.empty(total, np.int32)
    done = 0
    for variant in range(start, stop):
        for i in range(counts[variant]):
            variants[done], genes[done] = variant, order[first[variant] + i]
            done += 1
    return variants, genes
