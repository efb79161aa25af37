"""Rounds scores and dosages to bytes, and measures the error that this makes."""

import numpy as np

from eqtlnet.arrays import Array, Floats
from eqtlnet.compiled import kernel
from eqtlnet.scan.backends.interface import PackedDosages, PackedScores

MAX_DOSAGE_BYTE = 254  # the largest even one, so that a heterozygote falls on a whole number
_MAX_SCORE_BYTE = 127
_SCORE_RANGE = 125  # leaves room for the adjustments that make a rounded score sum to zero
# With more donors, a sum of products could overflow 32 bits.
MAX_BYTE_DONORS = (2**31 - 1) // (MAX_DOSAGE_BYTE * _MAX_SCORE_BYTE)

_FIXED_POINT_ONE = 2.0**40
_MIN_FIXED_POINT_RANGE = 2.0**20  # keeps the step of a constant variant above zero


def round_scores(scores: Floats, shape: tuple[int, int]) -> PackedScores:
    """Round each score to signed bytes that sum to zero, in a matrix padded to ``shape``."""
    data = np.zeros(shape, np.int8)
    step = max(scores.max(), -scores.min(), 1e-300) / _SCORE_RANGE
    error, norm = _round_scores(scores, step, data)
    return PackedScores(data, len(scores), step, error, norm)


def round_dosages(dosages: Floats, shape: tuple[int, int], max_byte: int) -> PackedDosages:
    """Round each variant's range to the bytes 0 to ``max_byte``, in a matrix padded to ``shape``.

    Hard calls are exact if ``max_byte`` is even.
    """
    data = np.zeros(shape, np.uint8)
    steps, errors, norms = _round_dosages(dosages, max_byte, data)
    return PackedDosages(data, steps, errors, norms)


@kernel
def _round_scores(scores: Floats, step: float, out: Array) -> tuple[float, float]:
    """Write the rounded scores to ``out``, and return the largest ‖v - v̂‖ and ‖v̂‖."""
    n_donors = scores.shape[1]
    remainders = np.empty(n_donors)
    max_squared_error = 0.0
    max_squared_norm = 0.0
    for row in range(len(scores)):
        score = scores[row]
        rounded = out[row]
        excess = 0.0
        for d in range(n_donors):
            nearest = np.rint(score[d] / step)
            remainder = score[d] / step - nearest
            rounded[d] = nearest
            remainders[d] = remainder
            excess += nearest

        # Move the entries that were nearest to rounding the other way, until the sum is zero.
        sign = -1.0 if excess > 0 else 1.0
        min_remainder = 0.4
        while abs(excess) > 0:
            for d in range(n_donors):
                is_close = remainders[d] * sign >= min_remainder
                if is_close and abs(rounded[d] + sign) <= _MAX_SCORE_BYTE:
                    rounded[d] += sign
                    remainders[d] -= sign
                    excess += sign
                    if excess == 0:
                        break
            min_remainder -= 0.1

        squared_error = 0.0
        squared_norm = 0.0
        for d in range(n_donors):
            squared_error += remainders[d] * remainders[d]
            squared_norm += float(rounded[d]) * float(rounded[d])
        max_squared_error = max(max_squared_error, squared_error)
        max_squared_norm = max(max_squared_norm, squared_norm)
    return step * np.sqrt(max_squared_error), step * np.sqrt(max_squared_norm)


@kernel
def _round_dosages(dosages: Floats, max_byte: int, out: Array) -> tuple[Floats, Floats, Floats]:
    """Write the rounded dosages to ``out``, and return each variant's step, ‖x - x̂‖ and ‖x‖."""
    n_variants, n_donors = dosages.shape
    steps = np.empty(n_variants)
    errors = np.empty(n_variants)
    norms = np.empty(n_variants)
    for row in range(n_variants):
        x = dosages[row]
        rounded = out[row]
        # Integer extremes vectorise. They need not be exact, since the error is measured below.
        low = np.int64(0)
        high = np.int64(0)
        for d in range(n_donors):
            fixed_point = np.int64(x[d] * _FIXED_POINT_ONE)
            low = min(low, fixed_point)
            high = max(high, fixed_point)
        origin = low / _FIXED_POINT_ONE
        step = max(float(high - low), _MIN_FIXED_POINT_RANGE) / _FIXED_POINT_ONE / max_byte

        inverse_step = 1 / step
        squared_error = 0.0
        squared_norm = 0.0
        for d in range(n_donors):
            scaled = (x[d] - origin) * inverse_step
            nearest = np.int32(scaled + 0.5)
            rounded[d] = nearest
            squared_error += (scaled - nearest) * (scaled - nearest)
            squared_norm += x[d] * x[d]
        steps[row] = step
        errors[row] = step * np.sqrt(squared_error)
        norms[row] = np.sqrt(squared_norm)
    return steps, errors, norms
