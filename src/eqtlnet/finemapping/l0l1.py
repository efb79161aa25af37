"""Sparse regression with L0 and L1 penalties, by coordinate descent and local search.

It minimises ½‖y - Xβ‖² + λ‖β‖₀ + γ‖β‖₁ for unit-length y and columns, after L0Learn (Hazimeh and
Mazumder 2020). Donors never appear: all that is needed is r = Xᵀy, g = Xᵀ(y - Xβ), and the LD of
the variants that enter. ``r``, ``g`` and ``beta`` have an entry per variant, ``penalties`` are
(λ, γ), and the *support* is the set of variants whose coefficient is not zero.
"""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.finemapping.gram import Gram, gram_row

MAX_PATH_POINTS = 100  # as in L0Learn
# Guards against a search that does not converge. L0Learn also stops after 100 rounds of swaps.
_MAX_ROUNDS = 100
_MAX_SWEEPS = 500
_MIN_GAIN = 1e-7  # a smaller gain is rounding error, as correlations are in float32


@kernel
def fit_path(
    gram: Gram, r: Floats, gamma: float, lambdas: Floats, max_support: int, refit: bool
) -> tuple[Floats, Indices, Floats]:
    """Fit a path of decreasing λ at one γ, starting each point from the last one's solution.

    If ``lambdas`` is empty, each λ is just low enough to change the solution. A path ends once it
    has ``max_support`` variants. With ``refit``, moves are also judged with all coefficients fitted
    again.

    Returns
    -------
    lambdas
        Each point's λ.
    variants, coefficients
        Each point's support and its coefficients (points, max_support), padded with zeros.
    """
    has_grid = len(lambdas) > 0
    grid = lambdas.copy() if has_grid else np.empty(MAX_PATH_POINTS)
    variants = np.zeros((len(grid), max_support), np.int64)
    coefficients = np.zeros((len(grid), max_support))
    beta = np.zeros(len(r))
    g = r.copy()
    entry_lambda = _entry_lambda(beta, g, gamma)
    is_repeat = False
    for point in range(len(grid)):
        if point == 0 and not has_grid:
            grid[0] = entry_lambda
        elif not has_grid:
            if entry_lambda <= 1e-12:
                return grid[:point], variants[:point], coefficients[:point]
            grid[point] = _next_lambda(grid[point - 1], entry_lambda, is_repeat)
        if grid[point] < entry_lambda:
            entry_lambda = minimise(gram, r, beta, g, (grid[point], gamma), refit)
        support = np.flatnonzero(beta)
        if len(support) > max_support:
            return grid[:point], variants[:point], coefficients[:point]
        variants[point, : len(support)] = support
        coefficients[point, : len(support)] = beta[support]
        # An empty support is all padding, which must not pass for variant 0 alone.
        follows_a_fit = point > 0 and coefficients[point - 1, 0] != 0
        is_repeat = follows_a_fit and bool((variants[point] == variants[point - 1]).all())
        if len(support) == max_support:
            return grid[: point + 1], variants[: point + 1], coefficients[: point + 1]
    return grid, variants, coefficients


@inlined
def _next_lambda(last_lambda: float, entry_lambda: float, is_repeat: bool) -> float:
    """Lower λ by L0Learn's rule, which takes a longer step if the support did not change."""
    if is_repeat:
        return min(0.8 * last_lambda, 0.97 * entry_lambda)
    if 0.99 * entry_lambda < last_lambda:
        return 0.99 * entry_lambda
    return 0.97 * last_lambda


@kernel
def minimise(
    gram: Gram, r: Floats, beta: Floats, g: Floats, penalties: tuple[float, float], refit: bool
) -> float:
    """Improve β and g in place until no move helps, and return the λ below which one would."""
    gamma = penalties[1]
    entry_lambda = 0.0
    for _ in range(_MAX_ROUNDS):
        _coordinate_descent(gram, beta, g, penalties)
        if _try_swap(gram, beta, g, gamma):
            continue
        if not refit:
            break
        has_moved, entry_lambda = _try_move_with_refit(gram, r, beta, g, penalties)
        if not has_moved:
            break
    return max(entry_lambda, _entry_lambda(beta, g, gamma))


@kernel
def objective(r: Floats, beta: Floats, g: Floats, penalties: tuple[float, float]) -> float:
    """Return the penalised loss, using ½‖y - Xβ‖² = ½ - ½βᵀ(r + g)."""
    lambda_, gamma = penalties
    total = 0.5
    for j in np.flatnonzero(beta):
        total += lambda_ + gamma * abs(beta[j]) - beta[j] * (r[j] + g[j]) / 2
    return total


@kernel
def set_coefficient(gram: Gram, beta: Floats, g: Floats, variant: int, value: float) -> None:
    """Set one entry of β, and update g to match."""
    change = value - beta[variant]
    if change != 0:
        ld = gram_row(gram, variant)
        beta[variant] = value
        for j in range(len(g)):
            g[j] -= change * ld[j]


@inlined
def _best_inactive(beta: Floats, values: Floats) -> int:
    """Return the variant outside the support with the largest |value|, or -1 if there is none."""
    best = 0
    largest = -1.0
    for j in range(len(beta)):
        if abs(values[j]) > largest and beta[j] == 0:
            best = j
            largest = abs(values[j])
    return best if largest >= 0 else -1


@inlined
def _entry_lambda(beta: Floats, g: Floats, gamma: float) -> float:
    """Return the λ below which another variant would enter, with all coefficients fixed."""
    best = _best_inactive(beta, g)
    return 0.0 if best < 0 else max(abs(g[best]) - gamma, 0) ** 2 / 2


