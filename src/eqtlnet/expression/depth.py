"""Sequencing depth that a few genes cannot move.

A row's total is a poor depth: where one abundant gene has an eQTL, the share of every other gene
follows that variant too. So each donor gets one size factor, to which no gene contributes more
than a typical well-measured one, and its cells divide that among themselves by their totals.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gene_sums

# With G genes, a weak eQTL can still reach a correlation of about 1 / (4G) with all the others.
FEWEST_GENES = 10
_MOST_GENES = 2000  # the most abundant, which hold nearly all reads
_ROUNDS = 6
_LEAST_DISPERSION = 1e-3
# A gene is dominant if it has this share of all reads, and this multiple of the median gene's.
_DOMINANT_SHARE = 0.02
_DOMINANT_MULTIPLE = 4


def corrected_depth(matrix: CellMatrix, donor: Indices, totals: Floats, workers: Workers) -> Floats:
    """Return each row's depth, on the scale of the rows' ``totals``."""
    pseudobulk = gene_sums(matrix, donor, workers=workers).by_donor
    gene_reads = np.nan_to_num(pseudobulk.sum(axis=1))  # 0 for a gene with a missing value
    if np.count_nonzero(gene_reads) < FEWEST_GENES:
        gene_reads = np.nansum(pseudobulk, axis=1)
    shares = totals
    if len(donor) > pseudobulk.shape[1]:
        shares = _without_dominant_genes(matrix, totals, gene_reads, workers)
    least = np.sort(gene_reads[gene_reads > 0])[-_MOST_GENES:][0]
    donor_shares = np.bincount(donor, shares).astype(float)
    sizes = size_factors(np.ascontiguousarray(pseudobulk[gene_reads >= least]), donor_shares)
    depth = shares * (sizes / donor_shares)[donor]
    return depth * (totals.sum() / depth.sum())


def size_factors(counts: Floats, start: Floats) -> Floats:
    """Return each donor's size factor, with a mean of 1, from counts (genes, donors).

    It is the negative binomial estimate, in which a gene's weight is at most the inverse of its
    dispersion however many reads it has. An eQTL raises its gene's dispersion, so genes above the
    median lose weight with the square of that too. Unlike ratios of logs, this needs no gene to
    have reads in every donor.
    """
    is_measured = ~np.isnan(counts)
    counts = np.where(is_measured, counts, 0)
    sizes = start / start.mean()
    for _ in range(_ROUNDS):
        gene_means = counts.sum(axis=1) / (is_measured @ sizes)
        expected = np.outer(gene_means, sizes)
        dispersions = _dispersions(counts, expected, is_measured)
        # Without a floor, the factors would come to follow one gene, which would look noiseless.
        typical = max(float(np.median(dispersions)), _LEAST_DISPERSION)
        dispersions = dispersions.clip(typical)[:, None]
        weights = is_measured * (typical / dispersions) ** 2 / (1 + dispersions * expected)
        # Half a read keeps the factor of a donor with next to none above 0.
        observed = np.einsum("gd,gd->d", weights, counts) + 0.5
        sizes = sizes * observed / (np.einsum("gd,gd->d", weights, expected) + 0.5)
        sizes /= sizes.mean()
    return sizes


def _dispersions(counts: Floats, expected: Floats, is_measured: Mask) -> Floats:
    """Return each gene's α in Var = μ + αμ², by the method of moments."""
    excess = ((counts - expected) ** 2 - expected) * is_measured
    return excess.sum(axis=1) / np.vecdot(expected * is_measured, expected)


def _without_dominant_genes(
    matrix: CellMatrix, totals: Floats, gene_reads: Floats, workers: Workers
) -> Floats:
    """Return the cells' totals less the genes whose interaction would pass into every slope."""
    is_dominant = gene_reads > _DOMINANT_SHARE * totals.sum()
    is_dominant &= gene_reads > _DOMINANT_MULTIPLE * np.median(gene_reads)
    if not is_dominant.any():
        return totals
    return (totals - cell_totals(matrix.keep_genes(is_dominant), workers)[1]).clip(0.5)
