"""Finds each gene's largest r² over its cis variants, under permutations of the donors.

Every gene's robust residuals are the same normal scores in some order. So one set of permuted
scores serves all genes, and genes that share a covariance share the products too. The edges of
their windows cut the variants into *segments*, and a gene's maximum is taken over its segments.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices, indices_by_label
from eqtlnet.compiled import kernel
from eqtlnet.models.scores.donor_scores import DonorScores
from eqtlnet.models.scores.rank_normalisation import normal_scores, robust_scores
from eqtlnet.scan.backends.interface import PackedDosages, PackedScores, ProductBackend
from eqtlnet.scan.pairs import PreparedVariants, pair_products
from eqtlnet.scan.screen import rounding_bound
from eqtlnet.scan.windows import CisWindows

_PERMUTATIONS_AT_ONCE = 1024
_SEGMENTS_AT_ONCE = 64
# Missing samples can make thousands of small sets of genes, too many to each cache null scores.
_MIN_GENES_TO_CACHE = 64
_SHUFFLES_IN_USE: WeakValueDictionary[tuple[int, int, int], Floats] = WeakValueDictionary()


def permuted_scores(n_donors: int, n_permutations: int, seed: int) -> Floats:
    """Return shuffles of the normal scores (permutations, donors).

    Callers with the same arguments share one array, for as long as any of them holds it.
    """
    key = n_donors, n_permutations, seed
    shuffles = _SHUFFLES_IN_USE.get(key)
    if shuffles is None:
        scores = np.tile(normal_scores(n_donors), (n_permutations, 1))
        shuffles = np.random.default_rng(seed).permuted(scores, axis=1)
        _SHUFFLES_IN_USE[key] = shuffles
    return shuffles


class _NullScores(NamedTuple):
    """A batch of permuted robust scores (permutations, donors), and the same rounded."""

    exact: Floats
    packed: PackedScores


class Permutations:
    """Runs ``n_permutations`` permutations of the cis scan of one set of genes."""

    def __init__(
        self,
        scores: DonorScores,
        windows: CisWindows,
        backend: ProductBackend,
        *,
        n_permutations: int,
        seed: int,
    ) -> None:
        self._scores = scores
        self._windows = windows
        self._backend = backend
        self._n_permutations = n_permutations
        self._batches = chunk_slices(n_permutations, _PERMUTATIONS_AT_ONCE)
        self._shuffles = permuted_scores(scores.score.shape[1], n_permutations, seed)
        self._cached_nulls: list[_NullScores] | None = None
        if scores.covariance.is_shared and len(scores.norm) >= _MIN_GENES_TO_CACHE:
            self._cached_nulls = list(self._null_scores(0))

    def maxima(self, variants: PreparedVariants, loci: Indices) -> tuple[Indices, Floats]:
        """Find each gene's largest r² among a block's variants, which lie at ``loci``.

        Returns
        -------
        genes
            The genes that have cis variants in the block.
        maxima
            (genes, permutations): their largest r² under each permutation.
        """
        order = np.argsort(loci, kind="stable").astype(np.int32)
        window_starts = np.searchsorted(loci[order], self._windows.first_loci)
        window_stops = np.searchsorted(loci[order], self._windows.last_loci, side="right")
        genes = np.flatnonzero(window_stops > window_starts)
        maxima = np.zeros((len(genes), self._n_permutations), np.float32)
        dosages = variants.dosages[order]
        packed_dosages = self._backend.pack_dosages(dosages)

        for covariance_row, members in indices_by_label(self._scores.row[genes]).items():
            starts = window_starts[genes[members]]
            stops = window_stops[genes[members]]
            edges = np.unique(np.concatenate([starts, stops]))
            first_segments = np.searchsorted(edges, starts)
            stop_segments = np.searchsorted(edges, stops)
            span = slice(edges[0], edges[-1])
            variance = np.ones(len(dosages))
            variance[span] = self._variances(variants, order[span], covariance_row)

            nulls = self._cached_nulls or self._null_scores(covariance_row)
            for batch, null in zip(self._batches, nulls, strict=True):
                by_segment = self._segment_maxima(dosages, packed_dosages, null, variance, edges)
                for member, first, stop in zip(members, first_segments, stop_segments, strict=True):
                    maxima[member, batch] = by_segment[first:stop].max(axis=0)
        return genes, maxima

    def _variances(
        self, variants: PreparedVariants, indices: Indices, covariance_row: int
    ) -> Floats:
        """Return xᵀMx of some variants, under one row of the covariance."""
        if self._cached_nulls:
            return variants.variance[indices]
        rows = np.full_like(indices, covariance_row)
        return self._scores.covariance.variances(variants.rotated, indices, rows)

    def _null_scores(self, covariance_row: int) -> Iterator[_NullScores]:
        """Yield each batch of permuted scores, for the genes with one row of the covariance."""
        for batch in self._batches:
            exact = robust_scores(self._shuffles[batch], self._scores.covariance, covariance_row)
            yield _NullScores(exact, self._backend.pack_scores(exact))

    def _segment_maxima(
        self,
        dosages: Floats,
        packed_dosages: PackedDosages,
        null: _NullScores,
        variance: Floats,
        edges: Indices,
    ) -> Floats:
        """Return the largest r² (segments, permutations) between each two consecutive ``edges``.

        Rounded products find the few variants that could be the largest, and those are recomputed.
        """
        sd = np.sqrt(variance)
        scale = (packed_dosages.step * null.packed.step / sd).astype(np.float32)
        slack = (rounding_bound(packed_dosages, null.packed) / sd).astype(np.float32)
        segment = np.searchsorted(edges, np.arange(len(dosages)), side="right") - 1
        n_segments = len(edges) - 1
        maxima = np.zeros((n_segments, len(null.exact)), np.float32)
        for start, stop in pairwise([*range(0, n_segments, _SEGMENTS_AT_ONCE), n_segments]):
            variant, permutation = self._backend.pairs_near_maxima(
                packed_dosages, null.packed, edges[start : stop + 1], scale, slack
            )
            r2 = pair_products(dosages, variant, null.exact, permutation) ** 2 / variance[variant]
            _maximum_at(maxima, segment[variant], permutation, r2)
        return maxima


@kernel
def _maximum_at(maxima: Floats, rows: Indices, columns: Indices, values: Floats) -> None:
    """Do what ``np.maximum.at(maxima, (rows, columns), values)`` does, in a compiled loop."""
    for i in range(len(values)):
        maxima[rows[i], columns[i]] = max(maxima[rows[i], columns[i]], values[i])
