"""The lasso paths of glmnet, and the adaptive lasso of parcor, from cross-products.

A path is followed exactly from knot to knot, with one sweep of a small matrix at each.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

N_FOLDS, _GRID = 10, 100
# A grid, the coefficients along it, and the means of the columns and then y.
Path = tuple[Floats, Floats, Floats]


@kernel
def lasso_path(products: Floats, scale: Floats, standardise: bool) -> Path:
    """``products`` are of the columns 1, X and y. X is multiplied by ``scale``, and left out at 0.

    Coefficients are those of X as given.
    """
    n, width = products[0, 0], len(scale)
    means, factor = products[0, 1:] / n, np.zeros(width + 1)
    for j in range(width):
        variance = products[j + 1, j + 1] / n - means[j] ** 2
        if variance > 1e-10 and scale[j] != 0:
            factor[j] = 1 / np.sqrt(variance) if standardise else scale[j]
    factor[width] = 1
    used = np.flatnonzero(factor)
    d = len(used) - 1
    # Rows are the predictors, then y, then the active ones' signs.
    table, own_factor, own_means = np.zeros((d + 2, d)), factor[used], means[used]
    for a in range(d + 1):
        row, per_n, mean = products[used[a] + 1], own_factor[a] / n, own_means[a] * own_factor[a]
        if d == width:
            for b in range(d):
                table[a, b] = (row[b + 1] * per_n - mean * own_means[b]) * own_factor[b]
        else:
            for b in range(d):
                table[a, b] = (row[used[b] + 1] * per_n - mean * own_means[b]) * own_factor[b]
    total = products[width + 1, width + 1] / n - means[width] ** 2
    grid, found = _follow(table, total, 1e-2 if n < d else 1e-4)
    if d == width:
        return grid, found * factor[:width], means
    coefficients = np.zeros((len(grid), width))
    for point in range(len(grid)):
        for a in range(d):
            coefficients[point, used[a]] = found[point, a] * own_factor[a]
    return grid, coefficients, means


@kernel
def _follow(table: Floats, total: float, ratio: float) -> tuple[Floats, Floats]:
    d = table.shape[1]
    pull, slope, cross = table[d], table[d + 1], table[d].copy()
    top = np.abs(cross).max() if d else 0.0
    if top <= 1e-12:
        return np.ones(1), np.zeros((1, d))
    grid, found, step = np.empty(_GRID), np.zeros((_GRID, d)), ratio ** (1 / (_GRID - 1))
    grid[0] = top
    for point in range(1, _GRID):
        grid[point] = grid[point - 1] * step
    signs, knots, least = np.zeros(d), np.empty(d), 1e-9 * np.diag(table[:d])
    point, here, last_r2 = 1, top * (1 + 1e-9), 0.0
    for _ in range(20 * d + 20):
        # Active coefficients are pull - λ·slope, and so are the others' products with the residual.
        for j in range(d):
            side = 1.0 if pull[j] > 0 else -1.0
            is_active = signs[j] != 0
            knot = pull[j] / (slope[j] if is_active else slope[j] + side)
            approaches = pull[j] * signs[j] < 0 or not is_active
            knots[j] = knot if approaches and 0 < knot < here else 0.0
        j = int(knots.view(np.int64).argmax())
        while point < _GRID and grid[point] >= knots[j]:
            explained, own, at = 0.0, found[point], grid[point]
            for a in range(d):
                own[a] = (pull[a] - at * slope[a]) * abs(signs[a])
                explained += own[a] * (cross[a] + at * signs[a])
            r2, point = explained / total, point + 1
            if point >= 5 and (r2 > 0.999 or r2 - last_r2 < 1e-5 * r2):
                return grid[:point], found[:point]
            last_r2 = r2
        if point == _GRID:
            break
        here = knots[j] * (1 + 1e-9)
        if signs[j] != 0:
            _sweep(table, j)
            slope[j] -= signs[j]
            signs[j] = 0
        elif table[j, j] > least[j]:
            signs[j] = 1.0 if pull[j] > 0 else -1.0
            slope[j] += signs[j]
            _sweep(table, j)
        else:  # the active ones explain it
            pull[j] = 0
    return grid[:point], found[:point]


@inlined
def _sweep(table: Floats, k: int) -> None:
    """Goodnight's sweep, which undoes itself, on a table whose rows are the system's columns."""
    inverse, pivots = 1 / table[k, k], table[k]
    for a in range(len(table)):
        if a != k:
            row, factor = table[a], table[a, k] * inverse
            for b in range(len(pivots)):
                row[b] -= factor * pivots[b]
            row[k] = factor
    for b in range(len(pivots)):
        pivots[b] *= -inverse
    pivots[k] = inverse


@kernel
def _between(grid: Floats, at: float) -> tuple[int, int, float]:
    """Return the points around a λ and the first one's share; beyond the ends it is constant."""
    low, high = 0, len(grid) - 1
    if at >= grid[0] or at <= grid[high]:
        return (0, 0, 1.0) if at >= grid[0] else (high, high, 1.0)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if grid[middle] > at else (low, middle)
    return low, high, (at - grid[high]) / (grid[low] - grid[high])


