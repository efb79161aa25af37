"""Screen, then recompute: rounded products rule out almost all pairs, and never a wanted one.

A tile rounds dosages x to x̂ and scores v to v̂. Since x is centred and v̂ sums to zero,

    |xᵀv - x̂ᵀv̂| ≤ ‖x‖·‖v - v̂‖ + ‖x - x̂‖·‖v̂‖,

whatever constant x̂ is shifted by. Every threshold is lowered by that much.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.models.scores import DonorScores
from eqtlnet.scan.pairs import Associations, Variants, associate, pair_products
from eqtlnet.scan.tiles.tile import PackedDosages, PackedScores, Tile
from eqtlnet.stats.tail import critical_r2

_MARGIN = 1e-5  # for float32 thresholds, and the rounding of variances and p-values


def rounding_bound(dosages: PackedDosages, scores: PackedScores) -> Floats:
    """Return, per variant, the most by which a rounded product can be off."""
    bound = dosages.length * scores.error + dosages.error * scores.length
    return bound + _MARGIN / 10 * dosages.length * scores.length


class Screen:
    """Finds every pair of a block of variants and a set of genes under a p-value."""

    def __init__(self, scores: DonorScores, tile: Tile) -> None:
        self._scores, self._tile, floor = scores, tile, scores.floor
        self._genes = [
            np.flatnonzero(floor.band == band).astype(np.int32) for band in range(len(floor.rows))
        ]
        self._packed = [
            tile.pack_scores(scores.robust_score[genes] / np.sqrt(floor.ratio[genes, None]))
            for genes in self._genes
        ]

    def significant(self, variants: Variants, pvalue: float) -> Associations:
        """Return the pairs with p < ``pvalue``, or all if that is 1, by variant and then gene."""
        scores = self._scores
        r2 = critical_r2(pvalue, scores.df) * (1 - _MARGIN)
        dosages = self._tile.pack_dosages(variants.x)
        found = [self._in_band(band, variants, dosages, r2) for band in range(len(self._genes))]
        keys = np.sort(np.concatenate(found))
        variant, gene = (keys >> 32).astype(np.int32), (keys & 0xFFFFFFFF).astype(np.int32)
        pairs = associate(scores, variants, variant, gene)
        return pairs if pvalue >= 1 else pairs.take(pairs.columns["pvalue"] < pvalue)

    def _in_band(self, band: int, variants: Variants, dosages: PackedDosages, r2: float) -> Indices:
        scores, packed = self._scores, self._packed[band]
        variance = variants.variance
        if band > 0:
            variance = scores.covariance.row_variances(
                variants.rotated, int(scores.floor.rows[band])
            )
        least = np.sqrt(r2 * np.maximum(variance, 0))
        limits = (least - rounding_bound(dosages, packed)) / (dosages.step * packed.step)
        variant, column = self._tile.reaching(dosages, packed, limits.astype(np.float32))
        gene = self._genes[band][column]
        # One exact product is far cheaper than a whole test, and removes what rounding let in.
        product = pair_products(variants.x, variant, scores.robust_score, gene)
        passes = np.abs(product) >= least[variant] * np.sqrt(scores.floor.ratio[gene])
        return variant[passes].astype(np.int64) << 32 | gene[passes]
