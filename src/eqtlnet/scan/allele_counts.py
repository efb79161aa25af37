"""Counts each variant's alleles and carriers, which other programs report beside a test."""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Indices


class AlleleCounts(NamedTuple):
    """One count per variant in each field. The names are those of tensorQTL and of VCF."""

    ma_samples: Indices  # donors who carry the minor allele
    ma_count: Indices  # copies of the minor allele
    ac: Indices  # copies of the alt allele
    an: Indices  # alleles that were called


def count_alleles(dosages: Array) -> AlleleCounts:
    """Count the alleles in dosages (variants, donors), which are rounded to hard calls.

    Missing calls, which are negative, are not counted.
    """
    calls = dosages.round()
    n_hom_ref = (calls == 0).sum(axis=1)
    n_het = (calls == 1).sum(axis=1)
    n_hom_alt = (calls == 2).sum(axis=1)
    n_hom_minor = np.minimum(n_hom_ref, n_hom_alt)
    return AlleleCounts(
        ma_samples=n_het + n_hom_minor,
        ma_count=n_het + 2 * n_hom_minor,
        ac=n_het + 2 * n_hom_alt,
        an=2 * (n_hom_ref + n_het + n_hom_alt),
    )
