"""Filters variants and donors by their calls, as SIGNET (Jiang 2023) does.

Throughout, ``calls`` is (variants, donors): the number of ``alt`` alleles, or negative if missing.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Indices, Mask, chunk_slices
from eqtlnet.stats.hardy_weinberg import hardy_weinberg_pvalues

_VARIANTS_PER_BLOCK = 4096  # bounds the size of temporary arrays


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
