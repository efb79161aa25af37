"""How alike the donors' genotypes are: for ancestry, and for kinship."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, slices
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.study.genes import is_autosome

_COMMON = VariantFilter(maf=0.05, max_missing=0.1)
_FEWEST_IN_A_HALF = 50
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass
class Relatedness:
    """Each matrix is (donors, donors), from common autosomal variants, and made on first use."""

    genotypes: Genotypes
    columns: Indices
    chromosome_numbers: Indices
    workers: Workers

    @cached_property
    def halves(self) -> tuple[Floats, Floats] | None:
        """Sums of x xᵀ over a sample from two sets of chromosomes; None with too few variants."""
        if len(np.unique(self.chromosome_numbers[self._usable])) < 2:
            return None
        (first, n_first), (second, n_second) = self._sampled
        return (first, second) if min(n_first, n_second) >= _FEWEST_IN_A_HALF else None

    @cached_property
    def sampled(self) -> Floats:
        return self._averaged(self._sampled[0][0] + self._sampled[1][0])

    @cached_property
    def kinship(self) -> Floats:
        """The donors' genotype correlation over all variants, with a mean diagonal of 1."""
        return self._averaged(self._products(self._sample(1)[0])[0])

    @cached_property
    def _usable(self) -> Mask:
        autosomes = np.array([is_autosome(label) for label in self.genotypes.chromosomes])
        return autosomes if autosomes.any() else ~autosomes

    @cached_property
    def _sampled(self) -> list[tuple[Floats, int]]:
        # More donors show their structure in fewer variants, and each variant costs more.
        wanted = np.clip(10_000_000 // len(self.columns), 20_000, 100_000)
        rows, chromosome = self._sample(wanted / self.genotypes.n_variants)
        sizes, side, totals = np.bincount(chromosome), {}, [0, 0]
        for number in np.argsort(-sizes, kind="stable"):
            side[number] = int(totals[1] < totals[0])
            totals[side[number]] += sizes[number]
        in_second = np.isin(chromosome, [number for number in side if side[number]])
        return [self._products(rows[~in_second]), self._products(rows[in_second])]

    def _sample(self, share: float) -> tuple[Indices, Indices]:
        """Choose by a hash of the position, so that the order of variants does not matter."""
        rows, numbers, start = [], [], 0
        for chromosome, position in self.genotypes.loci():
            drawn = np.flatnonzero((position.view(np.uint64) * _GOLDEN) >> 32 < int(share * 2**32))
            drawn = drawn[self._usable[chromosome[drawn]]]
            rows.append(start + drawn)
            numbers.append(self.chromosome_numbers[chromosome[drawn]])
            start += len(position)
        return np.concatenate(rows), np.concatenate(numbers)

    def _products(self, rows: Indices) -> tuple[Floats, int]:
        def work(part: slice) -> tuple[Floats, int]:
            x, _, _ = _COMMON.apply(self.genotypes.dosages(rows[part]), self.columns)
            x /= np.sqrt(np.einsum("vd,vd->v", x, x))[:, None]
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
