"""Reads the donors' sex from their X chromosomes, so that a scan of X can be adjusted for it.

One copy varies twice as much as two, and pseudoautosomal alleles differ between X and Y. So
without sex in the model, genes that differ by sex get false eQTLs there.
"""

import numpy as np

from eqtlnet.arrays import Indices, Mask
from eqtlnet.io.genotypes.ploidy import core_of_x
from eqtlnet.io.genotypes.source import Genotypes

_FEWEST_HETEROZYGOTES = 10  # expected in a donor with two copies
# As shares of that: one copy gives only errors, and two give about all of it.
_MOST_IN_HAPLOID = 0.2
_LEAST_IN_DIPLOID = 0.5
_MOST_UNCLEAR = 0.1  # of the donors


def donors_with_one_x(genotypes: Genotypes, columns: Indices) -> Mask | None:
    """Mark the donors who are never heterozygous on X; None unless there are two clear kinds."""
    rows = core_of_x(genotypes)
    if len(rows) == 0:
        return None
    dosages = np.ma.masked_less(genotypes.dosages(np.sort(rows))[:, columns], 0)
    frequencies = dosages.mean(axis=1).filled(0) / 2
    expected = (2 * frequencies * (1 - frequencies)) @ ~np.ma.getmaskarray(dosages)
    if np.median(expected) < _FEWEST_HETEROZYGOTES:
        return None
    observed = (np.abs(dosages - 1) < 0.5).sum(axis=0).filled(0)
    is_haploid = observed < _MOST_IN_HAPLOID * expected
    is_diploid = observed > _LEAST_IN_DIPLOID * expected
    is_clear = np.mean(~is_haploid & ~is_diploid) <= _MOST_UNCLEAR
    return is_haploid if is_clear and is_haploid.any() and is_diploid.any() else None
