"""The tiles that run on the processor: bytes where it has the instructions, and BLAS elsewhere."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import overload

from eqtlnet.arrays import Array, Floats, Indices, round_up
from eqtlnet.compiled import inlined, kernel
from eqtlnet.scan.tiles.instructions import (
    DEPTH,
    PANEL,
    STRIP,
    SUPPORTED,
    byte_products,
    peak_bits,
    raise_peaks,
    reaching_bits,
)
from eqtlnet.scan.tiles.rounding import round_dosages, round_scores
from eqtlnet.scan.tiles.tile import PackedDosages, PackedScores

_CACHED_DOSAGE_BYTES = 200_000  # stay in the second-level cache while all panels go by


class _ProcessorTile:
    """Scores are packed as (panels, a panel's data); subclasses say how."""

    block_scale = 1
    _isa = -1
    _rows_at_once: int
    _panel_width: int

    def reaching(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        products = _aligned((self._rows_at_once, self._panel_width), np.float32)
        run = round_up(_CACHED_DOSAGE_BYTES // dosages.data.strides[0] + 1, self._rows_at_once)
        arguments = self._isa, dosages.data, scores.data, scores.count, products, run, limits
        return _gather(_reaching, arguments, 1 << 15)

    def near_peaks(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        products = _aligned((edges[-1] - edges[0] + STRIP, self._panel_width), np.float32)
        arguments = (
            self._isa,
            dosages.data,
            scores.data,
            scores.count,
            products,
            edges,
            scale,
            slack,
        )
        return _gather(_near_peaks, arguments, 8 * len(edges) * scores.count)


class BlasTile(_ProcessorTile):
    """Products in float32."""

    name = "blas"
    _rows_at_once, _panel_width = 384, 6 * PANEL

    def pack_scores(self, scores: Floats) -> PackedScores:
        count, n_donors = scores.shape
        step = max(float(np.abs(scores).max()), 1e-300)
        data = np.zeros((round_up(count, self._panel_width), n_donors), np.float32)
        data[:count] = scores / step
        panels = data.reshape(-1, self._panel_width, n_donors).mT.reshape(
            len(data) // self._panel_width, -1
        )
        length = float(np.linalg.norm(scores, axis=1).max())
        # Both roundings and a sum of n terms, in any order, are off by under (n + 2) half-ulps.
        error = length * (n_donors + 2) * float(np.finfo(np.float32).eps)
        return PackedScores(np.ascontiguousarray(panels), count, step, error, length)

    def pack_dosages(self, x: Floats) -> PackedDosages:
        length = np.sqrt(np.einsum("vd,vd->v", x, x))
        return PackedDosages(x.astype(np.float32), np.ones(len(x)), np.zeros(len(x)), length)


class ByteTile(_ProcessorTile):
    """Exact products of bytes."""

    _rows_at_once, _panel_width = 2 * STRIP, PANEL

    def __init__(self, name: str) -> None:
        self.name = name
        self._isa = [each.name for each in SUPPORTED].index(name)

    def pack_scores(self, scores: Floats) -> PackedScores:
        count, width = round_up(len(scores), PANEL), round_up(scores.shape[1], DEPTH)
        rounded = round_scores(scores, (count, width))
        panels = _aligned((count // PANEL, width // DEPTH, PANEL), np.int32)
        panels[:] = rounded.data.view(np.int32).reshape(-1, PANEL, width // DEPTH).mT
        return replace(rounded, data=panels.reshape(len(panels), -1).view(np.int8))

    def pack_dosages(self, x: Floats) -> PackedDosages:
        # A strip may start at any variant, and is always read whole.
        shape = len(x) + STRIP, round_up(x.shape[1], DEPTH)
        return round_dosages(x, shape, SUPPORTED[self._isa].levels)


def _aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Return an empty array that starts on a cache line; a vector across two costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    space = np.empty(size + 64, np.uint8)
    return space[-space.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _gather(find: Callable[..., int], arguments: Any, room: int) -> tuple[Indices, Indices]:
    """Run a kernel that counts its pairs and writes those that fit, again if some did not."""
    while True:
        found = np.empty((2, room), np.int32)
        count = find(*arguments, found)
        if count <= room:
            return found[0, :count], found[1, :count]
        room = count


def _multiply(isa: int, x: Array, start: int, stop: int, panel: Array, out: Floats) -> None:
    """Write the products of variants ``start`` to ``stop`` with a panel; compiled code only."""
    raise NotImplementedError


@overload(_multiply, strict=False, jit_options={"forceinline": True})
def _multiply_for(isa: Any, x: Any, start: Any, stop: Any, panel: Any, out: Any) -> Any:
    def floats(isa: Any, x: Any, start: Any, stop: Any, panel: Any, out: Any) -> None:
        np.dot(x[start:stop], panel.reshape(x.shape[1], out.shape[1]), out[: stop - start])

    def octets(isa: Any, x: Any, start: Any, stop: Any, panel: Any, out: Any) -> None:
        width = x.shape[1]
        for row in range(start, stop, STRIP):
            place = _address(out) + 4 * PANEL * (row - start)
            byte_products(isa, _address(x) + row * width, width, _address(panel), place)

    return floats if x.dtype == types.float32 else octets


@inlined
def _address(array: Array) -> Any:
    return np.int64(array.ctypes.data)


@kernel
def _record(bits: Any, row: int, first: int, n_scores: int, found: Indices, count: int) -> int:
    while bits:
        column = first + np.int64(trailing_zeros(bits))
        bits &= bits - np.uint64(1)
        if column < n_scores:
            if count < found.shape[1]:
                found[0, count], found[1, count] = row, column
            count += 1
    return count


@kernel
def _reaching(
    isa: int,
    x: Array,
    panels: Array,
    n_scores: int,
    products: Floats,
    run: int,
    limits: Floats,
    found: Indices,
) -> int:
    at_once, width = products.shape
    count = 0
    for run_start in range(0, len(limits), run):
        for number in range(len(panels)):
            panel = panels[number]
            for start in range(run_start, min(run_start + run, len(limits)), at_once):
                stop = min(start + at_once, len(limits))
                _multiply(isa, x, start, stop, panel, products)
                for first in range(0, width, PANEL):
                    for row in range(start, stop):
                        place = _address(products) + 4 * ((row - start) * width + first)
                        bits = reaching_bits(place, limits[np.uint64(row)])
                        if bits:
                            count = _record(
                                bits, row, number * width + first, n_scores, found, count
                            )
    return count


@kernel
def _near_peaks(
    isa: int,
    x: Array,
    panels: Array,
    n_scores: int,
    products: Floats,
    edges: Indices,
    scale: Floats,
    slack: Floats,
    found: Indices,
) -> int:
    width, peaks = products.shape[1], np.empty(PANEL, np.float32)
    count = 0
    for number in range(len(panels)):
        _multiply(isa, x, edges[0], edges[-1], panels[number], products)
        for first in range(0, min(width, n_scores - number * width), PANEL):
            origin = _address(products) + 4 * (first - edges[0] * width)
            for segment in range(len(edges) - 1):
                peaks[:] = 0
                for row in range(edges[segment], edges[segment + 1]):
                    raise_peaks(origin + 4 * row * width, scale[row], -slack[row], _address(peaks))
                for row in range(edges[segment], edges[segment + 1]):
                    place = origin + 4 * row * width
                    bits = peak_bits(place, scale[row], slack[row], _address(peaks))
                    if bits:
                        count = _record(bits, row, number * width + first, n_scores, found, count)
    return count
