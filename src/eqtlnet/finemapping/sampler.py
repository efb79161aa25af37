"""The posterior over sparse supports, by Gibbs sampling of slots that hold a variant or none.

Effects are normal with one of a few variances W, and they and the noise's variance are integrated
out. Given the other slots, with d a variant's remaining sum of squares and c its product with the
residual, whose own is RSS, the variant's Bayes factor is

    (1 + W·d)^(-1/2) · (1 - c² / ((d + 1/W)·RSS))^(-rank/2).

Every such distribution is kept whole. Their mean is far less noisy than that of the draws.
"""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.finemapping.gram import Gram, gram_row

N_SLOTS = 10
# Correlations, each variant's prior, the variances W, their priors, and the rank.
Model = tuple[Floats, Floats, Floats, Floats, int]
# The distinct conditional distributions (rows, variants), which sum to the chance that the slot is
# filled; the other slots' variants for each, or -1; and each sweep's and slot's row.
Draws = tuple[Floats, Indices, Indices]
_F = np.float32


@kernel
def sample_supports(
    gram: Gram, model: Model, log_odds: Floats, draws: Floats, burn_in: int
) -> tuple[Draws, Floats, float]:
    """Sample supports that are not empty.

    ``log_odds[k]`` is the prior for a slot to be filled, given k others, and ``draws`` are uniform
    (sweeps, slots, 2). Return the sweeps after the burn-in, the chance of each size, and the mean
    Bayes factor of one variant, in logs.
    """
    count, n_sweeps = len(model[0]), len(draws)
    rows, chance = np.empty((n_sweeps * N_SLOTS, count), _F), np.empty(n_sweeps * N_SLOTS)
    work, own = np.empty((N_SLOTS + 2, count), _F), np.empty((len(model[2]), count), _F)
    variant, scale = np.full(N_SLOTS, -1), np.zeros(N_SLOTS, np.int64)
    row_of, sizes = np.empty((n_sweeps, N_SLOTS), np.int64), np.zeros(N_SLOTS + 1)
    held = np.empty((len(rows), N_SLOTS), np.int64)
    n_rows, is_stale, log_single = 0, True, 0.0
    for sweep in range(n_sweeps):
        for slot in range(N_SLOTS):
            # Empty slots in a row have the same others, and so the same distribution.
            is_stale |= variant[slot] >= 0
            variant[slot] = -1
            others = np.flatnonzero(variant >= 0)
            if is_stale:
                given = variant[others], scale[others]
                log_factor = _conditional(gram, model, given, work, own, rows[n_rows])
                chance[n_rows] = 1 / (1 + math.exp(min(-log_factor - log_odds[len(others)], 99)))
                if len(others) == 0:
                    chance[n_rows], log_single = 1, log_factor
                held[n_rows] = variant
                n_rows += 1
            row, filled = n_rows - 1, chance[n_rows - 1]
            row_of[sweep, slot] = row
            if sweep >= burn_in:
                sizes[len(others)] += 1 - filled
                sizes[len(others) + 1] += filled
            first, second = draws[sweep, slot]
            is_stale = first < filled
            if is_stale:
                variant[slot] = _pick(rows[row], first / filled)
                column = own[:, variant[slot]]
                scale[slot] = _pick(column, second * column.sum())
    for row in range(n_rows):
        for j in range(count):
            rows[row, j] *= _F(chance[row])
    return (rows[:n_rows], held, row_of[burn_in:]), sizes / sizes.sum(), log_single


@kernel
def _conditional(
    gram: Gram, model: Model, given: tuple[Indices, Indices], work: Floats, own: Floats, out: Floats
) -> float:
    """Write the variants' shares, and in ``own`` their parts by W. Return ln of the mean factor."""
    (r, prior, variances, weights, rank), (others, scales) = model, given
    count, left, gain, rss = len(r), work[-1], work[-2], 1.0
    for j in range(count):
        left[j], gain[j] = 1, r[j]
    for a in range(len(others)):  # Cholesky's elimination, on every variant at once
        pivot, row, axis = others[a], gram_row(gram, others[a]), work[a]
        root = _F(1 / math.sqrt(max(left[pivot], 0) + 1 / variances[scales[a]]))
        along = gain[pivot] * root
        rss -= along * along
        for j in range(count):
            axis[j] = row[j]
        for b in range(a):
            factor, earlier = work[b, pivot], work[b]
            for j in range(count):
                axis[j] -= factor * earlier[j]
        for j in range(count):
            axis[j] *= root
            left[j] -= axis[j] * axis[j]
            gain[j] -= along * axis[j]
    per_rss, ridge = _F(1 / max(rss, 1e-6)), _F(1 / variances[-1])
    for pivot in others:
        gain[pivot] = 0
    for j in range(count):
        left[j], gain[j] = max(left[j], _F(0)), gain[j] * gain[j] * per_rss
        out[j] = gain[j] / (left[j] + ridge)
    # Numbers that are not negative have the order of their bits, whose maximum vectorises.
    bits, top = out.view(np.int32), np.int32(0)
    for j in range(count):
        top = max(top, bits[j])
    bits[0] = top
    least = max(_F(1) - out[0], _F(1e-6))
    out[:] = 0
    for g in range(len(variances)):
        ridge, part, per_least = _F(1 / variances[g]), own[g], _F(1) / least
        weight = _F(weights[g] / math.sqrt(variances[g]))
        for j in range(count):
            inverse = _F(1) / (left[j] + ridge)
            ratio = max((_F(1) - gain[j] * inverse) * per_least, _F(1))
            part[j] = weight * prior[j] * np.sqrt(inverse) / _half_power(ratio, rank)
            out[j] += part[j]
    for pivot in others:
        out[pivot] = 0
    total = _F(0)
    for j in range(count):
        total += out[j]
    if total < 1e-30:
        return -np.inf
    for j in range(count):
        out[j] *= _F(1) / total
    return math.log(total) - rank / 2 * math.log(least)


@inlined
def _half_power(base: np.float32, exponent: int) -> np.float32:
    """Return base^(exponent/2) by squaring, which unlike exp and log vectorises."""
    result = np.sqrt(base) if exponent & 1 else _F(1)
    for bit in range(1, 18):
        result *= base if exponent >> bit & 1 else _F(1)
        base *= base
    return result


@inlined
def _pick(weights: Floats, point: float) -> int:
    last = 0
    for j in range(len(weights)):
        if weights[j] > 0:
            last = j
            point -= weights[j]
            if point < 0:
                break
    return last
