"""Finds the donors with one X, in dosages that come with no ploidy.

Imputation servers give such a donor a dosage from 0 to 1, where a call would be 0 or 2. Left so,
every variant on X follows sex, and is an eQTL of every gene that does.
"""

import numpy as np

from eqtlnet.arrays import Indices, Mask, evenly_spread, slices
from eqtlnet.errors import InputError
from eqtlnet.io.chromosomes import is_x
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.io.genotypes.views import DoubledGenotypes

ONE_COPY = 1.01  # the most that one copy can be, with rounding
# In GRCh37 and GRCh38 alike, these positions lie between the pseudoautosomal regions.
_HUMAN_CORE = 2_781_479, 154_931_044
_TRIMMED_SHARE = 0.1  # of each end, for other genomes' pseudoautosomal regions
_SAMPLED_VARIANTS = 4000
_VARIANTS_AT_ONCE = 2048
_LEAST_SPAN = 1_000_000  # within less, LD alone can keep a donor from being homozygous
_LEAST_SHARE_IN_BOTH = 0.75
_FEWEST_HOMOZYGOTES = 50
_FEW_DONORS = 0.05


def with_single_copies_doubled(genotypes: Genotypes, *, must_tell: bool) -> Genotypes:
    """Return the genotypes with X from 0 to 2 in every donor.

    With ``must_tell``, a file that has too little of X to judge by is refused.
    """
    rows, positions = _variants_on_x(genotypes)
    if len(rows) == 0:
        return genotypes
    core = _core(positions)
    is_haploid = _haploid_donors(genotypes, rows[core], int(np.ptp(positions[core])))
    if is_haploid is None:
        if must_tell:
            raise InputError(
                f"{genotypes.source}: has DS without GT on X, and too few variants there to tell "
                "who has one copy; keep GT beside DS, or give all of X or none of it"
            )
        return genotypes
    if not is_haploid.any():
        return genotypes
    # The pseudoautosomal regions reach as far in as those donors have more than one copy.
    exceeds = np.zeros(len(rows), bool)
    for part in slices(len(rows), _VARIANTS_AT_ONCE):
        places = part.start + np.argsort(rows[part])
        exceeds[places] = (genotypes.dosages(rows[places])[:, is_haploid] > ONE_COPY).any(axis=1)
    diploid = np.flatnonzero(exceeds)
    first = diploid[diploid < core[0]].max(initial=-1) + 1
    last = diploid[diploid > core[-1]].min(initial=len(rows))
    return DoubledGenotypes(genotypes, rows[first:last][~exceeds[first:last]], is_haploid)


def core_of_x(genotypes: Genotypes) -> Indices:
    """Return a sample of the variants on X that lie outside its pseudoautosomal regions."""
    rows, positions = _variants_on_x(genotypes)
    return rows[_core(positions)] if len(rows) else rows


def _variants_on_x(genotypes: Genotypes) -> tuple[Indices, Indices]:
    """Return their numbers and positions, in order of position."""
    on_x = np.array([is_x(label) for label in genotypes.chromosomes], bool)
    if not on_x.any():
        return np.empty(0, int), np.empty(0, int)
    chromosomes, positions = map(np.concatenate, zip(*genotypes.loci(), strict=True))
    rows = np.flatnonzero(on_x[chromosomes])
    rows = rows[np.argsort(positions[rows], kind="stable")]
    return rows, positions[rows]


def _core(positions: Indices) -> Indices:
    """Return a sample of the places that are clear of both ends of the chromosome."""
    places = np.flatnonzero((positions > _HUMAN_CORE[0]) & (positions < _HUMAN_CORE[1]))
    if len(places) == 0:
        places = np.arange(len(positions))
    trimmed = int(_TRIMMED_SHARE * len(places))
    places = places[trimmed : len(places) - trimmed]
    return places[evenly_spread(len(places), _SAMPLED_VARIANTS)]


def _haploid_donors(genotypes: Genotypes, rows: Indices, span: int) -> Mask | None:
    """Mark the donors who never have more than one copy; None if that could be chance."""
    dosages = genotypes.dosages(np.sort(rows))[np.argsort(np.argsort(rows))]
    exceeds = dosages > ONE_COPY
    never = (exceeds.sum(axis=0) == 0) & ((dosages > 0).sum(axis=0) > 0)
    frequencies = np.ma.masked_less(dosages, 0).mean(axis=1).filled(0) / 2
    expected = (frequencies**2).sum() * dosages.shape[1]  # homozygotes, if all were diploid
    if not exceeds.any():
        return never if expected > _FEWEST_HOMOZYGOTES else None
    left, right = (half.any(axis=0) for half in np.array_split(exceeds, 2))
    is_clear = (left & right).sum() > _LEAST_SHARE_IN_BOTH * (left | right).sum()
    if never.mean() >= _FEW_DONORS and is_clear and span >= _LEAST_SPAN:
        return never
    # Single copies that already count as two make far more homozygotes than diploids would.
    if never.mean() < _FEW_DONORS or exceeds.sum() > 1.5 * expected:
        return np.zeros(len(never), bool)
    return None
