"""Finds variants that the input holds twice, as the overlapping chunks of an imputation do."""

from itertools import combinations

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Indices, Mask
from eqtlnet.io.chromosomes import match_chromosomes
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.scan.windows import encode_loci

# Two imputations of one variant should correlate better than this, whereas two different deletions
# that share a position and a symbolic allele need not. Chosen by judgement, not tuned.
_MIN_CORRELATION = 0.7
# Only this many of a site's records are compared, since the work grows with the square of their
# number. Any further ones stay in. Chosen by judgement.
_MAX_RECORDS_PER_SITE = 16
_SITES_PER_BATCH = 512


def find_duplicates(genotypes: Genotypes) -> Indices:
    """Return the ascending numbers of the variants that repeat another, more complete variant.

    Duplicates have the same position, the same alleles in either order, and dosages that agree.
    Where a file names no alleles, the variant's id stands in for them.
    """
    rows, loci = _variants_sharing_a_locus(genotypes)
    if len(rows) == 0:
        return rows
    labels = genotypes.label_frame(rows)
    ref = labels["ref"].str.upper().to_numpy(object)
    alt = labels["alt"].str.upper().to_numpy(object)
    sites = _repeated_sites(labels.assign(locus=loci), ref, alt)
    duplicates: list[int] = []
    for start in range(0, len(sites), _SITES_PER_BATCH):
        batch = sites[start : start + _SITES_PER_BATCH]
        batch_records = np.sort(np.concatenate(batch))
        batch_dosages = genotypes.dosages(rows[batch_records])
        for records in batch:
            dosages = batch_dosages[batch_records.searchsorted(records)]
            is_swapped = alt[records] != alt[records[0]]
            is_duplicate = _mark_duplicates(dosages, is_swapped)
            duplicates += rows[records[is_duplicate]].tolist()
    return np.unique(np.array(duplicates, int))


def _variants_sharing_a_locus(genotypes: Genotypes) -> tuple[Indices, Indices]:
    """Return the ascending numbers and the loci of the variants that share a locus with another."""
    # Different spellings of one chromosome, such as 1 and chr1, get one index.
    canonical = match_chromosomes(genotypes.chromosomes, genotypes.chromosomes)
    loci = np.concatenate(
        [encode_loci(canonical[chrom], pos) for chrom, pos in genotypes.position_chunks()]
    )
    is_sorted = (loci[1:] >= loci[:-1]).all()
    sorted_loci = loci if is_sorted else np.sort(loci)
    repeated_loci = sorted_loci[1:][sorted_loci[1:] == sorted_loci[:-1]]
    # Genotyping arrays give all their unplaced variants the position 0.
    unplaced_loci = encode_loci(canonical, np.zeros_like(canonical))
    rows = np.flatnonzero(np.isin(loci, np.setdiff1d(repeated_loci, unplaced_loci)))
    return rows, loci[rows]


def _repeated_sites(labels: pd.DataFrame, ref: Array, alt: Array) -> list[Indices]:
    """Return the indices into ``labels`` of each set of records with the same locus and alleles."""
    allele_pair = np.where(ref < alt, ref + " " + alt, alt + " " + ref)
    site_key = np.where(allele_pair == ". .", labels["variant_id"].to_numpy(object), allele_pair)
    sites = labels.assign(site_key=site_key).groupby(["locus", "site_key"], sort=False)
    return [records for records in sites.indices.values() if len(records) > 1]


def _mark_duplicates(dosages: Array, is_swapped: Mask) -> Mask:
    """Mark the records of one site that repeat a more complete record or, in a tie, an earlier one.

    ``dosages`` is (records, samples). ``is_swapped`` marks the records that count the other allele.
    """
    is_called = dosages >= 0
    aligned = np.where(is_swapped[:, None], 2 - dosages, dosages).astype(float)
    is_duplicate = np.zeros(len(dosages), bool)
    by_completeness = np.argsort(-is_called.sum(axis=1), kind="stable")
    for better, worse in combinations(by_completeness[:_MAX_RECORDS_PER_SITE], 2):
        if is_duplicate[better]:
            continue
        is_called_in_both = is_called[better] & is_called[worse]
        if _dosages_agree(aligned[better, is_called_in_both], aligned[worse, is_called_in_both]):
            is_duplicate[worse] = True
    return is_duplicate


def _dosages_agree(first: Array, second: Array) -> bool:
    """Tell whether two records' dosages are equal or highly correlated."""
    if np.array_equal(first, second):
        return len(first) > 0
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return False
    return bool(np.corrcoef(first, second)[0, 1] > _MIN_CORRELATION)
