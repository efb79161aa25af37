"""Infers which donors have one X chromosome, from dosages that come with no ploidy.

Imputation servers give such a donor a dosage from 0 to 1, where a call would be 0 or 2. If that
were left as it is, every variant on X would correlate with sex, and would be an eQTL of every gene
whose expression differs by sex.

The pseudoautosomal regions (PARs) at the two ends of X are diploid in everyone, so the inference
uses only the variants between them.
"""

import numpy as np

from eqtlnet.arrays import Array, Indices, Mask, chunk_slices, evenly_spaced_indices
from eqtlnet.errors import InputError
from eqtlnet.io.chromosomes import is_x
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.views import HaploidDoubledGenotypes

MAX_HAPLOID_DOSAGE = 1.01  # one copy, and a margin for rounding
# The end of PAR1 in GRCh38 and the start of PAR2 in GRCh37. The positions between these lie outside
# the PARs in both builds.
_HUMAN_PAR1_END = 2_781_479
_HUMAN_PAR2_START = 154_931_044
_VARIANTS_PER_CHUNK = 2048

# The remaining constants were chosen by judgement, not tuned. They trade the risk of doubling a
# diploid donor's dosages against that of being unable to decide.

# This fraction of the variants is dropped at each end, to avoid the PARs of other genomes.
_TRIMMED_FRACTION = 0.1
# Ploidy is inferred from at most this many variants.
_N_SAMPLED_VARIANTS = 4000
# Within fewer bases, LD alone can keep a diploid donor from ever being homozygous for alt.
_MIN_SPAN = 1_000_000
# Of the donors who exceed one copy somewhere, more than this fraction must do so in both halves of
# the region. Otherwise diploid donors are too easily missed.
_MIN_FRACTION_IN_BOTH_HALVES = 0.75
# If no dosage exceeds one copy, diploid donors must be expected to show more homozygotes than this.
_MIN_EXPECTED_HOMOZYGOTES = 50
# If a smaller fraction of the donors look haploid, that is put down to chance.
_MIN_HAPLOID_FRACTION = 0.05
# Homozygotes beyond this multiple of the expected number show that haploids are coded 0 or 2.
_HOMOZYGOTE_EXCESS = 1.5


def double_haploid_dosages(genotypes: Genotypes, *, require_ploidy: bool) -> Genotypes:
    """Return the genotypes with dosages on X that run from 0 to 2 in every donor.

    If X has too few variants to infer ploidy from, the genotypes are returned as they are, or are
    refused if ``require_ploidy`` is set.
    """
    rows, positions = _variants_on_x(genotypes)
    if len(rows) == 0:
        return genotypes
    non_par = _sample_non_par(positions)
    span = int(np.ptp(positions[non_par]))
    is_haploid = _infer_haploid_donors(genotypes, rows[non_par], span)
    if is_haploid is None and require_ploidy:
        raise InputError(
            f"{genotypes.source}: has DS without GT on X, and too few variants there to tell "
            "who has one copy; keep GT beside DS, or give all of X or none of it"
        )
    if is_haploid is None or not is_haploid.any():
        return genotypes
    haploid_rows = _haploid_variants(genotypes, rows, non_par, is_haploid)
    return HaploidDoubledGenotypes(genotypes, haploid_rows, is_haploid)


def sample_non_par_x_variants(genotypes: Genotypes) -> Indices:
    """Return the numbers of a sample of the variants on X outside the PARs, ordered by position."""
    rows, positions = _variants_on_x(genotypes)
    if len(rows) == 0:
        return rows
    return rows[_sample_non_par(positions)]


def _variants_on_x(genotypes: Genotypes) -> tuple[Indices, Indices]:
    """Return the numbers and base positions of the variants on X, ordered by position."""
    is_x_chromosome = np.array([is_x(name) for name in genotypes.chromosomes], bool)
    if not is_x_chromosome.any():
        return np.empty(0, int), np.empty(0, int)
    chromosomes, positions = map(np.concatenate, zip(*genotypes.position_chunks(), strict=True))
    rows = np.flatnonzero(is_x_chromosome[chromosomes])
    rows = rows[np.argsort(positions[rows], kind="stable")]
    return rows, positions[rows]


