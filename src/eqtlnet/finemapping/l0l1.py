"""Minimises ½‖y - Xβ‖² + λ‖β‖₀ + γ‖β‖₁ for unit-length y and columns (Hazimeh and Mazumder 2020).

Donors never appear: all that is needed is g = Xᵀ(y - Xβ), and the correlations of the variants that
enter.
"""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.finemapping.gram import Gram, gram_row

_MOST_ROUNDS, _MOST_SWEEPS = 100, 500
_MOST_POINTS = 100
_GAIN = 1e-7  # the least that counts, as correlations are in float32


@kernel
def fit_path(
    gram: Gram, r: Floats, gamma: float, lambdas: Floats, most: int, refit: bool
) -> tuple[Floats, Indices, Floats]:
    """Return each point's λ, and its variants and coefficients (points, most), padded with zeros.

    With no ``lambdas``, each is just low enough to change the solution. A path ends once it has
    ``most`` variants. With ``refit``, moves are also judged with all coefficients fitted again.
    """
    is_given, beta, g = len(lambdas) > 0, np.zeros(len(r)), r.copy()
    used = lambdas.copy() if is_given else np.empty(_MOST_POINTS)
    variants, values = np.zeros((len(used), most), np.int64), np.zeros((len(used), most))
    entry, repeats = _entry(beta, g, gamma), False
    for point in range(len(used)):
        if point == 0 and not is_given:
            used[0] = entry
        elif not is_given:
            if entry <= 1e-12:
                return used[:point], variants[:point], values[:point]
            last = used[point - 1]
            used[point] = 0.99 * entry if 0.99 * entry < last else 0.97 * last
            if repeats:
                used[point] = min(0.8 * last, 0.97 * entry)
        if used[point] < entry:
            entry = minimise(gram, r, (beta, g), (used[point], gamma), refit)
        support = np.flatnonzero(beta)
        if len(support) > most:
            return used[:point], variants[:point], values[:point]
        variants[point, : len(support)], values[point, : len(support)] = support, beta[support]
        repeats = point > 0 and (variants[point] == variants[point - 1]).all()
        repeats = repeats and values[point - 1, 0] != 0
        if len(support) == most:
            return used[: point + 1], variants[: point + 1], values[: point + 1]
    return used, variants, values


@kernel
def minimise(
    gram: Gram, r: Floats, state: tuple[Floats, Floats], penalties: tuple[float, float], refit: bool
) -> float:
    """Improve β and g until no move helps, and return the λ under which one would."""
    beta, g = state
    entry = 0.0
    for _ in range(_MOST_ROUNDS):
        _descend(gram, beta, g, penalties)
        if _swap(gram, beta, g, penalties[1]):
            continue
        if not refit:
            break
        moved, entry = _move_with_refit(gram, r, beta, g, penalties)
        if not moved:
            break
    return max(entry, _entry(beta, g, penalties[1]))


@kernel
def objective(r: Floats, beta: Floats, g: Floats, penalties: tuple[float, float]) -> float:
    total = 0.5
    for j in np.flatnonzero(beta):
        total += penalties[0] + penalties[1] * abs(beta[j]) - beta[j] * (r[j] + g[j]) / 2
    return total


@kernel
def set_coefficient(gram: Gram, beta: Floats, g: Floats, variant: int, value: float) -> None:
    change = value - beta[variant]
    if change != 0:
        row, beta[variant] = gram_row(gram, variant), value
        for j in range(len(g)):
            g[j] -= change * row[j]


@inlined
def _strongest_outside(beta: Floats, values: Floats) -> int:
    best, top = 0, -1.0
    for j in range(len(beta)):
        if abs(values[j]) > top and beta[j] == 0:
            best, top = j, abs(values[j])
    return best if top >= 0 else -1


@inlined
def _entry(beta: Floats, g: Floats, gamma: float) -> float:
    best = _strongest_outside(beta, g)
    return 0.0 if best < 0 else max(abs(g[best]) - gamma, 0) ** 2 / 2


