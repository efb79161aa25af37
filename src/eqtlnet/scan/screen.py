"""Screen, then recompute: rounded products rule out almost all pairs, but no significant one.

A backend rounds dosages x to x̂ and scores v to v̂. Since x is centred and v̂ sums to zero,

    |xᵀv - x̂ᵀv̂| ≤ ‖x‖·‖v - v̂‖ + ‖x - x̂‖·‖v̂‖,

whatever constant x̂ is shifted by. Every threshold is lowered by that much. xᵀMx is replaced by its
floor, which genes share in bands.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.scores.donor_scores import DonorScores
from eqtlnet.scan.backends.interface import PackedDosages, PackedScores, ProductBackend
from eqtlnet.scan.pairs import Associations, PreparedVariants, associate, pair_products
from eqtlnet.stats.tail import critical_r2

# Covers float32 thresholds, and the rounding of variances and p-values. A wider margin would only
# send more pairs to the exact test.
_MARGIN = 1e-5

# A pair's key holds its variant above its gene, so that keys sort by variant and then by gene.
_GENE_BITS = 32
_GENE_MASK = (1 << _GENE_BITS) - 1


def rounding_bound(dosages: PackedDosages, scores: PackedScores) -> Floats:
    """Return, per variant, the most by which a rounded product can be off."""
    bound = dosages.norm * scores.error + dosages.error * scores.norm
    return bound + _MARGIN / 10 * dosages.norm * scores.norm


class Screen:
    """Finds all the significant pairs between a set of genes and a block of variants."""

    def __init__(self, scores: DonorScores, backend: ProductBackend) -> None:
        self._scores = scores
        self._backend = backend
        floor = scores.floor
        self._genes_by_band = [
            np.flatnonzero(floor.band == band).astype(np.int32) for band in range(len(floor.rows))
        ]
        # Scaled so, all the genes of a band share each variant's threshold.
        self._packed_by_band = [
            backend.pack_scores(scores.robust_score[genes] / np.sqrt(floor.ratio[genes, None]))
            for genes in self._genes_by_band
        ]

    def significant_pairs(self, variants: PreparedVariants, pvalue: float) -> Associations:
        """Return the pairs with p < ``pvalue``, or all if that is 1, by variant and then gene."""
        min_r2 = critical_r2(pvalue, self._scores.df) * (1 - _MARGIN)
        packed_dosages = self._backend.pack_dosages(variants.dosages)
        keys_by_band = [
            self._candidate_keys(band, variants, packed_dosages, min_r2)
            for band in range(len(self._genes_by_band))
        ]
        keys = np.sort(np.concatenate(keys_by_band))
        variant = (keys >> _GENE_BITS).astype(np.int32)
        gene = (keys & _GENE_MASK).astype(np.int32)
        pairs = associate(self._scores, variants, variant, gene)
        if pvalue >= 1:
            return pairs
        return pairs.take(pairs.columns["pvalue"] < pvalue)

    def _candidate_keys(
        self, band: int, variants: PreparedVariants, packed_dosages: PackedDosages, min_r2: float
    ) -> Indices:
        """Return the keys of the pairs with one band's genes whose r² could reach ``min_r2``."""
        scores = self._scores
        packed_scores = self._packed_by_band[band]
        variance = variants.variance
        if band > 0:
            floor_row = int(scores.floor.rows[band])
            variance = scores.covariance.row_variances(variants.rotated, floor_row)
        min_product = np.sqrt(min_r2 * np.maximum(variance, 0))
        min_rounded_product = min_product - rounding_bound(packed_dosages, packed_scores)
        limits = min_rounded_product / (packed_dosages.step * packed_scores.step)
        variant, index_in_band = self._backend.pairs_reaching_limits(
            packed_dosages, packed_scores, limits.astype(np.float32)
        )
        gene = self._genes_by_band[band][index_in_band]
        # One exact product is far cheaper than a whole test, and removes what rounding let in.
        product = pair_products(variants.dosages, variant, scores.robust_score, gene)
        is_candidate = np.abs(product) >= min_product[variant] * np.sqrt(scores.floor.ratio[gene])
        return variant[is_candidate].astype(np.int64) << _GENE_BITS | gene[is_candidate]