def _sample_non_par(positions: Indices) -> Indices:
    """Return evenly spaced indices into the ascending ``positions``, avoiding both ends of X."""
    indices = np.flatnonzero((positions > _HUMAN_PAR1_END) & (positions < _HUMAN_PAR2_START))
    if len(indices) == 0:
        indices = np.arange(len(positions))
    n_trimmed = int(_TRIMMED_FRACTION * len(indices))
    indices = indices[n_trimmed : len(indices) - n_trimmed]
    return indices[evenly_spaced_indices(len(indices), _N_SAMPLED_VARIANTS)]


def _infer_haploid_donors(genotypes: Genotypes, rows: Indices, span: int) -> Mask | None:
    """Mark the donors whose dosages run only from 0 to 1, or return None if that could be chance.

    ``rows`` are variants outside the PARs, ordered by position, and they cover ``span`` bases.
    """
    # Variants must be read in the file's order. Their ranks restore the order by position.
    ranks = np.argsort(np.argsort(rows))
    dosages = genotypes.dosages(np.sort(rows))[ranks]
    exceeds_one_copy = dosages > MAX_HAPLOID_DOSAGE
    has_alt = (dosages > 0).sum(axis=0) > 0
    looks_haploid = has_alt & (exceeds_one_copy.sum(axis=0) == 0)
    expected_homozygotes = _expected_homozygotes(dosages)
    if not exceeds_one_copy.any():
        return looks_haploid if expected_homozygotes > _MIN_EXPECTED_HOMOZYGOTES else None
    has_many_haploids = looks_haploid.mean() >= _MIN_HAPLOID_FRACTION
    if has_many_haploids and _halves_agree(exceeds_one_copy) and span >= _MIN_SPAN:
        return looks_haploid
    # Haploid donors who are already coded 0 or 2 make far more homozygotes than diploids would.
    is_already_doubled = exceeds_one_copy.sum() > _HOMOZYGOTE_EXCESS * expected_homozygotes
    if not has_many_haploids or is_already_doubled:
        return np.zeros(len(looks_haploid), bool)
    return None


def _expected_homozygotes(dosages: Array) -> float:
    """Return the number of alt homozygotes that Hardy-Weinberg predicts if all are diploid."""
    frequencies = np.ma.masked_less(dosages, 0).mean(axis=1).filled(0) / 2
    return (frequencies**2).sum() * dosages.shape[1]


def _halves_agree(exceeds_one_copy: Mask) -> bool:
    """Tell whether the region's two halves show mostly the same donors to be diploid."""
    first_half, second_half = np.array_split(exceeds_one_copy, 2)
    is_diploid_in_first = first_half.any(axis=0)
    is_diploid_in_second = second_half.any(axis=0)
    n_in_both = (is_diploid_in_first & is_diploid_in_second).sum()
    n_in_either = (is_diploid_in_first | is_diploid_in_second).sum()
    return bool(n_in_both > _MIN_FRACTION_IN_BOTH_HALVES * n_in_either)


def _haploid_variants(
    genotypes: Genotypes, rows: Indices, non_par: Indices, is_haploid: Mask
) -> Indices:
    """Return the numbers of the variants on X at which the haploid donors have one copy.

    ``rows`` are all variants on X, ordered by position, and ``non_par`` indexes the ones from which
    ploidy was inferred. Each PAR is taken to reach as far inwards as the last variant at which a
    haploid donor exceeds one copy.
    """
    is_diploid = np.zeros(len(rows), bool)
    for chunk in chunk_slices(len(rows), _VARIANTS_PER_CHUNK):
        in_file_order = chunk.start + np.argsort(rows[chunk])
        exceeds = genotypes.dosages(rows[in_file_order])[:, is_haploid] > MAX_HAPLOID_DOSAGE
        is_diploid[in_file_order] = exceeds.any(axis=1)
    diploid = np.flatnonzero(is_diploid)
    start = diploid[diploid < non_par[0]].max(initial=-1) + 1
    stop = diploid[diploid > non_par[-1]].min(initial=len(rows))
    return rows[start:stop][~is_diploid[start:stop]]
