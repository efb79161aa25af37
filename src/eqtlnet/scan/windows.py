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
    """Variants no farther than ``window`` from a gene's TSS, on either side.

    A gene whose strand is unknown starts anywhere from ``tss`` to ``last_tss``.
    """

    def __init__(self, tss: Indices, last_tss: Indices, window: int) -> None:
        self.tss, self.last_tss, self.window = tss, last_tss, int(window)
        self.firsts = tss - self.window
        self.lasts = last_tss + self.window
        self._order = np.argsort(tss, kind="stable").astype(np.int32)
        self._sorted_firsts = self.firsts[self._order]
        self._sorted_lasts = np.sort(self.lasts)
        self._reach = np.maximum.accumulate(self.lasts[self._order])

    def take(self, genes: Indices | Mask) -> "CisWindows":
        return CisWindows(self.tss[genes], self.last_tss[genes], self.window)

    def counts(self, variants: Indices) -> Indices:
        """Return how many cis genes the variants at these loci have."""
        n_opened = self._sorted_firsts.searchsorted(variants, side="right")
        return n_opened - self._sorted_lasts.searchsorted(variants)

    def pairs(self, variants: Indices, counts: Indices, part: slice) -> tuple[Indices, Indices]:
        """Return the variants and genes of the pairs of some variants, variant by variant."""
        loci = variants[part]
        first_gene = self._reach.searchsorted(loci)
        return _pairs(self._order, self.lasts, loci, first_gene, counts[part], part.start)

    def contain(self, variants: Indices, genes: Indices | int) -> Mask:
        return (variants >= self.firsts[genes]) & (variants <= self.lasts[genes])


@kernel
def _pairs(
    order: Indices, lasts: Indices, loci: Indices, first_gene: Indices, counts: Indices, start: int
) -> tuple[Indices, Indices]:
    variants, genes = np.empty(counts.sum(), np.int32), np.empty(counts.sum(), np.int32)
    done = 0
    for variant in range(len(loci)):
        place, goal = first_gene[variant], done + counts[variant]
        while done < goal:
            # A short gene's window can close within a long one's.
            if lasts[order[place]] >= loci[variant]:
                variants[done], genes[done] = start + variant, order[place]
                done += 1
            place += 1
    return variants, genes
