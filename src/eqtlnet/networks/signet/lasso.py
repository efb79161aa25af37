"""The lasso paths of glmnet, and the adaptive lasso of parcor (Krämer et al. 2009).

SIGNET fits 132 paths per target, so they are computed from cross-products. A path is followed
exactly from knot to knot (homotopy), with one sweep of a small matrix at each knot. Throughout,
``data`` (donors, predictors + 2) has the columns 1, X and y, and ``products`` is dataᵀ·data.
"""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel

_N_FOLDS = 10  # as in parcor
# glmnet's defaults: its grid of λ, and its rule for ending a path early.
_N_LAMBDAS = 100
_MIN_LAMBDA_RATIO = 1e-4
_MIN_LAMBDA_RATIO_IF_WIDE = 1e-2  # with more predictors than donors
_MIN_PATH_POINTS = 5
_MAX_R2 = 0.999
_MIN_RELATIVE_R2_GAIN = 1e-5


class LassoPath(NamedTuple):
    """The lasso's solutions along a grid of penalties."""

    lambdas: Floats  # descending
    coefficients: Floats  # (lambdas, predictors)
    means: Floats  # of the columns of X, and then of y


@kernel
def lasso_path(products: Floats, scale: Floats, standardise: bool) -> LassoPath:
    """Minimise ‖y - β₀ - Xβ‖² / 2n + λ‖β‖₁ along a grid of λ.

    For the fit, each predictor is standardised or else multiplied by its ``scale``. It is left out
    if that scale is 0, or if it is constant. Coefficients are those of X as given.
    """
    n = products[0, 0]
    n_predictors = len(scale)
    means = products[0, 1:] / n
    factors = np.zeros(n_predictors + 1)
    for j in range(n_predictors):
        variance = products[j + 1, j + 1] / n - means[j] ** 2
        if variance > 1e-10 and scale[j] != 0:
            factors[j] = 1 / np.sqrt(variance) if standardise else scale[j]
    factors[n_predictors] = 1
    used = np.flatnonzero(factors)  # the predictors that take part, and then y
    n_used = len(used) - 1

    # The rows are covariances with the predictors: of the predictors, of y, and then a row of zeros
    # that will hold the active predictors' signs.
    tableau = np.zeros((n_used + 2, n_used))
    used_factors = factors[used]
    used_means = means[used]
    for a in range(n_used + 1):
        row = products[used[a] + 1]
        weight = used_factors[a] / n
        mean = used_means[a] * used_factors[a]
        if n_used == n_predictors:  # the same as below, but contiguous, so that it vectorises
            for b in range(n_used):
                tableau[a, b] = (row[b + 1] * weight - mean * used_means[b]) * used_factors[b]
        else:
            for b in range(n_used):
                tableau[a, b] = (row[used[b] + 1] * weight - mean * used_means[b]) * used_factors[b]
    y_variance = products[n_predictors + 1, n_predictors + 1] / n - means[n_predictors] ** 2
    min_ratio = _MIN_LAMBDA_RATIO_IF_WIDE if n < n_used else _MIN_LAMBDA_RATIO
    lambdas, scaled_coefficients = _follow_path(tableau, y_variance, min_ratio)

    if n_used == n_predictors:
        return LassoPath(lambdas, scaled_coefficients * factors[:n_predictors], means)
    coefficients = np.zeros((len(lambdas), n_predictors))
    for point in range(len(lambdas)):
        for a in range(n_used):
            coefficients[point, used[a]] = scaled_coefficients[point, a] * used_factors[a]
    return LassoPath(lambdas, coefficients, means)


@kernel
def _follow_path(tableau: Floats, y_variance: float, min_ratio: float) -> tuple[Floats, Floats]:
    """Return the grid of λ and the coefficients along it. The tableau is swept in place.

    Between two knots, an active predictor's coefficient is intercept - λ·slope, and so is an
    inactive one's covariance with the residual. A knot is a λ where a predictor enters or leaves.
    """
    n_predictors = tableau.shape[1]
    intercept = tableau[n_predictors]
    slope = tableau[n_predictors + 1]
    xy = tableau[n_predictors].copy()
    max_lambda = np.abs(xy).max() if n_predictors else 0.0
    if max_lambda <= 1e-12:
        return np.ones(1), np.zeros((1, n_predictors))
    lambdas = np.empty(_N_LAMBDAS)
    step = min_ratio ** (1 / (_N_LAMBDAS - 1))
    lambdas[0] = max_lambda
    for point in range(1, _N_LAMBDAS):
        lambdas[point] = lambdas[point - 1] * step

    coefficients = np.zeros((_N_LAMBDAS, n_predictors))
    signs = np.zeros(n_predictors)  # 0 for an inactive predictor
    knots = np.empty(n_predictors)
    min_pivots = 1e-9 * np.diag(tableau[:n_predictors])
    point = 1
    current_lambda = max_lambda * (1 + 1e-9)
    last_r2 = 0.0
    for _ in range(20 * n_predictors + 20):  # a guard against cycling
        for j in range(n_predictors):
            side = 1.0 if intercept[j] > 0 else -1.0
            is_active = signs[j] != 0
            knot = intercept[j] / (slope[j] if is_active else slope[j] + side)
            can_change = intercept[j] * signs[j] < 0 or not is_active
            knots[j] = knot if can_change and 0 < knot < current_lambda else 0.0
        # Numbers that are not negative have the order of their bits, which compare faster.
        j = int(knots.view(np.int64).argmax())

        # Record the grid's points down to the next knot.
        while point < _N_LAMBDAS and lambdas[point] >= knots[j]:
            explained = 0.0
            beta = coefficients[point]
            lambda_ = lambdas[point]
            for a in range(n_predictors):
                beta[a] = (intercept[a] - lambda_ * slope[a]) * abs(signs[a])
                explained += beta[a] * (xy[a] + lambda_ * signs[a])
            r2 = explained / y_variance
            point += 1
            is_saturated = r2 > _MAX_R2 or r2 - last_r2 < _MIN_RELATIVE_R2_GAIN * r2
            if point >= _MIN_PATH_POINTS and is_saturated:
                return lambdas[:point], coefficients[:point]
            last_r2 = r2
        if point == _N_LAMBDAS:
            break

        current_lambda = knots[j] * (1 + 1e-9)
        if signs[j] != 0:  # it leaves
            _sweep(tableau, j)
            slope[j] -= signs[j]
            signs[j] = 0
        elif tableau[j, j] > min_pivots[j]:  # it enters
            signs[j] = 1.0 if intercept[j] > 0 else -1.0
            slope[j] += signs[j]
            _sweep(tableau, j)
        else:  # it is collinear with the active predictors
            intercept[j] = 0
    return lambdas[:point], coefficients[:point]


