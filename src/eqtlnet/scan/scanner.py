"""The scan of one set of donor scores, a block of variants at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, offsets_of, slices_by_weight
from eqtlnet.models.scores import DonorScores
from eqtlnet.scan.pairs import Associations, Variants, associate, with_dominance
from eqtlnet.scan.permutations import Permutations
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.tiles.choice import choose_tile
from eqtlnet.scan.tiles.tile import Tile
from eqtlnet.scan.totals import GeneTotals
from eqtlnet.scan.variants import VERDICTS, VariantFilter
from eqtlnet.scan.windows import CisWindows
from eqtlnet.settings import Settings

_PAIRS_AT_ONCE = 100_000


@dataclass
class Tally:
    """What a scan has counted so far. Tallies of separate parts merge."""

    genes: GeneTotals
    verdicts: Indices = field(default_factory=lambda: np.zeros(len(VERDICTS), np.int64))
    n_trans_tests: int = 0
    null_maxima: dict[int, Floats] = field(default_factory=dict)

    def merge(self, other: "Tally") -> None:
        self.genes.merge(other.genes)
        self.verdicts += other.verdicts
        self.n_trans_tests += other.n_trans_tests
        for gene, maxima in other.null_maxima.items():
            self.raise_null(gene, maxima)

    def raise_null(self, gene: int, maxima: Floats) -> None:
        self.null_maxima[gene] = np.maximum(maxima, self.null_maxima.get(gene, 0))


class Scanner:
    """Tests variants against genes with these ``windows``. ``donors`` are columns of dosages."""

    def __init__(
        self,
        scores: DonorScores,
        donors: Indices,
        windows: CisWindows,
        *,
        settings: Settings,
        tile: Tile,
    ) -> None:
        self.scores, self.donors, self.tile = scores, donors, tile
        self._settings, self._windows = settings, windows
        self._filter = VariantFilter(settings.maf, settings.max_missing)
        self._screen = None if settings.cis_only else Screen(scores, tile)
        self._permutations = None
        if settings.permutations:
            self._permutations = Permutations(
                scores, self._windows, tile, count=settings.permutations, seed=settings.seed
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Another machine packs the scores for its own processor."""
        return _scanner, (self.scores, self.donors, self._windows, self._settings)

    def new_tally(self) -> Tally:
        return Tally(GeneTotals(len(self._windows.tss)))

    def are_cis(self, loci: Indices) -> Mask:
        return self._windows.counts(loci) > 0

    def prepare(self, dosages: Array) -> Variants:
        return Variants.prepare(dosages, self.donors, scores=self.scores, keep=self._filter)

    def scan(
        self,
        dosages: Array,
        numbers: Indices,
        loci: Indices,
        *,
        tally: Tally,
        on_cis: Callable[[Associations], None],
        on_trans: Callable[[Associations], None],
    ) -> None:
        """Scan a block, and hand over its pairs with variants named by their ``numbers``."""
        variants = self.prepare(dosages)
        tally.verdicts += np.bincount(variants.verdicts, minlength=len(VERDICTS))
        if len(variants.places) == 0:
            return
        numbers, loci, windows = numbers[variants.places], loci[variants.places], self._windows

        def reported(pairs: Associations) -> Associations:
            if self._settings.dominance:
                pairs = with_dominance(self.scores, variants, pairs)
            columns = {name: v for name, v in pairs.columns.items() if not name.endswith("r2")}
            return replace(pairs, variant=numbers[pairs.variant], columns=columns)

        counts = windows.counts(loci)
        for part in slices_by_weight(offsets_of(counts), _PAIRS_AT_ONCE):
            pairs = associate(self.scores, variants, *windows.pairs(loci, counts, part))
            tally.genes.add(pairs, numbers, loci, windows.tss)
            on_cis(reported(pairs))
        if self._permutations is not None and counts.any():
            for gene, maxima in zip(*self._permutations.maxima(variants, loci), strict=True):
                tally.raise_null(int(gene), maxima)
        if self._screen is not None:
            tally.n_trans_tests += len(loci) * len(windows.tss) - int(counts.sum())
            pairs = self._screen.significant(variants, self._settings.trans_p)
            on_trans(reported(pairs.take(~windows.contain(loci[pairs.variant], pairs.gene))))


def _scanner(
    scores: DonorScores, donors: Indices, windows: CisWindows, settings: Settings
) -> Scanner:
    return Scanner(scores, donors, windows, settings=settings, tile=choose_tile("cpu", len(donors)))
