"""Estimates sequencing depth in a way that a few genes cannot distort.

A cell's total is a poor measure of depth: where one abundant gene has an eQTL, the proportion of
every other gene follows that variant too. So each donor gets one size factor, to which no gene
contributes more than a typical well-measured one. The donor's cells divide that factor among
themselves in proportion to their totals. See "Depth" in docs/method.md.

The constants below were chosen by judgement, not tuned.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gene_sums

# With G genes, a weak eQTL can still reach a correlation of about 1 / (4G) with all the others.
MIN_GENES_FOR_DEPTH = 10
# Size factors use the most abundant genes, which hold nearly all reads. More would only cost time.
_MAX_GENES = 2000
# A fixed number of rounds of reweighting, which trades time against convergence.
_N_ITERATIONS = 6
# Without this floor, the factors would come to follow one gene, which would then look noiseless.
_MIN_DISPERSION = 1e-3
# A gene is dominant if it has this fraction of all reads, and this multiple of the median gene's.
_DOMINANT_FRACTION = 0.02
_DOMINANT_MULTIPLE = 4
# Half a read keeps the depth of a cell or donor with next to no reads above 0.
_PSEUDOCOUNT = 0.5


def corrected_depth(matrix: CellMatrix, donor: Indices, totals: Floats, workers: Workers) -> Floats:
    """Return each cell's depth (cells,), scaled to have the same sum as the cells' ``totals``."""
    pseudobulk = gene_sums(matrix, donor, workers=workers).by_donor
    n_donors = pseudobulk.shape[1]
    gene_reads = np.nan_to_num(pseudobulk.sum(axis=1))  # 0 for a gene with a missing value
    if np.count_nonzero(gene_reads) < MIN_GENES_FOR_DEPTH:
        gene_reads = np.nansum(pseudobulk, axis=1)

    cell_reads = totals
    if len(donor) > n_donors:
        cell_reads = _totals_without_dominant_genes(matrix, totals, gene_reads, workers)
    donor_reads = np.bincount(donor, cell_reads).astype(float)

    min_gene_reads = np.sort(gene_reads[gene_reads > 0])[-_MAX_GENES:][0]
    is_abundant = gene_reads >= min_gene_reads
    factors = size_factors(np.ascontiguousarray(pseudobulk[is_abundant]), donor_reads)
    depth = cell_reads * (factors / donor_reads)[donor]
    return depth * (totals.sum() / depth.sum())


def size_factors(counts: Floats, initial_factors: Floats) -> Floats:
    """Estimate each donor's size factor, with a mean of 1, from counts (genes, donors).

    The factor s solves Σ w·(count - μ) = 0 over genes, with μ = s · the gene's mean, and

        w = (α₀ / α)² / (1 + αμ)

    where α is the gene's dispersion, raised to the median gene's α₀ if it is lower. The divisor
    gives the negative binomial estimate, in which a gene's influence is at most 1 / α however many
    reads it has. An eQTL raises its gene's dispersion, so the square silences such a gene. Unlike a
    median of ratios, this needs no gene to have reads in every donor. A count of NaN is ignored.
    """
    is_measured = ~np.isnan(counts)
    counts = np.where(is_measured, counts, 0)
    factors = initial_factors / initial_factors.mean()
    for _ in range(_N_ITERATIONS):
        gene_means = counts.sum(axis=1) / (is_measured @ factors)
        expected = np.outer(gene_means, factors)
        dispersions = _moment_dispersions(counts, expected, is_measured)
        median_dispersion = max(float(np.median(dispersions)), _MIN_DISPERSION)
        dispersions = dispersions.clip(median_dispersion)[:, None]
        downweighting = (median_dispersion / dispersions) ** 2
        weights = is_measured * downweighting / (1 + dispersions * expected)
        observed_reads = np.einsum("gd,gd->d", weights, counts) + _PSEUDOCOUNT
        expected_reads = np.einsum("gd,gd->d", weights, expected) + _PSEUDOCOUNT
        factors = factors * observed_reads / expected_reads
        factors /= factors.mean()
    return factors


def _moment_dispersions(counts: Floats, expected: Floats, is_measured: Mask) -> Floats:
    """Estimate each gene's α in Var = μ + αμ², by the method of moments."""
    excess_variance = ((counts - expected) ** 2 - expected) * is_measured
    return excess_variance.sum(axis=1) / np.vecdot(expected * is_measured, expected)


def _totals_without_dominant_genes(
    matrix: CellMatrix, totals: Floats, gene_reads: Floats, workers: Workers
) -> Floats:
    """Subtract the reads of dominant genes from the cells' totals.

    If such a gene's eQTL interacted with a cell state, the interaction would pass through the
    totals into the slope of every other gene.
    """
    is_dominant = gene_reads > _DOMINANT_FRACTION * totals.sum()
    is_dominant &= gene_reads > _DOMINANT_MULTIPLE * np.median(gene_reads)
    if not is_dominant.any():
        return totals
    dominant_reads = cell_totals(matrix.keep_genes(is_dominant), workers).reads
    return (totals - dominant_reads).clip(_PSEUDOCOUNT)
