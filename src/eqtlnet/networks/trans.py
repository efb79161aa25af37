"""Tests some variants against every distant gene, exactly as the scan does."""

import numpy as np

from eqtlnet.arrays import Array, Indices, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import Genes, centred, unit_rows
from eqtlnet.scan.pairs import Associations, Variants
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.tiles.tile import Tile
from eqtlnet.scan.variants import VariantFilter

_VARIANTS_AT_ONCE = 256


class TransTests:
    def __init__(self, genes: Genes, tile: Tile, workers: Workers) -> None:
        self._genes, self._workers = genes, workers
        self._screens = [Screen(each.scores, tile) for each in genes.sets]

    def under(
        self, cutoff: float, dosages: Array, loci: Indices, keep: VariantFilter
    ) -> Associations:
        """Return the pairs with a smaller p-value, with their signed correlation as ``r``."""

        def test(part: slice) -> Associations:
            found, genes = [], self._genes
            for each, screen in zip(genes.sets, self._screens, strict=True):
                block = Variants.prepare(dosages[part], each.donors, scores=each.scores, keep=keep)
                pairs = screen.significant(block, cutoff)
                columns = {
                    name: pairs.columns[name] for name in ("beta", "se", "pvalue", "mlog10p")
                }
                columns["r"] = np.copysign(np.sqrt(pairs.columns["r2"]), columns["beta"])
                found.append(
                    Associations(block.places[pairs.variant], each.genes[pairs.gene], columns)
                )
            pairs, directions = Associations.concatenate(found), unit_rows(centred(dosages[part]))
            pairs = pairs.take(~genes.are_near(loci[part], directions, (pairs.variant, pairs.gene)))
            return Associations(pairs.variant + part.start, pairs.gene, pairs.columns)

        parts = slices(len(loci), _VARIANTS_AT_ONCE) or [slice(0, 0)]
        return Associations.concatenate(self._workers.run(test, parts))
