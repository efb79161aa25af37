"""Finds which pairs of a variant and a gene are cis.

A *locus* is one integer that holds a chromosome's number above a position. Loci therefore sort in
the order of the genome, and a window is a range of them.
"""

from collections.abc import Iterable

import numpy as np

from eqtlnet.arrays import Indices, Mask
from eqtlnet.compiled import kernel

_POSITION_BITS = 40  # over twice the largest position or window, so no window spans chromosomes


def encode_loci(chromosome: Indices, position: Indices) -> Indices:
    """Encode chromosome numbers and positions as loci."""
    return (chromosome.astype(np.int64) << _POSITION_BITS) + position


def chromosome_of(loci: Indices) -> Indices:
    """Return the chromosome number of each locus."""
    return loci >> _POSITION_BITS


class VariantIndex:
    """Looks variants up by locus, in whatever order the genotype files list them.

    It is built from consecutive ``runs`` of variants, each as chromosome codes and positions.
    ``chromosome_numbers`` gives the number of each code.

    Attributes
    ----------
    loci
        Each variant's locus.
    order
        The variants' indices, sorted by locus.
    """

    def __init__(
        self, runs: Iterable[tuple[Indices, Indices]], chromosome_numbers: Indices
    ) -> None:
        self.loci = np.concatenate(
            [encode_loci(chromosome_numbers[codes], positions) for codes, positions in runs]
        )
        self.order = np.argsort(self.loci, kind="stable")

    def between(self, first: int, last: int) -> Indices:
        """Return the ascending indices of the variants from one locus to another, inclusive."""
        start, stop = self.spans(first, last)
        return np.sort(self.order[start:stop])

    def spans(self, first: Indices | int, last: Indices | int) -> Indices:
        """Return where the variants from ``first`` to ``last`` start and stop in ``order``."""
        return self.loci.searchsorted(np.array([first, last + 1]), sorter=self.order)


class CisWindows:
    """The cis windows of some genes: all loci within ``window`` bases of the TSS, on either side.

    Attributes
    ----------
    tss, last_tss
        Each gene's TSS, as a locus. The two differ only for a gene whose strand is unknown, which
        starts anywhere from one to the other.
    first_loci, last_loci
        The first and the last locus of each gene's window.
    """

    def __init__(self, tss: Indices, last_tss: Indices, window: int) -> None:
        self.tss = tss
        self.last_tss = last_tss
        self.window = int(window)
        self.first_loci = tss - self.window
        self.last_loci = last_tss + self.window
        self._genes_by_tss = np.argsort(tss, kind="stable").astype(np.int32)
        self._sorted_firsts = self.first_loci[self._genes_by_tss]
        self._sorted_lasts = np.sort(self.last_loci)
        self._running_max_last = np.maximum.accumulate(self.last_loci[self._genes_by_tss])

    def take(self, genes: Indices | Mask) -> "CisWindows":
        """Return the windows of these genes alone."""
        return CisWindows(self.tss[genes], self.last_tss[genes], self.window)

    def count_cis_genes(self, loci: Indices) -> Indices:
        """Return how many genes' windows hold each locus."""
        n_opened = self._sorted_firsts.searchsorted(loci, side="right")
        n_closed = self._sorted_lasts.searchsorted(loci)
        return n_opened - n_closed

    def pairs(self, loci: Indices, n_cis_genes: Indices, part: slice) -> tuple[Indices, Indices]:
        """List the cis pairs of the variants at ``loci[part]``, variant by variant.

        ``n_cis_genes`` is `count_cis_genes` of all ``loci``. Returns each pair's variant, as an
        index into ``loci``, and its gene.
        """
        part_loci = loci[part]
        first_ranks = self._running_max_last.searchsorted(part_loci)
        return _list_pairs(
            self._genes_by_tss,
            self.last_loci,
            part_loci,
            first_ranks,
            n_cis_genes[part],
            part.start,
        )

    def is_cis(self, loci: Indices, genes: Indices | int) -> Mask:
        """Mark the loci that lie in the window of their gene."""
        return (loci >= self.first_loci[genes]) & (loci <= self.last_loci[genes])


@kernel
def _list_pairs(
    genes_by_tss: Indices,
    last_loci: Indices,
    loci: Indices,
    first_ranks: Indices,
    n_cis_genes: Indices,
    first_variant: int,
) -> tuple[Indices, Indices]:
    """Walk along ``genes_by_tss`` from each variant's first rank, until it has all its genes."""
    variants = np.empty(n_cis_genes.sum(), np.int32)
    genes = np.empty(n_cis_genes.sum(), np.int32)
    n_pairs = 0
    for variant in range(len(loci)):
        rank = first_ranks[variant]
        stop = n_pairs + n_cis_genes[variant]
        while n_pairs < stop:
            gene = genes_by_tss[rank]
            # A short gene's window can close within a long one's.
            if last_loci[gene] >= loci[variant]:
                variants[n_pairs] = first_variant + variant
                genes[n_pairs] = gene
                n_pairs += 1
            rank += 1
    return variants, genes
