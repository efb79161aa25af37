"""Tests chosen variants against every distant gene, exactly as the scan does."""

import numpy as np

from eqtlnet.arrays import Array, Indices, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import NetworkGenes, centre_dosages, unit_rows
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.scan.pairs import Associations, PreparedVariants
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.variants import VariantFilter

_VARIANTS_PER_BLOCK = 256


class TransScanner:
    """A trans scan of one group's genes, which can be run for several lists of variants."""

    def __init__(self, genes: NetworkGenes, tile: ProductBackend, workers: Workers) -> None:
        self._genes = genes
        self._workers = workers
        self._screens = [Screen(score_set.scores, tile) for score_set in genes.score_sets]

    def pairs_below(
        self, cutoff: float, dosages: Array, loci: Indices, variant_filter: VariantFilter
    ) -> Associations:
        """Return the trans pairs with a p-value below ``cutoff``.

        A pair's variant is a row of ``dosages``, and its column ``r`` is the signed correlation.
        """

        def scan_block(block: slice) -> Associations:
            """Test a block, and drop the pairs that a cis-eQTL could explain."""
            pairs = self._test_all_genes(dosages[block], cutoff, variant_filter)
            unit_dosages = unit_rows(centre_dosages(dosages[block]))
            is_cis = self._genes.could_be_cis(loci[block], unit_dosages, pairs.variant, pairs.gene)
            pairs = pairs.take(~is_cis)
            return Associations(pairs.variant + block.start, pairs.gene, pairs.columns)

        # With no variant, one empty block still gives the result its columns.
        blocks = chunk_slices(len(loci), _VARIANTS_PER_BLOCK) or [slice(0, 0)]
        return Associations.concatenate(self._workers.run(scan_block, blocks))

    def _test_all_genes(
        self, dosages: Array, cutoff: float, variant_filter: VariantFilter
    ) -> Associations:
        """Return the pairs below the cutoff, whether cis or trans."""
        pairs_by_set = []
        for score_set, screen in zip(self._genes.score_sets, self._screens, strict=True):
            variants = PreparedVariants.prepare(
                dosages, score_set.donors, scores=score_set.scores, variant_filter=variant_filter
            )
            pairs = screen.significant_pairs(variants, cutoff)
            columns = {name: pairs.columns[name] for name in ("beta", "se", "pvalue", "mlog10p")}
            columns["r"] = np.copysign(np.sqrt(pairs.columns["r2"]), columns["beta"])
            pairs_by_set.append(
                Associations(variants.indices[pairs.variant], score_set.genes[pairs.gene], columns)
            )
        return Associations.concatenate(pairs_by_set)
