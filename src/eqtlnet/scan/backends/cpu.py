"""The backends that run on the processor: bytes where it has the instructions, and else BLAS.

Both pack scores into *panels*, multiply a few variants by one panel at a time, and select pairs
while those products are still in cache.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import overload

from eqtlnet.arrays import Array, Floats, Indices, round_up
from eqtlnet.compiled import inlined, kernel
from eqtlnet.scan.backends.instructions import (
    DONORS_PER_LANE,
    FLOAT_BYTES,
    PANEL_SCORES,
    STRIP_VARIANTS,
    SUPPORTED_ISAS,
    bits_reaching_limit,
    bits_reaching_maxima,
    byte_products,
    update_maxima,
)
from eqtlnet.scan.backends.interface import PackedDosages, PackedScores
from eqtlnet.scan.backends.rounding import round_dosages, round_scores

_CACHED_DOSAGE_BYTES = 200_000  # stay in the second-level cache while all panels go by
_CACHE_LINE_BYTES = 64

# First guesses at how many pairs a search selects. One that selects more is run again.
_EXPECTED_PAIRS = 1 << 15
_EXPECTED_PAIRS_PER_MAXIMUM = 8


class _ProcessorBackend:
    """The searches that both backends share. A subclass packs scores as (panels, panel's data)."""

    block_scale = 1
    _isa_index = -1  # in SUPPORTED_ISAS; BLAS needs none
    _variants_at_once: int
    _panel_width: int

    def pairs_reaching_limits(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose |product| is at least their variant's limit."""
        products = _aligned_empty((self._variants_at_once, self._panel_width), np.float32)
        bytes_per_variant = dosages.data.strides[0]
        n_cached = round_up(_CACHED_DOSAGE_BYTES // bytes_per_variant + 1, self._variants_at_once)
        search = partial(
            _search_limits,
            self._isa_index,
            dosages.data,
            scores.data,
            scores.n_scores,
            products,
            n_cached,
            limits,
        )
        return _collect_pairs(search, _EXPECTED_PAIRS)

    def pairs_near_maxima(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose upper bound reaches the largest lower bound in their segment."""
        n_rows = edges[-1] - edges[0] + STRIP_VARIANTS
        products = _aligned_empty((n_rows, self._panel_width), np.float32)
        search = partial(
            _search_maxima,
            self._isa_index,
            dosages.data,
            scores.data,
            scores.n_scores,
            products,
            edges,
            scale,
            slack,
        )
        return _collect_pairs(search, _EXPECTED_PAIRS_PER_MAXIMUM * len(edges) * scores.n_scores)


class BlasBackend(_ProcessorBackend):
    """Computes products in float32 with BLAS, on any processor."""

    name = "blas"
    _variants_at_once = 384
    _panel_width = 6 * PANEL_SCORES

    def pack_scores(self, scores: Floats) -> PackedScores:
        """Round scores to float32, in panels of (donors, panel width)."""
        n_scores, n_donors = scores.shape
        step = max(float(np.abs(scores).max()), 1e-300)
        padded = np.zeros((round_up(n_scores, self._panel_width), n_donors), np.float32)
        padded[:n_scores] = scores / step
        n_panels = len(padded) // self._panel_width
        panels = padded.reshape(-1, self._panel_width, n_donors).mT.reshape(n_panels, -1)
        norm = float(np.linalg.norm(scores, axis=1).max())
        # Both roundings and a sum of n terms, in any order, are off by under (n + 2) half-ulps.
        error = norm * (n_donors + 2) * float(np.finfo(np.float32).eps)
        return PackedScores(np.ascontiguousarray(panels), n_scores, step, error, norm)

    def pack_dosages(self, dosages: Floats) -> PackedDosages:
        """Round dosages to float32. The scores' ``error`` covers this rounding too."""
        return PackedDosages(
            data=dosages.astype(np.float32),
            step=np.ones(len(dosages)),
            error=np.zeros(len(dosages)),
            norm=np.sqrt(np.einsum("vd,vd->v", dosages, dosages)),
        )


class ByteBackend(_ProcessorBackend):
    """Computes exact products of bytes, with the instruction set of this ``name``."""

    _variants_at_once = 2 * STRIP_VARIANTS
    _panel_width = PANEL_SCORES

    def __init__(self, name: str) -> None:
        self.name = name
        self._isa_index = [isa.name for isa in SUPPORTED_ISAS].index(name)

    def pack_scores(self, scores: Floats) -> PackedScores:
        """Round scores to signed bytes, in the panels that `byte_products` reads."""
        n_padded_scores = round_up(len(scores), PANEL_SCORES)
        n_padded_donors = round_up(scores.shape[1], DONORS_PER_LANE)
        rounded = round_scores(scores, (n_padded_scores, n_padded_donors))
        # The bytes of four donors are transposed together, as one int32.
        n_panels = n_padded_scores // PANEL_SCORES
        n_words = n_padded_donors // DONORS_PER_LANE
        panels = _aligned_empty((n_panels, n_words, PANEL_SCORES), np.int32)
        panels[:] = rounded.data.view(np.int32).reshape(-1, PANEL_SCORES, n_words).mT
        return replace(rounded, data=panels.reshape(n_panels, -1).view(np.int8))

    def pack_dosages(self, dosages: Floats) -> PackedDosages:
        """Round dosages to unsigned bytes."""
        # A strip may start at any variant, and is always read whole.
        shape = len(dosages) + STRIP_VARIANTS, round_up(dosages.shape[1], DONORS_PER_LANE)
        return round_dosages(dosages, shape, SUPPORTED_ISAS[self._isa_index].max_dosage_byte)


def _aligned_empty(shape: tuple[int, ...], dtype: type) -> Array:
    """Return an empty array that starts on a cache line; a vector across two costs double."""
    n_bytes = int(np.prod(shape)) * np.dtype(dtype).itemsize
    buffer = np.empty(n_bytes + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + n_bytes].view(dtype).reshape(shape)


def _collect_pairs(search: Callable[[Indices], int], capacity: int) -> tuple[Indices, Indices]:
    """Run a search that counts its pairs and writes those that fit, again if some did not fit."""
    while True:
        pairs = np.empty((2, capacity), np.int32)
        n_pairs = search(pairs)
        if n_pairs <= capacity:
            return pairs[0, :n_pairs], pairs[1, :n_pairs]
        capacity = n_pairs


def _multiply(
    isa_index: int, dosages: Array, start: int, stop: int, panel: Array, out: Floats
) -> None:
    """Write the products of variants ``start`` to ``stop`` with a panel; compiled code only."""
    raise NotImplementedError


@overload(_multiply, strict=False, jit_options={"forceinline": True})
def _choose_multiply(
    isa_index: Any, dosages: Any, start: Any, stop: Any, panel: Any, out: Any
) -> Any:
    """Give Numba the implementation of `_multiply` that suits the dosages' type."""

    def multiply_floats(
        isa_index: Any, dosages: Any, start: Any, stop: Any, panel: Any, out: Any
    ) -> None:
        """Call BLAS."""
        scores = panel.reshape(dosages.shape[1], out.shape[1])
        np.dot(dosages[start:stop], scores, out[: stop - start])

    def multiply_bytes(
        isa_index: Any, dosages: Any, start: Any, stop: Any, panel: Any, out: Any
    ) -> None:
        """Multiply strip by strip."""
        n_donors = dosages.shape[1]
        for row in range(start, stop, STRIP_VARIANTS):
            strip_out = _address(out) + FLOAT_BYTES * PANEL_SCORES * (row - start)
            strip = _address(dosages) + row * n_donors
            byte_products(isa_index, strip, n_donors, _address(panel), strip_out)

    return multiply_floats if dosages.dtype == types.float32 else multiply_bytes


@inlined
def _address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@kernel
def _append_pairs(
    bits: Any, variant: int, first_score: int, n_scores: int, pairs: Indices, n_pairs: int
) -> int:
    """Append a pair for each set bit, while ``pairs`` has space, and return their new number."""
    while bits:
        score = first_score + np.int64(trailing_zeros(bits))
        bits &= bits - np.uint64(1)  # clears the lowest set bit
        if score < n_scores:  # the last panel is padded
            if n_pairs < pairs.shape[1]:
                pairs[0, n_pairs] = variant
                pairs[1, n_pairs] = score
            n_pairs += 1
    return n_pairs


@kernel
def _search_limits(
    isa_index: int,
    dosages: Array,
    panels: Array,
    n_scores: int,
    products: Floats,
    n_cached: int,
    limits: Floats,
    pairs: Indices,
) -> int:
    """Write the pairs that reach their limits to ``pairs``, and return how many there are.

    Each run of ``n_cached`` variants meets every panel in turn. ``products`` is scratch space.
    """
    variants_at_once, width = products.shape
    n_pairs = 0
    for run_start in range(0, len(limits), n_cached):
        for panel_index in range(len(panels)):
            panel = panels[panel_index]
            for start in range(run_start, min(run_start + n_cached, len(limits)), variants_at_once):
                stop = min(start + variants_at_once, len(limits))
                _multiply(isa_index, dosages, start, stop, panel, products)
                for column in range(0, width, PANEL_SCORES):
                    for row in range(start, stop):
                        offset = FLOAT_BYTES * ((row - start) * width + column)
                        address = _address(products) + offset
                        bits = bits_reaching_limit(address, limits[np.uint64(row)])
                        if bits:
                            first_score = panel_index * width + column
                            n_pairs = _append_pairs(
                                bits, row, first_score, n_scores, pairs, n_pairs
                            )
    return n_pairs


@kernel
def _search_maxima(
    isa_index: int,
    dosages: Array,
    panels: Array,
    n_scores: int,
    products: Floats,
    edges: Indices,
    scale: Floats,
    slack: Floats,
    pairs: Indices,
) -> int:
    """Write the pairs that could be maxima to ``pairs``, and return how many there are.

    A first pass over a segment finds each score's largest lower bound. A second selects the pairs
    whose upper bound reaches it. ``products`` is scratch space.
    """
    width = products.shape[1]
    maxima = np.empty(PANEL_SCORES, np.float32)
    n_pairs = 0
    for panel_index in range(len(panels)):
        _multiply(isa_index, dosages, edges[0], edges[-1], panels[panel_index], products)
        for column in range(0, min(width, n_scores - panel_index * width), PANEL_SCORES):
            # Where the products of variant 0 would be, since the first row is that of edges[0].
            origin = _address(products) + FLOAT_BYTES * (column - edges[0] * width)
            for segment in range(len(edges) - 1):
                maxima[:] = 0
                for row in range(edges[segment], edges[segment + 1]):
                    address = origin + FLOAT_BYTES * row * width
                    update_maxima(address, scale[row], -slack[row], _address(maxima))
                for row in range(edges[segment], edges[segment + 1]):
                    address = origin + FLOAT_BYTES * row * width
                    bits = bits_reaching_maxima(address, scale[row], slack[row], _address(maxima))
                    if bits:
                        first_score = panel_index * width + column
                        n_pairs = _append_pairs(bits, row, first_score, n_scores, pairs, n_pairs)
    return n_pairs