@kernel
def _held_out_errors(path: Path, held: Floats, lambdas: Floats) -> Floats:
    grid, coefficients, means = path
    apart = held[:, 1:] - means
    fitted, y = coefficients @ np.ascontiguousarray(apart[:, :-1]).T, apart[:, -1].copy()
    errors = np.empty(len(lambdas))
    for point in range(len(lambdas)):
        low, high, share = _between(grid, lambdas[point])
        first, second, total = fitted[low], fitted[high], 0.0
        for i in range(len(y)):
            total += (y[i] - share * first[i] - (1 - share) * second[i]) ** 2
        errors[point] = total / len(y)
    return errors


@kernel
def cross_validated(data: Floats, products: Floats, folds: Indices) -> tuple[Floats, Floats]:
    """Return the standardised lasso at its best λ, and its grid. Rows of fold -1 are absent."""
    ones = np.ones(data.shape[1] - 2)
    grid, coefficients, _ = lasso_path(products, ones, True)
    errors = np.zeros(len(grid))
    for fold in range(N_FOLDS):
        held = data[folds == fold]
        errors += _held_out_errors(lasso_path(products - held.T @ held, ones, True), held, grid)
    return coefficients[errors.argmin()], grid


@kernel
def adaptive_lasso(data: Floats, folds: Indices) -> Floats:
    """``data`` has the columns 1, X and y. ``folds`` are the first, outer and inner ones."""
    products = data.T @ data
    first, grid = cross_validated(data, products, folds[0])
    if np.count_nonzero(first) <= 1:
        return first
    errors = np.zeros(len(grid))
    for fold in range(N_FOLDS):
        held = data[folds[1] == fold]
        training = products - held.T @ held
        own, _ = cross_validated(data, training, folds[2 + fold])
        path = lasso_path(training, np.abs(own), False)
        if np.count_nonzero(own) == 1:
            path = np.ones(1), own.copy().reshape(1, -1), path[2]
        errors += _held_out_errors(path, held, grid)
    own_grid, coefficients, _ = lasso_path(products, np.abs(first), False)
    low, high, share = _between(own_grid, grid[errors.argmin()])
    return share * coefficients[low] + (1 - share) * coefficients[high]


def deal_folds(count: int, rng: np.random.Generator) -> Indices:
    folds = np.full((2 + N_FOLDS, count), -1)
    for number, own in enumerate(folds):
        rows = np.flatnonzero(folds[1] != number - 2) if number >= 2 else np.arange(count)
        own[rng.permutation(rows)] = np.arange(len(rows)) % N_FOLDS
    return folds
