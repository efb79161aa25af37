"""Rounds scores and dosages to bytes, and measures the error."""

import numpy as np

from eqtlnet.arrays import Array, Floats
from eqtlnet.compiled import kernel
from eqtlnet.scan.tiles.tile import PackedDosages, PackedScores

MOST_DONORS = (2**31 - 1) // (254 * 127)  # beyond which a sum of products could overflow


def round_scores(scores: Floats, shape: tuple[int, int]) -> PackedScores:
    """Round to signed bytes that sum to zero, in a matrix padded with zeros to ``shape``."""
    data = np.zeros(shape, np.int8)
    step = max(scores.max(), -scores.min(), 1e-300) / 125
    error, length = _round_scores(scores, step, data)
    return PackedScores(data, len(scores), step, error, length)


def round_dosages(x: Floats, shape: tuple[int, int], levels: int) -> PackedDosages:
    """Round to bytes from 0 to ``levels``. With an even number of them, hard calls are exact."""
    data = np.zeros(shape, np.uint8)
    return PackedDosages(data, *_round_dosages(x, levels, data))


@kernel
def _round_scores(scores: Floats, step: float, out: Array) -> tuple[float, float]:
    n_donors = scores.shape[1]
    rest = np.empty(n_donors)
    worst_error = worst_length = 0.0
    for row in range(len(scores)):
        score, rounded = scores[row], out[row]
        excess = 0.0
        for d in range(n_donors):
            whole = np.rint(score[d] / step)
            rounded[d], rest[d] = whole, score[d] / step - whole
            excess += whole
        # Move the entries that were nearest to rounding the other way, until the sum is zero.
        sign, least = (-1.0 if excess > 0 else 1.0), 0.4
        while abs(excess) > 0:
            for d in range(n_donors):
                if rest[d] * sign >= least and abs(rounded[d] + sign) <= 127:
                    rounded[d] += sign
                    rest[d] -= sign
                    excess += sign
                    if excess == 0:
                        break
            least -= 0.1
        error = length = 0.0
        for d in range(n_donors):
            error += rest[d] * rest[d]
            length += float(rounded[d]) * float(rounded[d])
        worst_error, worst_length = max(worst_error, error), max(worst_length, length)
    return step * np.sqrt(worst_error), step * np.sqrt(worst_length)


@kernel
def _round_dosages(x: Floats, levels: int, out: Array) -> tuple[Floats, Floats, Floats]:
    n_variants, n_donors = x.shape
    steps, errors, lengths = np.empty(n_variants), np.empty(n_variants), np.empty(n_variants)
    for row in range(n_variants):
        own, rounded = x[row], out[row]
        # Integer extremes vectorise. They need not be exact, since the error is measured below.
        low = high = np.int64(0)
        for d in range(n_donors):
            fixed = np.int64(own[d] * 2.0**40)
            low, high = min(low, fixed), max(high, fixed)
        origin, step = low / 2.0**40, max(float(high - low), 2.0**20) / 2.0**40 / levels
        inverse, error, length = 1 / step, 0.0, 0.0
        for d in range(n_donors):
            place = (own[d] - origin) * inverse
            whole = np.int32(place + 0.5)
            rounded[d] = whole
            error += (place - whole) * (place - whole)
            length += own[d] * own[d]
        steps[row], errors[row], lengths[row] = step, step * np.sqrt(error), np.sqrt(length)
    return steps, errors, lengths
