"""The exact test of Hardy-Weinberg equilibrium (Wigginton et al. 2005)."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.compiled import kernel

_TIE_TOLERANCE = 1e-9  # outcomes as likely as the observed one must count, despite rounding


def hardy_weinberg_pvalues(calls: Array) -> Floats:
    """Return a p-value per variant, from calls (variants, donors). A negative call is missing."""
    genotype_counts = np.column_stack([(calls == copies).sum(axis=1) for copies in range(3)])
    return _exact_pvalues(genotype_counts)


@kernel
def _exact_pvalues(genotype_counts: Indices) -> Floats:
    """Sum the probabilities of all numbers h of heterozygotes that are no likelier than observed.

    ``genotype_counts`` is (variants, 3): the donors with 0, 1 and 2 copies.
    """
    pvalues = np.ones(len(genotype_counts))
    for variant in range(len(genotype_counts)):
        n_heterozygotes = genotype_counts[variant, 1]
        n_alleles = 2 * genotype_counts[variant].sum()
        n_rare_homozygotes = min(genotype_counts[variant, 0], genotype_counts[variant, 2])
        n_minor = n_heterozygotes + 2 * n_rare_homozygotes
        n_major = n_alleles - n_minor
        # Probabilities are relative to that of the commonest h, so that none overflows.
        mode = n_minor * n_major // max(n_alleles, 1)
        mode += (n_minor - mode) % 2  # h has the parity of the number of minor alleles
        weights = np.zeros(n_minor + 1)
        weights[mode] = 1
        for h in range(mode, 1, -2):
            weights[h - 2] = weights[h] * h * (h - 1) / ((n_minor - h + 2) * (n_major - h + 2))
        for h in range(mode, n_minor - 1, 2):
            weights[h + 2] = weights[h] * (n_minor - h) * (n_major - h) / ((h + 2) * (h + 1))
        is_as_extreme = weights <= weights[n_heterozygotes] * (1 + _TIE_TOLERANCE)
        pvalues[variant] = weights[is_as_extreme].sum() / weights.sum()
    return pvalues
