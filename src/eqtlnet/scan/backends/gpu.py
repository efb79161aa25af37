"""The backend that multiplies bytes on a GPU's matrix units, through PyTorch.

Integer products are exact, so the bound is the same on every card, and on PyTorch's CPU device.
Each worker thread has a stream of its own: one thread's copies overlap another's products.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, round_up
from eqtlnet.scan.backends.interface import PackedDosages, PackedScores
from eqtlnet.scan.backends.rounding import MAX_DOSAGE_BYTE, round_dosages, round_scores

# cuBLAS multiplies bytes only with over 16 rows, and sides that are multiples of 8; 32 serves both.
_ALIGNMENT = 32


class _DevicePairs(NamedTuple):
    """The pairs that one block of products selected, still on the device."""

    indices: Any  # a tensor (pairs, 2) of rows and columns in the block
    first_variant: int
    first_score: int


class TorchBackend:
    """Computes exact products of bytes on a PyTorch device.

    ``products_at_once`` bounds each thread's memory on the device, at about 9 bytes a product.
    """

    block_scale = 8

    def __init__(self, device: str, products_at_once: int = 1 << 25) -> None:
        self.name = f"torch {device}"
        self._device = torch.device(device)
        self._products_at_once = products_at_once
        self._thread_local = threading.local()

    def multiplies_correctly(self) -> bool:
        """Try a small product as the scan makes them, and compare it with the processor's."""
        shape = 2, 2 * _ALIGNMENT, 4 * _ALIGNMENT
        first, second = np.random.default_rng(0).integers(-127, 128, shape, np.int8)
        with self._thread_stream():
            product = torch._int_mm(self._upload(first), self._upload(second).T).cpu().numpy()
        return np.array_equal(product, first.astype(int) @ second.T)

    def pack_scores(self, scores: Floats) -> PackedScores:
        """Round scores to signed bytes on the device."""
        shape = round_up(len(scores), _ALIGNMENT), round_up(scores.shape[1], _ALIGNMENT)
        rounded = round_scores(scores, shape)
        with self._thread_stream():
            # This copy blocks, because other threads' streams will read it.
            return replace(rounded, data=torch.from_numpy(rounded.data).to(self._device))

    def pack_dosages(self, dosages: Floats) -> PackedDosages:
        """Round dosages to signed bytes on the device."""
        # A run of rows may start at any variant, and is padded with those after it.
        shape = len(dosages) + _ALIGNMENT, round_up(dosages.shape[1], _ALIGNMENT)
        rounded = round_dosages(dosages, shape, MAX_DOSAGE_BYTE)
        # Both sides must be signed. Scores sum to zero, so the shift changes no product.
        signed = (rounded.data - np.uint8(MAX_DOSAGE_BYTE // 2)).view(np.int8)
        with self._thread_stream():
            return replace(rounded, data=self._upload(signed))

    def pairs_reaching_limits(
        self, dosages: PackedDosages, scores: PackedScores, limits: Floats
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose |product| is at least their variant's limit, rounded down."""
        integer_limits = np.floor(limits.astype(float)).clip(0, 2**31 - 1).astype(np.int32)
        all_scores = slice(0, scores.n_scores)
        with self._thread_stream():
            device_limits = self._upload(integer_limits)[:, None]
            blocks = []
            for rows in chunk_slices(len(limits), self._products_at_once // scores.n_scores):
                products = self._absolute_products(dosages, scores, rows, all_scores)
                indices = (products >= device_limits[rows]).nonzero()
                blocks.append(_DevicePairs(indices, rows.start, 0))
            return _download(blocks)

    def pairs_near_maxima(
        self,
        dosages: PackedDosages,
        scores: PackedScores,
        edges: Indices,
        scale: Floats,
        slack: Floats,
    ) -> tuple[Indices, Indices]:
        """Return the pairs whose upper bound reaches the largest lower bound in their segment."""
        rows = slice(int(edges[0]), int(edges[-1]))
        n_segments = len(edges) - 1
        width = round_up(self._products_at_once // (rows.stop - rows.start) + 1, _ALIGNMENT)
        with self._thread_stream():
            segment = self._upload(np.repeat(np.arange(n_segments), np.diff(edges)))
            device_scale = self._upload(scale[rows])[:, None]
            device_slack = self._upload(slack[rows])[:, None]
            blocks = []
            for columns in chunk_slices(scores.n_scores, width):
                values = self._absolute_products(dosages, scores, rows, columns) * device_scale
                maxima = values.new_zeros(n_segments, values.shape[1])
                maxima.scatter_reduce_(
                    0, segment[:, None].expand_as(values), values - device_slack, "amax"
                )
                indices = (values + device_slack >= maxima[segment]).nonzero()
                blocks.append(_DevicePairs(indices, rows.start, columns.start))
            return _download(blocks)

    def _absolute_products(
        self, dosages: PackedDosages, scores: PackedScores, rows: slice, columns: slice
    ) -> Any:
        """Return a tensor of |product|, for the variants in ``rows`` and scores in ``columns``."""
        height = rows.stop - rows.start
        width = columns.stop - columns.start
        dosage_bytes = dosages.data[rows.start : rows.start + round_up(height, _ALIGNMENT)]
        score_bytes = scores.data[columns.start : columns.start + round_up(width, _ALIGNMENT)]
        return torch._int_mm(dosage_bytes, score_bytes.T).abs_()[:height, :width]

    def _upload(self, array: Array) -> Any:
        """Start copying an array to the device, and return its tensor without waiting."""
        tensor = torch.from_numpy(array)
        if self._device.type == "cuda":
            tensor = tensor.pin_memory()
        return tensor.to(self._device, non_blocking=True)

    @contextmanager
    def _thread_stream(self) -> Iterator[None]:
        """Run the enclosed work on the calling thread's CUDA stream."""
        if self._device.type != "cuda":
            yield
            return
        if not hasattr(self._thread_local, "stream"):
            self._thread_local.stream = torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._thread_local.stream):
            yield


def _download(blocks: list[_DevicePairs]) -> tuple[Indices, Indices]:
    """Copy selected pairs back from the device, as their variants' and their scores' indices."""
    indices = [np.empty((0, 2), np.int32)]
    for block in blocks:
        origin = np.array([block.first_variant, block.first_score], np.int32)
        indices.append(block.indices.to(torch.int32).cpu().numpy() + origin)
    variant, score = np.concatenate(indices).T.copy()
    return variant, score
