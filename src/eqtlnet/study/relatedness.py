"""How alike the donors' genotypes are: for ancestry, and for kinship."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, slices
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.io.chromosomes import is_autosome
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.scan.windows import chromosome_of, loci_of
from eqtlnet.stats.ancestry import UnlinkedSets

_COMMON = VariantFilter(maf=0.05, max_missing=0.1)
_FEWEST_IN_A_HALF = 50
# Between a chromosome's ends. The longest blocks of LD in people, such as the MHC, span about 5 Mb.
_LEAST_GAP = 5_000_000
_GAP_SHARE = 0.2
# Neighbouring stretches have a mean r² of 0.1 to 0.6 in a cross, and continents give about 0.01.
_LINKED_R2 = 0.04
_LINKED_RATIO = 1.5
_PRUNED_R2 = 0.2
_PRUNING_WINDOW = 1024  # variants
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Relatedness:
    """Each matrix is (donors, donors), from common autosomal variants, and made on first use."""

    genotypes: Genotypes
    columns: Indices
    chromosome_numbers: Indices
    workers: Workers

    @cached_property
    def unlinked(self) -> UnlinkedSets | None:
        """Two sets of variants that LD cannot correlate; None if there are no such sets."""
        (first, n_first), (second, n_second) = self._by_chromosomes
        if min(n_first, n_second) >= _FEWEST_IN_A_HALF:
            return UnlinkedSets(first, second, first + second)
        return self._ends_of_a_chromosome()

    @cached_property
    def sampled(self) -> Floats:
        return self._averaged(self._by_chromosomes[0][0] + self._by_chromosomes[1][0])

    @cached_property
    def kinship(self) -> Floats:
        """The donors' genotype correlation over all variants, with a mean diagonal of 1."""
        return self._averaged(self._products(self._sample(1)[0])[0])

    @cached_property
    def _usable(self) -> Mask:
        autosomes = np.array([is_autosome(label) for label in self.genotypes.chromosomes])
        return autosomes if autosomes.any() else ~autosomes

    @cached_property
    def _sampled(self) -> tuple[Indices, Indices]:
        # More donors show their structure in fewer variants, and each variant costs more.
        wanted = np.clip(10_000_000 // len(self.columns), 20_000, 100_000)
        return self._sample(wanted / self.genotypes.n_variants)

    @cached_property
    def _by_chromosomes(self) -> list[tuple[Floats, int]]:
        """The products of two sets of chromosomes with about as many variants, and those counts."""
        rows, loci = self._sampled
        chromosome = chromosome_of(loci)
        sizes, side, totals = np.bincount(chromosome), {}, [0, 0]
        for number in np.argsort(-sizes, kind="stable"):
            side[number] = int(totals[1] < totals[0])
            totals[side[number]] += sizes[number]
        in_second = np.isin(chromosome, [number for number in side if side[number]])
        return [self._products(rows[~in_second]), self._products(rows[in_second])]

    def _ends_of_a_chromosome(self) -> UnlinkedSets | None:
        """Return the two ends of the largest chromosome, unless LD reaches across it."""
        rows, loci = self._sampled
        if len(rows) == 0:
            return None
        largest = np.flatnonzero(chromosome_of(loci) == np.bincount(chromosome_of(loci)).argmax())
        largest = largest[np.argsort(loci[largest], kind="stable")]
        rows, loci = rows[largest], loci[largest]
        gap = max(_LEAST_GAP, np.ptp(loci) * _GAP_SHARE)
        left, right = loci.searchsorted(loci[len(loci) // 2] + np.array([-gap, gap]) // 2)
        if min(left, len(loci) - right) < _FEWEST_IN_A_HALF:
            return None
        outer, inner, middle, far = map(
            self._pruned_products, np.split(rows, [left // 2, left, right])
        )
        if not (outer.any() and inner.any() and far.any()):
            return None
        # Ancestry correlates all stretches alike. In a cross, near ones are much more so.
        near_r2 = _excess_r2(outer, inner)
        if near_r2 > _LINKED_R2 and near_r2 > _LINKED_RATIO * _excess_r2(outer, far):
            return None
        return UnlinkedSets(outer + inner, far, outer + inner + middle + far)

    def _pruned_products(self, rows: Indices) -> Floats:
        """Sum x xᵀ over variants in map order, with those in LD sharing the weight of one.

        On one chromosome the top PCs would otherwise be blocks of LD, and absorb their eQTLs.
        """

        def work(part: slice) -> Floats:
            x = self._unit_dosages(np.sort(rows[part]))
            narrow = x.astype(np.float32)
            r2 = (narrow @ narrow.T) ** 2
            x /= np.sqrt((r2 * (r2 > _PRUNED_R2)).sum(axis=1))[:, None]
            return x.T @ x

        total = np.zeros((len(self.columns),) * 2)
        for products in self.workers.stream(work, slices(len(rows), _PRUNING_WINDOW)):
            total += products
        return total

    def _unit_dosages(self, rows: Indices) -> Floats:
        """Return the common variants among these, centred and of length 1."""
        x, _, _ = _COMMON.apply(self.genotypes.dosages(rows), self.columns)
        x /= np.sqrt(np.einsum("vd,vd->v", x, x))[:, None]
        return x

    def _sample(self, share: float) -> tuple[Indices, Indices]:
        """Return variants and their loci, by a hash of the position and so in any order alike."""
        rows, loci, start = [], [], 0
        for chromosome, position in self.genotypes.loci():
            drawn = np.flatnonzero((position.view(np.uint64) * _GOLDEN) >> 32 < int(share * 2**32))
            drawn = drawn[self._usable[chromosome[drawn]]]
            rows.append(start + drawn)
            loci.append(loci_of(self.chromosome_numbers[chromosome[drawn]], position[drawn]))
            start += len(position)
        return np.concatenate(rows), np.concatenate(loci)

    def _products(self, rows: Indices) -> tuple[Floats, int]:
        def work(part: slice) -> tuple[Floats, int]:
            x = self._unit_dosages(rows[part])
            return x.T @ x, len(x)

        n_donors = len(self.columns)
        total, count = np.zeros((n_donors, n_donors)), 0
        for products, used in self.workers.stream(
            work, slices(len(rows), max(2048, 2**19 // n_donors))
        ):
            total += products
            count += used
        return total, count

    def _averaged(self, total: Floats) -> Floats:
        if not total.any():
            raise InputError(
                f"{self.genotypes.source}: has no common variant to measure relatedness on"
            )
        return total / np.diag(total).mean()


def _excess_r2(first: Floats, second: Floats) -> float:
    """Return the mean r² between two sets of variants, less chance's, from their sums of x xᵀ."""
    return float(np.vdot(first, second) / (first.trace() * second.trace())) - 1 / (len(first) - 1)
