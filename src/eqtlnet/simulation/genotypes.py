"""Genotypes with linkage disequilibrium and, if wanted, two ancestries."""

import numpy as np

from eqtlnet.arrays import Array, Indices, slices


def simulate_dosages(
    n_variants: int, ancestry: Indices, *, ld_length: float, fst: float, rng: np.random.Generator
) -> Array:
    """Return calls (variants, donors) of consecutive variants, for donors of ancestry 0 or 1.

    Each haplotype keeps one uniform number for about ``ld_length`` variants, and carries the minor
    allele wherever that number is under the allele's frequency.
    """
    n_donors = len(ancestry)
    dosages = np.empty((n_variants, n_donors), np.int8)
    for part in slices(n_variants, 2_000_000 // n_donors):
        count = part.stop - part.start
        minor = np.repeat(rng.uniform(0.05, 0.5, (count, 1)), 2, axis=1)
        if fst > 0:  # Balding and Nichols' model
            minor = rng.beta(minor * (1 / fst - 1), (1 - minor) * (1 / fst - 1))
        draws = rng.random((2 * n_donors, count), np.float32)
        if ld_length > 1:
            fresh = rng.random(draws.shape, np.float32) < 1 / ld_length
            since = np.maximum.accumulate(fresh * np.arange(count, dtype=np.int32), axis=1)
            draws = np.take_along_axis(draws, since, axis=1)
        carries = draws.reshape(2, n_donors, count) < minor.T.astype(np.float32)[ancestry]
        calls = carries.sum(axis=0, dtype=np.int8)
        dosages[part] = np.where(rng.random(count) < 0.25, 2 - calls, calls).T
    return dosages
