"""Each gene's largest r² over its cis variants, under permutations of the donors.

Every gene's robust residuals are the same normal scores in some order. So one set of permuted
scores serves all genes, and genes that share a covariance share the products too.
"""

from collections.abc import Iterator
from itertools import pairwise
from weakref import WeakValueDictionary

import numpy as np

from eqtlnet.arrays import Floats, Indices, positions_by_label, slices
from eqtlnet.compiled import kernel
from eqtlnet.models.robust import normal_scores, robust_scores
from eqtlnet.models.scores import DonorScores
from eqtlnet.scan.pairs import Variants, pair_products
from eqtlnet.scan.screen import rounding_bound
from eqtlnet.scan.tiles.tile import PackedDosages, PackedScores, Tile
from eqtlnet.scan.windows import CisWindows

_PERMUTATIONS_AT_ONCE = 1024
_SEGMENTS_AT_ONCE = 64
_FEWEST_GENES_TO_KEEP = 64
_IN_USE: WeakValueDictionary[tuple[int, int, int], Floats] = WeakValueDictionary()


def permuted_scores(n_donors: int, count: int, seed: int) -> Floats:
    """Return ``count`` shuffles of the normal scores, (count, donors), shared while in use."""
    shuffles = _IN_USE.get((n_donors, count, seed))
    if shuffles is None:
        scores = np.tile(normal_scores(n_donors), (count, 1))
        shuffles = _IN_USE[n_donors, count, seed] = np.random.default_rng(seed).permuted(
            scores, axis=1
        )
    return shuffles


class Permutations:
    def __init__(
        self, scores: DonorScores, windows: CisWindows, tile: Tile, *, count: int, seed: int
    ) -> None:
        self._scores, self._windows, self._tile = scores, windows, tile
        self._count, self._batches = count, slices(count, _PERMUTATIONS_AT_ONCE)
        self._shuffles = permuted_scores(scores.score.shape[1], count, seed)
        # Missing samples can make thousands of small sets, which must not each keep their nulls.
        keep = scores.covariance.is_shared and len(scores.norm) >= _FEWEST_GENES_TO_KEEP
        self._shared = list(self._nulls(0)) if keep else None

    def maxima(self, variants: Variants, loci: Indices) -> tuple[Indices, Floats]:
        """Return the genes that have cis variants here, and their maxima (genes, permutations)."""
        order, windows = np.argsort(loci, kind="stable").astype(np.int32), self._windows
        first = np.searchsorted(loci[order], windows.firsts)
        last = np.searchsorted(loci[order], windows.lasts, side="right")
        genes = np.flatnonzero(last > first)
        maxima = np.zeros((len(genes), self._count), np.float32)
        x = variants.x[order]
        dosages = self._tile.pack_dosages(x)
        for row, members in positions_by_label(self._scores.row[genes]).items():
            own = genes[members]
            # Windows' edges cut the variants into segments, whose maxima the genes share.
            edges = np.unique(np.concatenate([first[own], last[own]]))
            span = order[edges[0] : edges[-1]]
            variance = np.ones(len(x))
            variance[edges[0] : edges[-1]] = (
                variants.variance[span]
                if self._shared
                else self._scores.covariance.variances(
                    variants.rotated, span, np.full_like(span, row)
                )
            )
            starts, stops = np.searchsorted(edges, first[own]), np.searchsorted(edges, last[own])
            for batch, null in zip(self._batches, self._shared or self._nulls(row), strict=True):
                peaks = self._segment_peaks(x, dosages, null, variance, edges)
                for member, start, stop in zip(members, starts, stops, strict=True):
                    maxima[member, batch] = peaks[start:stop].max(axis=0)
        return genes, maxima

    def _nulls(self, row: int) -> Iterator[tuple[Floats, PackedScores]]:
        covariance = self._scores.covariance
        for batch in self._batches:
            null = robust_scores(self._shuffles[batch], covariance, row)
            yield null, self._tile.pack_scores(null)

    def _segment_peaks(
        self,
        x: Floats,
        dosages: PackedDosages,
        null: tuple[Floats, PackedScores],
        variance: Floats,
        edges: Indices,
    ) -> Floats:
        exact, packed = null
        root = np.sqrt(variance)
        scale = (dosages.step * packed.step / root).astype(np.float32)
        slack = (rounding_bound(dosages, packed) / root).astype(np.float32)
        segment = np.searchsorted(edges, np.arange(len(x)), side="right") - 1
        peaks = np.zeros((len(edges) - 1, len(exact)), np.float32)
        for start, stop in pairwise([*range(0, len(edges) - 1, _SEGMENTS_AT_ONCE), len(edges) - 1]):
            variant, column = self._tile.near_peaks(
                dosages, packed, edges[start : stop + 1], scale, slack
            )
            r2 = pair_products(x, variant, exact, column) ** 2 / variance[variant]
            _raise_to(peaks, segment[variant], column, r2)
        return peaks


@kernel
def _raise_to(peaks: Floats, rows: Indices, columns: Indices, values: Floats) -> None:
    for i in range(len(values)):
        peaks[rows[i], columns[i]] = max(peaks[rows[i], columns[i]], values[i])
