"""Simulated genotypes, with linkage disequilibrium and optionally two ancestries."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices

_MAF_RANGE = (0.05, 0.5)  # the variants that a scan's default filter keeps
_MAJOR_ALT_FRACTION = 0.25  # of the variants, whose alternative allele is the major one
_CALLS_PER_CHUNK = 2_000_000  # decides the order of the draws; LD does not cross chunks


def simulate_dosages(
    n_variants: int, ancestry: Indices, *, ld_length: float, fst: float, rng: np.random.Generator
) -> Array:
    """Return calls (variants, donors) of consecutive variants, for donors of ancestry 0 or 1.

    Each haplotype keeps one uniform number for about ``ld_length`` variants, and carries the minor
    allele wherever that number is under the allele's frequency. ``fst`` is the ancestries' fixation
    index.
    """
    n_donors = len(ancestry)
    dosages = np.empty((n_variants, n_donors), np.int8)
    for chunk in chunk_slices(n_variants, _CALLS_PER_CHUNK // n_donors):
        chunk_size = chunk.stop - chunk.start
        frequencies = _allele_frequencies(chunk_size, fst, rng)
        uniforms = _haplotype_uniforms(2 * n_donors, chunk_size, ld_length, rng)
        uniforms = uniforms.reshape(2, n_donors, chunk_size)
        has_minor_allele = uniforms < frequencies.T.astype(np.float32)[ancestry]
        minor_copies = has_minor_allele.sum(axis=0, dtype=np.int8)
        is_alt_major = rng.random(chunk_size) < _MAJOR_ALT_FRACTION
        dosages[chunk] = np.where(is_alt_major, 2 - minor_copies, minor_copies).T
    return dosages


def _allele_frequencies(n_variants: int, fst: float, rng: np.random.Generator) -> Floats:
    """Draw the minor allele's frequencies (variants, 2 ancestries), by Balding and Nichols."""
    ancestral = np.repeat(rng.uniform(*_MAF_RANGE, (n_variants, 1)), 2, axis=1)
    if fst > 0:
        concentration = 1 / fst - 1
        return rng.beta(ancestral * concentration, (1 - ancestral) * concentration)
    return ancestral


def _haplotype_uniforms(
    n_haplotypes: int, n_variants: int, ld_length: float, rng: np.random.Generator
) -> Floats:
    """Draw uniform numbers (haplotypes, variants), in constant runs of this mean length."""
    uniforms = rng.random((n_haplotypes, n_variants), np.float32)
    if ld_length > 1:
        is_run_start = rng.random(uniforms.shape, np.float32) < 1 / ld_length
        variants = np.arange(n_variants, dtype=np.int32)
        run_start = np.maximum.accumulate(is_run_start * variants, axis=1)
        return np.take_along_axis(uniforms, run_start, axis=1)
    return uniforms
