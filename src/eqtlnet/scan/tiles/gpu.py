"""The byte product on a GPU's matrix units, through PyTorch.

Integer products are exact, so the bound is the same on every card, and on PyTorch's CPU device.
Each worker thread has a stream of its own: one thread's copies overlap another's products.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from eqtlnet.arrays import Array, Floats, Indices, round_up, slices
from eqtlnet.scan.tiles.rounding import round_dosages, round_scores
from eqtlnet.scan.tiles.tile import PackedDosages, PackedScores

# cuBLAS multiplies bytes only with over 16 rows, and sides that are multiples of 8; 32 serves both.
_ALIGNMENT = 32
_LEVELS = 254


class TorchTile:
    """``products_at_once`` bounds each thread's memory on the device, at about 9 bytes each."""

    block_scale = 8

    def __init__(self, device: str, products_at_once: int = 1 << 25) -> None:
        self.name = f"torch {device}"
        self._device = torch.device(device)
        self._products_at_once = products_at_once
        self._local = threading.local()

    def multiplies_correctly(self) -> bool:
        """Try a small product as the scan makes them, and compare it with the processor's."""
        shape = 2, 2 * _ALIGNMENT, 4 * _ALIGNMENT
        left, right = np.random.default_rng(0).integers(-127, 128, shape, np.int8)
        with self._own_stream():
            product = torch._int_mm(self._upload(left), self._upload(right).T).cpu().numpy()
        return np.array_equal(product, left.astype(int) @ right.T)

    def pack_scores(self, scores: Floats) -> PackedScores:
        shape = round_up(len(scores), _ALIGNMENT), round_up(scores.shape[1], _ALIGNMENT)
        rounded = round_scores(scores, shape)
        with self._own_stream():
            # This copy blocks, because other threads' streams will read it.
            return replace(rounded, data=torch.from_numpy(rounded.data).to(self._device))

    def pack_dosages(self, x: Floats) -> PackedDosages:
        # A run of rows may start at any variant, and is padded with those after it.
        shape = len(x) + _ALIGNMENT, round_up(x.shape[1], _ALIGNMENT)
        rounded = round_dosages(x, shape, _LEVELS)
        # Both sides must be signed. Scores sum to zero, so the shift changes no product.
        signed = (rounded.data - np.uint8(_LEVELS // 2)).view(np.int8)
        with self._own_stream():
            return replace(rounded, data=self._upload(signed))

    def reaching(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        whole = np.floor(limits.astype(float)).clip(0, 2**31 - 1).astype(np.int32)
        with self._own_stream():
            least = self._upload(whole)[:, None]
            found = []
            for rows in slices(len(limits), self._products_at_once // scores.count):
                products = self._magnitudes(dosages, scores, rows, slice(0, scores.count))
                found.append(((products >= least[rows]).nonzero(), rows.start, 0))
            return _download(found)

    def near_peaks(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        rows = slice(int(edges[0]), int(edges[-1]))
        width = round_up(self._products_at_once // (rows.stop - rows.start) + 1, _ALIGNMENT)
        with self._own_stream():
            segment = self._upload(np.repeat(np.arange(len(edges) - 1), np.diff(edges)))
            own_scale, own_slack = (self._upload(each[rows])[:, None] for each in (scale, slack))
            found = []
            for columns in slices(scores.count, width):
                values = self._magnitudes(dosages, scores, rows, columns) * own_scale
                peaks = values.new_zeros(len(edges) - 1, values.shape[1])
                peaks.scatter_reduce_(
                    0, segment[:, None].expand_as(values), values - own_slack, "amax"
                )
                found.append(
                    ((values + own_slack >= peaks[segment]).nonzero(), rows.start, columns.start)
                )
            return _download(found)

    def _magnitudes(
        self, dosages: PackedDosages, scores: PackedScores, rows: slice, columns: slice
    ) -> Any:
        height, width = rows.stop - rows.start, columns.stop - columns.start
        left = dosages.data[rows.start : rows.start + round_up(height, _ALIGNMENT)]
        right = scores.data[columns.start : columns.start + round_up(width, _ALIGNMENT)]
        return torch._int_mm(left, right.T).abs_()[:height, :width]

    def _upload(self, array: Array) -> Any:
        tensor = torch.from_numpy(array)
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)

    @contextmanager
    def _own_stream(self) -> Iterator[None]:
        if self._device.type != "cuda":
            yield
            return
        if not hasattr(self._local, "stream"):
            self._local.stream = torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._local.stream):
            yield


def _download(found: list[tuple[Any, int, int]]) -> tuple[Indices, Indices]:
    """Copy back the places of survivors, each run of which has a first row and column."""
    places = [
        pairs.to(torch.int32).cpu().numpy() + np.array([row, column], np.int32)
        for pairs, row, column in found
    ]
    variant, score = np.concatenate([np.empty((0, 2), np.int32), *places]).T.copy()
    return variant, score
