"""Filters genotypes and computes their PCs, as SIGNET (Jiang 2023) prepares them.

Throughout, ``calls`` is (variants, donors): the number of ``alt`` alleles, or negative if missing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, Mask, chunk_slices
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.stats.hardy_weinberg import hardy_weinberg_pvalues

# SIGNET's LD pruning: MAF ≥ 0.05, and r² ≤ 0.1 in windows of 200 variants, which are two steps.
_PCA_VARIANTS = VariantFilter(maf=0.05, max_missing=1)
_PRUNING_STEP = 100
_PRUNING_MAX_R2 = 0.1
# SIGNET removes donors who lie 6 SD out on a PC. Ten PCs is the default of EIGENSOFT's smartpca.
_OUTLIER_SD = 6
_N_OUTLIER_PCS = 10

_VARIANTS_PER_BLOCK = 4096  # bounds the size of temporary arrays
_STEPS_PER_PRODUCT = 64  # one large matrix product is faster than many small ones


class GenotypeFilterResult(NamedTuple):
    """What `GenotypeFilters` keep."""

    is_variant_kept: Mask
    is_donor_kept: Mask
    n_variants_removed: dict[str, int]  # under the first filter that they fail


@dataclass(frozen=True)
class GenotypeFilters:
    """The thresholds of SIGNET's genotype filters. The fields are keys of ``prepare.json``."""

    max_missing: float  # the largest fraction of missing calls, in a variant or in a donor
    hwe: float  # the smallest p-value of the exact Hardy-Weinberg test
    min_mac: int  # the smallest minor allele count

    def apply(
        self, calls: Array, variants: pd.DataFrame, is_autosomal: Mask
    ) -> GenotypeFilterResult:
        """Apply the filters in SIGNET's order. ``variants`` has chrom, pos, ref and alt."""
        blocks = chunk_slices(len(calls), _VARIANTS_PER_BLOCK)
        is_kept = np.ones(len(calls), bool)
        n_removed: dict[str, int] = {}

        def remove_variants(is_failing: Mask, reason: str) -> None:
            """Remove the marked variants, and count those that had passed so far."""
            n_failing = int((is_failing & is_kept).sum())
            if n_failing:
                n_removed[reason] = n_failing
            is_kept[is_failing] = False

        missing_rate = np.concatenate([(calls[block] < 0).mean(axis=1) for block in blocks])
        remove_variants(missing_rate > self.max_missing, "missing_calls")

        hwe_pvalues = np.concatenate([hardy_weinberg_pvalues(calls[block]) for block in blocks])
        # Only autosomes are judged, since males are never heterozygous on X.
        remove_variants((hwe_pvalues < self.hwe) & is_autosomal, "hardy_weinberg")

        is_duplicate = variants[is_kept].duplicated(["chrom", "pos", "ref", "alt"])
        is_duplicate = is_duplicate.reindex(variants.index, fill_value=False)
        remove_variants(is_duplicate.to_numpy(), "duplicate")

        n_missing = sum((calls[block][is_kept[block]] < 0).sum(axis=0) for block in blocks)
        is_donor_kept = np.asarray(n_missing) <= self.max_missing * is_kept.sum()

        minor_counts = [_minor_allele_count(calls[block][:, is_donor_kept]) for block in blocks]
        remove_variants(np.concatenate(minor_counts) < self.min_mac, "few_minor_alleles")
        return GenotypeFilterResult(is_kept, is_donor_kept, n_removed)


def _minor_allele_count(calls: Array) -> Indices:
    """Return each variant's number of copies of its rarer allele."""
    n_alt = calls.clip(0).sum(axis=1)
    n_alleles = 2 * (calls >= 0).sum(axis=1)
    return np.minimum(n_alt, n_alleles - n_alt)


def ld_pruned_grm(calls: Array) -> Floats:
    """Return the donors' unscaled genetic relationship matrix (GRM), (donors, donors).

    It is the sum of x xᵀ over common variants pruned for LD, where x is a variant's centred calls
    over √(f(1 - f)), and f its allele frequency. The variants must be in map order.
    """
    n_donors = calls.shape[1]
    all_donors = np.arange(n_donors)
    grm = np.zeros((n_donors, n_donors))
    pruned: Floats = np.empty((0, n_donors))
    pending: list[Floats] = []
    for step in chunk_slices(len(calls), _PRUNING_STEP):
        centred, frequency, _ = _PCA_VARIANTS.apply(calls[step], all_donors)
        standardised = centred / np.sqrt(frequency * (1 - frequency))[:, None]
        pruned = _prune_step(standardised, previous_step=pruned)
        pending.append(pruned)
        if len(pending) == _STEPS_PER_PRODUCT or step.stop == len(calls):
            stacked = np.vstack(pending)
            pending.clear()
            grm += stacked.T @ stacked
            del stacked  # frees it before the next is built
    return grm


def _prune_step(candidates: Floats, previous_step: Floats) -> Floats:
    """Keep each candidate that is in LD with no variant kept in this step or the previous one."""
    n_previous = len(previous_step)
    window = np.vstack([previous_step, candidates])
    unit_rows = window / np.linalg.norm(window, axis=1, keepdims=True)
    is_linked = (unit_rows @ unit_rows.T) ** 2 > _PRUNING_MAX_R2
    is_kept = np.arange(len(window)) < n_previous
    for j in range(n_previous, len(window)):
        is_kept[j] = not (is_linked[j] & is_kept).any()
    return window[n_previous:][is_kept[n_previous:]]


def principal_components(grm: Floats, n_pcs: int) -> tuple[Floats, Floats]:
    """Return the top PCs (donors, n_pcs) of unit variance, and the variance fraction of each."""
    column_centred = grm - grm.mean(axis=0)
    row_means = column_centred.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(column_centred - row_means)
    pcs = eigenvectors[:, ::-1][:, :n_pcs] * np.sqrt(len(eigenvectors))
    variance_fractions = eigenvalues[::-1][:n_pcs] / eigenvalues.sum()
    return pcs, variance_fractions


def find_ancestry_outliers(grm: Floats) -> Mask:
    """Mark the donors who lie far out on any of the top PCs."""
    pcs, _ = principal_components(grm, _N_OUTLIER_PCS)
    return np.abs(pcs).max(axis=1) > _OUTLIER_SD
