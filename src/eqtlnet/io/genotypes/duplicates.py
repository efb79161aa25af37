"""Finds variants that the files hold twice, as overlapping chunks of an imputation do."""

from itertools import combinations

import numpy as np

from eqtlnet.arrays import Array, Indices
from eqtlnet.io.chromosomes import same_chromosomes
from eqtlnet.io.genotypes.source import Genotypes
from eqtlnet.scan.windows import loci_of

# Two imputations of a variant correlate better than this. Two deletions at one place need not.
_LEAST_CORRELATION = 0.7
_MOST_COPIES = 16
_SITES_AT_ONCE = 512


def duplicate_rows(genotypes: Genotypes) -> Indices:
    """Return the variants to leave out, so that of each one's copies the most complete remains.

    Copies have the same place, the same alleles in either order, and calls that agree. Where a
    file names no alleles, the id stands in for them.
    """
    rows, loci = _sharing_a_locus(genotypes)
    if len(rows) == 0:
        return rows
    labels = genotypes.label_frame(rows)
    ref, alt = (labels[name].str.upper().to_numpy(object) for name in ("ref", "alt"))
    alleles = np.where(ref < alt, ref + " " + alt, alt + " " + ref)
    alleles = np.where(alleles == ". .", labels["variant_id"].to_numpy(object), alleles)
    sites = labels.assign(locus=loci, alleles=alleles).groupby(["locus", "alleles"], sort=False)
    copies = [places for places in sites.indices.values() if len(places) > 1]
    surplus: list[int] = []
    for start in range(0, len(copies), _SITES_AT_ONCE):
        batch = copies[start : start + _SITES_AT_ONCE]
        places = np.sort(np.concatenate(batch))
        dosages = genotypes.dosages(rows[places])
        for site in batch:
            is_swapped = alt[site] != alt[site[0]]
            surplus += rows[site[_surplus(dosages[places.searchsorted(site)], is_swapped)]].tolist()
    return np.unique(np.array(surplus, int))


def _sharing_a_locus(genotypes: Genotypes) -> tuple[Indices, Indices]:
    """Return the ascending numbers of the variants that are not alone at their place, and those."""
    numbers = same_chromosomes(genotypes.chromosomes, genotypes.chromosomes)
    loci = np.concatenate([loci_of(numbers[chrom], pos) for chrom, pos in genotypes.loci()])
    ordered = loci if (loci[1:] >= loci[:-1]).all() else np.sort(loci)
    # Arrays give all their unplaced variants the position 0.
    shared = np.setdiff1d(ordered[1:][ordered[1:] == ordered[:-1]], loci_of(numbers, numbers * 0))
    rows = np.flatnonzero(np.isin(loci, shared))
    return rows, loci[rows]


def _surplus(dosages: Array, is_swapped: Array) -> Array:
    """Mark the records of one site that repeat a more complete one, or an earlier."""
    is_called = dosages >= 0
    aligned = np.where(is_swapped[:, None], 2 - dosages, dosages).astype(float)
    is_surplus = np.zeros(len(dosages), bool)
    by_completeness = np.argsort(-is_called.sum(axis=1), kind="stable")
    for kept, other in combinations(by_completeness[:_MOST_COPIES], 2):
        in_both = is_called[kept] & is_called[other]
        if not is_surplus[kept] and _agree(aligned[kept, in_both], aligned[other, in_both]):
            is_surplus[other] = True
    return is_surplus


def _agree(first: Array, second: Array) -> bool:
    if np.array_equal(first, second):
        return len(first) > 0
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return False
    return bool(np.corrcoef(first, second)[0, 1] > _LEAST_CORRELATION)