@kernel
def _coordinate_descent(
    gram: Gram, beta: Floats, g: Floats, penalties: tuple[float, float]
) -> None:
    """Sweep the support until it converges, let the strongest other variant in, and repeat."""
    lambda_, gamma = penalties
    threshold = math.sqrt(2 * lambda_)  # a smaller coefficient does not repay λ
    for _ in range(_MAX_ROUNDS):
        support = np.flatnonzero(beta)
        ld = _ld_block(gram, support)
        active_beta = beta[support]
        active_g = g[support]
        for _ in range(_MAX_SWEEPS):
            squared_change = 0.0
            for a in range(len(support)):
                unpenalised = active_g[a] + active_beta[a]
                shrunk = abs(unpenalised) - gamma
                updated = math.copysign(shrunk, unpenalised) if shrunk >= threshold else 0
                change = updated - active_beta[a]
                active_beta[a] += change
                squared_change += change * change
                for b in range(len(support)):
                    active_g[b] -= change * ld[a, b]
            if squared_change < 1e-11:
                break
        for a in range(len(support)):
            set_coefficient(gram, beta, g, support[a], active_beta[a])
        best = _best_inactive(beta, g)
        if best < 0 or abs(g[best]) - gamma <= threshold + 1e-12:
            return
        set_coefficient(gram, beta, g, best, math.copysign(abs(g[best]) - gamma, g[best]))


@kernel
def _try_swap(gram: Gram, beta: Floats, g: Floats, gamma: float) -> bool:
    """Exchange one variant for another, with the other coefficients fixed, if that helps."""
    g_without = np.empty(len(g))  # g, were variant i removed
    for i in range(len(beta)):
        if beta[i] == 0:
            continue
        ld = gram_row(gram, i)
        coefficient = beta[i]
        threshold = abs(coefficient) + gamma + _MIN_GAIN
        n_better = 0
        for j in range(len(g)):
            g_without[j] = g[j] + coefficient * ld[j]
            n_better += (abs(g_without[j]) > threshold) & (beta[j] == 0)
        if n_better:
            best = _best_inactive(beta, g_without)
            set_coefficient(gram, beta, g, i, 0.0)
            set_coefficient(gram, beta, g, best, math.copysign(abs(g[best]) - gamma, g[best]))
            return True
    return False


@kernel
def _try_move_with_refit(
    gram: Gram, r: Floats, beta: Floats, g: Floats, penalties: tuple[float, float]
) -> tuple[bool, float]:
    """Add, drop or exchange one variant, with all coefficients fitted again, if that helps.

    Each move's gain is predicted from the inverse of the support's LD matrix, and only a promising
    move is carried out. Return whether β changed, and the gain of the best addition.
    """
    lambda_, gamma = penalties
    support = np.flatnonzero(beta)
    size = len(support)
    initial_loss = objective(r, beta, g, penalties)
    if size == 0:
        return False, 0.0
    ld = np.empty((size, len(g)))
    for a in range(size):
        ld[a] = gram_row(gram, support[a])
    inverse = np.linalg.inv(ld[:, support] + 1e-9 * np.eye(size))
    loadings = inverse @ ld  # each variant's regression on the support
    unexplained = 1 - (loadings * ld).sum(axis=0)
    gains = np.empty(len(g))
    entry_lambda = 0.0
    for dropped in range(size, -1, -1):  # the first round, with dropped == size, drops nothing
        a = min(dropped, size - 1)
        # The dropped variant's variance given the other active ones, and g at it once it is gone.
        dropped_variance = 0.0 if dropped == size else 1 / inverse[a, a]
        dropped_g = beta[support[a]] * dropped_variance
        for j in range(len(g)):
            variance = max(unexplained[j] + loadings[a, j] ** 2 * dropped_variance, 1e-4)
            gains[j] = max(abs(g[j] + loadings[a, j] * dropped_g) - gamma, 0) ** 2 / (2 * variance)
        best = _best_inactive(beta, gains)
        gain = 0.0 if best < 0 else gains[best]
        if dropped == size:
            entry_lambda = gain
        saved_penalty = lambda_ * (dropped < size)
        lost_fit = dropped_g * beta[support[a]] / 2
        if max(gain - lambda_, 0) + saved_penalty - lost_fit < _MIN_GAIN:
            continue

        # The prediction assumed that no sign changes, so the move is checked on a copy.
        trial_beta = beta.copy()
        trial_g = g.copy()
        refitted = beta[support] - inverse[a] * dropped_g
        if gain > lambda_:
            added_g = g[best] + loadings[a, best] * dropped_g
            added = math.copysign(2 * gain / (abs(added_g) - gamma), added_g)
            refitted -= added * (
                loadings[:, best] - inverse[a] * loadings[a, best] * dropped_variance
            )
            set_coefficient(gram, trial_beta, trial_g, best, added)
        for b in range(size):
            value = 0.0 if b == dropped else refitted[b]
            set_coefficient(gram, trial_beta, trial_g, support[b], value)
        _coordinate_descent(gram, trial_beta, trial_g, penalties)
        if objective(r, trial_beta, trial_g, penalties) < initial_loss - _MIN_GAIN / 10:
            beta[:] = trial_beta
            g[:] = trial_g
            return True, entry_lambda
    return False, min(entry_lambda, lambda_)


@inlined
def _ld_block(gram: Gram, support: Indices) -> Floats:
    """Return the LD matrix of the support, with a diagonal of exactly 1."""
    block = np.empty((len(support), len(support)))
    for a in range(len(support)):
        ld = gram_row(gram, support[a])
        for b in range(len(support)):
            block[a, b] = ld[support[b]]
        block[a, a] = 1
    return block
