"""Infers the donors' sex from their X chromosomes, so that a scan of X can be adjusted for it.

Dosages vary twice as much with one copy of X as with two, and pseudoautosomal alleles differ
between X and Y. So without sex in the model, genes that differ by sex get false eQTLs there.
"""

import numpy as np

from eqtlnet.arrays import Indices, Mask
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.ploidy import sample_non_par_x_variants

# These trade a wrong call of sex against making none. All were chosen by judgement, not tuned.
_MIN_EXPECTED_HETEROZYGOTES = 10  # in the median donor, if that donor had two copies
# Observed over expected heterozygotes: one copy gives only genotyping errors, and two give about 1.
_MAX_HAPLOID_RATIO = 0.2
_MIN_DIPLOID_RATIO = 0.5
_MAX_UNCLEAR_FRACTION = 0.1  # of the donors may lie between those two ratios


def find_donors_with_one_x(genotypes: Genotypes, donor_columns: Indices) -> Mask | None:
    """Mark the donors who are hardly ever heterozygous on X, outside its pseudoautosomal regions.

    Returns None unless the donors fall clearly into two kinds.
    """
    variants = sample_non_par_x_variants(genotypes)
    if len(variants) == 0:
        return None
    dosages = np.ma.masked_less(genotypes.dosages(np.sort(variants))[:, donor_columns], 0)
    frequencies = dosages.mean(axis=1).filled(0) / 2
    # Under Hardy-Weinberg equilibrium, summed over the variants at which the donor has a call.
    n_expected = (2 * frequencies * (1 - frequencies)) @ ~np.ma.getmaskarray(dosages)
    if np.median(n_expected) < _MIN_EXPECTED_HETEROZYGOTES:
        return None
    n_heterozygous = (np.abs(dosages - 1) < 0.5).sum(axis=0).filled(0)
    is_haploid = n_heterozygous < _MAX_HAPLOID_RATIO * n_expected
    is_diploid = n_heterozygous > _MIN_DIPLOID_RATIO * n_expected
    unclear_fraction = np.mean(~is_haploid & ~is_diploid)
    if unclear_fraction <= _MAX_UNCLEAR_FRACTION and is_haploid.any() and is_diploid.any():
        return is_haploid
    return None
