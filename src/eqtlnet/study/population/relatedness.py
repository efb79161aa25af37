"""Measures how alike the donors' genotypes are, for ancestry PCs and for kinship.

Every matrix here is a genetic relationship matrix (GRM), (donors, donors): the sum of x xᵀ over
common autosomal variants, where x is a variant's dosages, centred and scaled to length 1.
"Ancestry and relatives" in docs/method.md describes their use.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, chunk_slices
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.io.chromosomes import is_autosome
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.scan.windows import chromosome_of, encode_loci
from eqtlnet.stats.ancestry import UnlinkedSimilarities

# The defaults of --maf and --max-missing. The user's values do not change the GRMs.
_COMMON_VARIANTS = VariantFilter(maf=0.05, max_missing=0.1)

# Variants are sampled to about this many dosages, within these bounds: more donors show their
# structure in fewer variants, and each variant costs more. Chosen by judgement, not tuned.
_SAMPLED_DOSAGES = 10_000_000
_MIN_SAMPLED_VARIANTS = 20_000
_MAX_SAMPLED_VARIANTS = 100_000
# 2⁶⁴ over the golden ratio, the multiplier of Fibonacci hashing.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)

# With fewer variants in either unlinked set, ancestry is not tested. Chosen by judgement.
_MIN_VARIANTS_PER_SET = 50
# The gap between the two ends of a chromosome, in bases and as a fraction of its span. The longest
# blocks of LD in people, such as the MHC, span about 5 Mb. The fraction was chosen by judgement.
_MIN_GAP_BASES = 5_000_000
_MIN_GAP_FRACTION = 0.2
# LD reaches across a chromosome if neighbouring stretches exceed this mean r², and this multiple of
# the r² of distant stretches. Neighbours have 0.1 to 0.6 in a cross, while ancestry from different
# continents gives about 0.01. The multiple was chosen by judgement.
_LONG_RANGE_LD_R2 = 0.04
_LONG_RANGE_LD_RATIO = 1.5
# Variants in one window share their weight if their r² is above this, which keeps chance
# correlations out of the weights. Both were chosen by judgement, not tuned.
_LD_WEIGHT_MIN_R2 = 0.2
_LD_WINDOW_VARIANTS = 1024

# The size of one thread's task. It fixes the order of summation, and so the last bits.
_DOSAGES_PER_BLOCK = 2**19
_MIN_VARIANTS_PER_BLOCK = 2048


class _VariantSample(NamedTuple):
    """Variants drawn from the genotypes, in the order of the file."""

    indices: Indices
    loci: Indices


class _GrmSum(NamedTuple):
    """An unscaled GRM, and the number of variants summed in it."""

    matrix: Floats
    n_variants: int


@dataclass
class Relatedness:
    """The GRMs of a study's donors. Each is computed on first use."""

    genotypes: Genotypes
    donor_columns: Indices  # each donor's column in the dosages
    chromosome_numbers: Indices  # of the genotypes' chromosomes
    workers: Workers

    @cached_property
    def unlinked_sets(self) -> UnlinkedSimilarities | None:
        """The GRMs of two sets of variants that LD cannot correlate, or None if there are none."""
        first, second = self._genome_halves
        if min(first.n_variants, second.n_variants) >= _MIN_VARIANTS_PER_SET:
            return UnlinkedSimilarities(first.matrix, second.matrix, first.matrix + second.matrix)
        return self._chromosome_ends()

    @cached_property
    def sampled_grm(self) -> Floats:
        """The GRM of a sample of the variants, with a mean diagonal of 1."""
        first, second = self._genome_halves
        return self._scale_to_unit_diagonal(first.matrix + second.matrix)

    @cached_property
    def kinship(self) -> Floats:
        """The GRM of all variants, with a mean diagonal of 1."""
        variants = self._sample_variants(fraction=1).indices
        return self._scale_to_unit_diagonal(self._sum_grm(variants).matrix)

    @cached_property
    def _is_chromosome_used(self) -> Mask:
        """Marks the autosomes, or every chromosome if the genotypes have no autosome."""
        is_autosomal = np.array([is_autosome(label) for label in self.genotypes.chromosomes])
        return is_autosomal if is_autosomal.any() else np.ones_like(is_autosomal)

    @cached_property
    def _variant_sample(self) -> _VariantSample:
        """The variants from which ancestry is judged."""
        n_affordable = _SAMPLED_DOSAGES // len(self.donor_columns)
        n_variants = np.clip(n_affordable, _MIN_SAMPLED_VARIANTS, _MAX_SAMPLED_VARIANTS)
        return self._sample_variants(n_variants / self.genotypes.n_variants)

    @cached_property
    def _genome_halves(self) -> tuple[_GrmSum, _GrmSum]:
        """The GRMs of two sets of whole chromosomes with about as many sampled variants."""
        variants, loci = self._variant_sample
        chromosome = chromosome_of(loci)
        in_second_half = np.isin(chromosome, _second_half(np.bincount(chromosome)))
        return self._sum_grm(variants[~in_second_half]), self._sum_grm(variants[in_second_half])

    def _chromosome_ends(self) -> UnlinkedSimilarities | None:
        """Return the GRMs of the largest chromosome's two ends, unless LD reaches across it.

        The chromosome is cut into four stretches: the outer and the inner half of its left end, a
        gap around its median variant, and its right end.
        """
        if len(self._variant_sample.indices) == 0:
            return None
        variants, loci = self._largest_chromosome()
        gap_bases = max(_MIN_GAP_BASES, np.ptp(loci) * _MIN_GAP_FRACTION)
        gap_bounds = loci[len(loci) // 2] + np.array([-gap_bases, gap_bases]) // 2
        gap_start, gap_stop = loci.searchsorted(gap_bounds)
        if min(gap_start, len(loci) - gap_stop) < _MIN_VARIANTS_PER_SET:
            return None
        stretches = np.split(variants, [gap_start // 2, gap_start, gap_stop])
        outer_left, inner_left, gap, right_end = map(self._ld_weighted_grm, stretches)
        if not (outer_left.any() and inner_left.any() and right_end.any()):
            return None
        # Ancestry correlates all stretches alike. In a cross, neighbours are far more correlated.
        neighbour_r2 = _excess_r2(outer_left, inner_left)
        if neighbour_r2 > _LONG_RANGE_LD_R2:
            distant_r2 = _excess_r2(outer_left, right_end)
            if neighbour_r2 > _LONG_RANGE_LD_RATIO * distant_r2:
                return None
        left_end = outer_left + inner_left
        return UnlinkedSimilarities(left_end, right_end, left_end + gap + right_end)

    def _largest_chromosome(self) -> tuple[Indices, Indices]:
        """Return the variants and loci, in map order, of the chromosome with most of the sample."""
        variants, loci = self._variant_sample
        chromosome = chromosome_of(loci)
        members = np.flatnonzero(chromosome == np.bincount(chromosome).argmax())
        members = members[np.argsort(loci[members], kind="stable")]
        return variants[members], loci[members]

    def _ld_weighted_grm(self, variants: Indices) -> Floats:
        """Return the GRM of variants in map order, each weighted by the inverse of its LD score.

        Variants in LD thus share the weight of one. On a single chromosome, the top PCs would
        otherwise be blocks of LD, and absorb their eQTLs.
        """

        def window_grm(window: slice) -> Floats:
            """Return the term of one window, within which LD scores are measured."""
            dosages = self._unit_dosages(np.sort(variants[window]))
            dosages32 = dosages.astype(np.float32)
            r2 = (dosages32 @ dosages32.T) ** 2
            ld_scores = (r2 * (r2 > _LD_WEIGHT_MIN_R2)).sum(axis=1)
            dosages /= np.sqrt(ld_scores)[:, None]
            return dosages.T @ dosages

        n_donors = len(self.donor_columns)
        grm = np.zeros((n_donors, n_donors))
        for term in self.workers.stream(
            window_grm, chunk_slices(len(variants), _LD_WINDOW_VARIANTS)
        ):
            grm += term
        return grm

    def _sum_grm(self, variants: Indices) -> _GrmSum:
        """Return the unscaled GRM of those of the variants that are common."""

        def block_grm(block: slice) -> _GrmSum:
            """Return the term of one block of variants."""
            dosages = self._unit_dosages(variants[block])
            return _GrmSum(dosages.T @ dosages, len(dosages))

        n_donors = len(self.donor_columns)
        block_size = max(_MIN_VARIANTS_PER_BLOCK, _DOSAGES_PER_BLOCK // n_donors)
        grm = np.zeros((n_donors, n_donors))
        n_variants = 0
        for term in self.workers.stream(block_grm, chunk_slices(len(variants), block_size)):
            grm += term.matrix
            n_variants += term.n_variants
        return _GrmSum(grm, n_variants)

    def _unit_dosages(self, variants: Indices) -> Floats:
        """Return the dosages (common variants, donors), with each row centred and of length 1."""
        dosages, _, _ = _COMMON_VARIANTS.apply(self.genotypes.dosages(variants), self.donor_columns)
        dosages /= np.sqrt(np.einsum("vd,vd->v", dosages, dosages))[:, None]
        return dosages

    def _sample_variants(self, fraction: float) -> _VariantSample:
        """Draw about this fraction of the autosomal variants.

        They are chosen by a hash of their position, so the order of the file does not matter.
        """
        hash_limit = int(fraction * 2**32)
        indices = []
        loci = []
        chunk_start = 0
        for chromosome, position in self.genotypes.position_chunks():
            hashes = (position.view(np.uint64) * _HASH_MULTIPLIER) >> 32
            drawn = np.flatnonzero(hashes < hash_limit)
            drawn = drawn[self._is_chromosome_used[chromosome[drawn]]]
            indices.append(chunk_start + drawn)
            loci.append(encode_loci(self.chromosome_numbers[chromosome[drawn]], position[drawn]))
            chunk_start += len(position)
        return _VariantSample(np.concatenate(indices), np.concatenate(loci))

    def _scale_to_unit_diagonal(self, grm: Floats) -> Floats:
        """Divide a GRM by the mean of its diagonal, and refuse one that holds no variant."""
        if not grm.any():
            raise InputError(
                f"{self.genotypes.source}: has no common variant to measure relatedness on"
            )
        return grm / np.diag(grm).mean()


def _second_half(chromosome_sizes: Indices) -> list[int]:
    """Deal the chromosomes, largest first, to the smaller of two halves; return the second half."""
    second_half = []
    first_size = 0
    second_size = 0
    for chromosome in np.argsort(-chromosome_sizes, kind="stable"):
        if second_size < first_size:
            second_half.append(int(chromosome))
            second_size += chromosome_sizes[chromosome]
        else:
            first_size += chromosome_sizes[chromosome]
    return second_half


def _excess_r2(first_grm: Floats, second_grm: Floats) -> float:
    """Return the mean r² between the variants of two GRMs, less its expectation by chance."""
    mean_r2 = float(np.vdot(first_grm, second_grm) / (first_grm.trace() * second_grm.trace()))
    n_donors = len(first_grm)
    return mean_r2 - 1 / (n_donors - 1)