@kernel
def _descend(gram: Gram, beta: Floats, g: Floats, penalties: tuple[float, float]) -> None:
    """Sweep the support until it settles, let the strongest other variant in, and repeat."""
    least, gamma = math.sqrt(2 * penalties[0]), penalties[1]
    for _ in range(_MOST_ROUNDS):
        support = np.flatnonzero(beta)
        block, own, pull = _block(gram, support), beta[support], g[support]
        for _ in range(_MOST_SWEEPS):
            moved = 0.0
            for a in range(len(support)):
                z = pull[a] + own[a]
                change = (math.copysign(abs(z) - gamma, z) if abs(z) - gamma >= least else 0) - own[
                    a
                ]
                own[a] += change
                moved += change * change
                for b in range(len(support)):
                    pull[b] -= change * block[a, b]
            if moved < 1e-11:
                break
        for a in range(len(support)):
            set_coefficient(gram, beta, g, support[a], own[a])
        best = _strongest_outside(beta, g)
        if best < 0 or abs(g[best]) - gamma <= least + 1e-12:
            return
        set_coefficient(gram, beta, g, best, math.copysign(abs(g[best]) - gamma, g[best]))


@kernel
def _swap(gram: Gram, beta: Floats, g: Floats, gamma: float) -> bool:
    """Exchange one variant for another, with the rest held, if that helps."""
    without = np.empty(len(g))
    for i in range(len(beta)):
        if beta[i] == 0:
            continue
        row, own = gram_row(gram, i), beta[i]
        limit, better = abs(own) + gamma + _GAIN, 0
        for j in range(len(g)):
            without[j] = g[j] + own * row[j]
            better += (abs(without[j]) > limit) & (beta[j] == 0)
        if better:
            best = _strongest_outside(beta, without)
            set_coefficient(gram, beta, g, i, 0.0)
            set_coefficient(gram, beta, g, best, math.copysign(abs(g[best]) - gamma, g[best]))
            return True
    return False


@kernel
def _move_with_refit(
    gram: Gram, r: Floats, beta: Floats, g: Floats, penalties: tuple[float, float]
) -> tuple[bool, float]:
    """Add, drop or exchange a variant. Return whether that helped, and the best addition's gain."""
    (price, gamma), support = penalties, np.flatnonzero(beta)
    size, before = len(support), objective(r, beta, g, penalties)
    if size == 0:
        return False, 0.0
    rows = np.empty((size, len(g)))
    for a in range(size):
        rows[a] = gram_row(gram, support[a])
    inverse = np.linalg.inv(rows[:, support] + 1e-9 * np.eye(size))
    loads = inverse @ rows
    left, gains, entry = 1 - (loads * rows).sum(axis=0), np.empty(len(g)), 0.0
    for out in range(size, -1, -1):  # the first round takes nothing out
        a = min(out, size - 1)
        per_load = 0.0 if out == size else 1 / inverse[a, a]
        shift = beta[support[a]] * per_load
        for j in range(len(g)):
            rest = max(left[j] + loads[a, j] ** 2 * per_load, 1e-4)
            gains[j] = max(abs(g[j] + loads[a, j] * shift) - gamma, 0) ** 2 / (2 * rest)
        best = _strongest_outside(beta, gains)
        gain = 0.0 if best < 0 else gains[best]
        entry = gain if out == size else entry
        if max(gain - price, 0) + price * (out < size) - shift * beta[support[a]] / 2 < _GAIN:
            continue
        # The gain assumed that no sign changes, so the move must prove itself.
        tried, pull = beta.copy(), g.copy()
        values = beta[support] - inverse[a] * shift
        if gain > price:
            z = g[best] + loads[a, best] * shift
            value = math.copysign(2 * gain / (abs(z) - gamma), z)
            values -= value * (loads[:, best] - inverse[a] * loads[a, best] * per_load)
            set_coefficient(gram, tried, pull, best, value)
        for b in range(size):
            set_coefficient(gram, tried, pull, support[b], 0.0 if b == out else values[b])
        _descend(gram, tried, pull, penalties)
        if objective(r, tried, pull, penalties) < before - _GAIN / 10:
            beta[:], g[:] = tried, pull
            return True, entry
    return False, min(entry, price)


@inlined
def _block(gram: Gram, support: Indices) -> Floats:
    block = np.empty((len(support), len(support)))
    for a in range(len(support)):
        row = gram_row(gram, support[a])
        for b in range(len(support)):
            block[a, b] = row[support[b]]
        block[a, a] = 1
    return block