@inlined
def _sweep(tableau: Floats, k: int) -> None:
    """Apply Goodnight's sweep operator, which undoes itself. Rows are the system's columns."""
    inverse = 1 / tableau[k, k]
    pivot_row = tableau[k]
    for a in range(len(tableau)):
        if a != k:
            row = tableau[a]
            factor = tableau[a, k] * inverse
            for b in range(len(pivot_row)):
                row[b] -= factor * pivot_row[b]
            row[k] = factor
    for b in range(len(pivot_row)):
        pivot_row[b] *= -inverse
    pivot_row[k] = inverse


@kernel
def _bracket(lambdas: Floats, lambda_: float) -> tuple[int, int, float]:
    """Return the grid's points on either side of a λ, and the first one's weight in interpolation.

    Beyond either end of the grid the solution is held constant.
    """
    low = 0
    high = len(lambdas) - 1
    if lambda_ >= lambdas[0]:
        return 0, 0, 1.0
    if lambda_ <= lambdas[high]:
        return high, high, 1.0
    while high - low > 1:
        middle = (low + high) // 2
        if lambdas[middle] > lambda_:
            low = middle
        else:
            high = middle
    return low, high, (lambda_ - lambdas[high]) / (lambdas[low] - lambdas[high])


@kernel
def _held_out_errors(path: LassoPath, held_out: Floats, lambdas: Floats) -> Floats:
    """Return the mean squared error on some rows of ``data``, at λs that need not be the path's."""
    centred = held_out[:, 1:] - path.means
    predictions = path.coefficients @ np.ascontiguousarray(centred[:, :-1]).T
    y = centred[:, -1].copy()
    errors = np.empty(len(lambdas))
    for point in range(len(lambdas)):
        low, high, weight = _bracket(path.lambdas, lambdas[point])
        at_low = predictions[low]
        at_high = predictions[high]
        total = 0.0
        for i in range(len(y)):
            total += (y[i] - weight * at_low[i] - (1 - weight) * at_high[i]) ** 2
        errors[point] = total / len(y)
    return errors


@kernel
def _cross_validated_lasso(data: Floats, products: Floats, folds: Indices) -> tuple[Floats, Floats]:
    """Return the standardised lasso's coefficients at its best λ, and its grid of λ.

    Donors of fold -1 take no part, and must not be in ``products``.
    """
    unit_scale = np.ones(data.shape[1] - 2)
    lambdas, coefficients, _ = lasso_path(products, unit_scale, True)
    errors = np.zeros(len(lambdas))
    for fold in range(_N_FOLDS):
        held_out = data[folds == fold]
        path = lasso_path(products - held_out.T @ held_out, unit_scale, True)
        errors += _held_out_errors(path, held_out, lambdas)
    return coefficients[errors.argmin()], lambdas


@kernel
def adaptive_lasso(data: Floats, folds: Indices) -> Floats:
    """Return the coefficients of a lasso whose predictors are scaled by a first lasso's.

    Its λ is chosen by nested cross-validation, on the first lasso's grid as in parcor. ``folds``
    (12, donors) are those of the first lasso, the outer ones, and each outer fold's inner ones.
    """
    products = data.T @ data
    initial, lambdas = _cross_validated_lasso(data, products, folds[0])
    if np.count_nonzero(initial) <= 1:
        return initial
    errors = np.zeros(len(lambdas))
    for fold in range(_N_FOLDS):
        held_out = data[folds[1] == fold]
        training = products - held_out.T @ held_out
        fold_initial, _ = _cross_validated_lasso(data, training, folds[2 + fold])
        path = lasso_path(training, np.abs(fold_initial), False)
        if np.count_nonzero(fold_initial) == 1:  # parcor then scores the first lasso at every λ
            path = LassoPath(np.ones(1), fold_initial.copy().reshape(1, -1), path.means)
        errors += _held_out_errors(path, held_out, lambdas)
    path = lasso_path(products, np.abs(initial), False)
    low, high, weight = _bracket(path.lambdas, lambdas[errors.argmin()])
    return weight * path.coefficients[low] + (1 - weight) * path.coefficients[high]


def draw_folds(n_donors: int, rng: np.random.Generator) -> Indices:
    """Draw the folds of `adaptive_lasso`. Inner folds are -1 for their outer fold's donors."""
    folds = np.full((2 + _N_FOLDS, n_donors), -1)
    for k, assignment in enumerate(folds):
        donors = np.flatnonzero(folds[1] != k - 2) if k >= 2 else np.arange(n_donors)
        assignment[rng.permutation(donors)] = np.arange(len(donors)) % _N_FOLDS
    return folds
