"""Fine-mapping by CausalEQTL's sparse regression (Wang 2024), with L0 and L1 penalties.

One fit is chosen by extended BIC, by the published rule, or at penalties that the user gives.
Symbols are those of `eqtlnet.finemapping.l0l1`.
"""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.compiled import kernel
from eqtlnet.finemapping.gram import Gram, new_gram
from eqtlnet.finemapping.l0l1 import (
    MAX_PATH_POINTS,
    fit_path,
    minimise,
    objective,
    set_coefficient,
)
from eqtlnet.finemapping.locus import Locus, PerfectLDGroups
from eqtlnet.finemapping.posterior import FinemapCalls
from eqtlnet.finemapping.prior import max_signals

# CausalEQTL's settings.
_MAX_SUPPORT = 10
_RELATIVE_GAMMAS = np.geomspace(1, 1e-3, 10)  # times the largest correlation
_N_FOLDS = 5
_PUBLISHED_LAMBDA = 1e-3
_MAX_SUPPORT_IN_FOLDS = 100  # CausalEQTL sets no limit there; this is L0Learn's default one
_AUTOMATIC_LAMBDAS = np.empty(0)  # lets `fit_path` choose its own


def sparse_calls(locus: Locus, size: str | tuple[float, float], seed: int) -> FinemapCalls:
    """Fine-map a locus by sparse regression. ``size`` is "ebic", "cv", or the penalties (λ, γ).

    Identical variants share one coefficient and, if they are selected, a ``pip`` of 1.
    """
    groups = PerfectLDGroups.from_locus(locus)
    x = locus.x[groups.representatives]
    r = locus.r[groups.representatives]
    if size == "ebic":
        max_support = min(_MAX_SUPPORT, max_signals(locus.rank))
        group_beta = _fit_by_extended_bic(new_gram(x, n_precomputed=8), r, locus.rank, max_support)
    elif isinstance(size, str):
        group_beta = _fit_by_cross_validation(x, locus.y, r, seed)
    else:
        penalties = (float(size[0]), float(size[1]))
        group_beta = fit_at_penalties(new_gram(x, n_precomputed=8), r, penalties)

    beta = group_beta[groups.group]
    n_identical = groups.sizes[groups.group]
    is_selected = beta != 0
    # -1 for a variant whose alleles are the other way round from its representative's.
    orientation = np.sign(
        locus.fingerprint * locus.fingerprint[groups.representatives][groups.group]
    )
    return FinemapCalls(
        pip=is_selected / n_identical,
        selected=is_selected,
        credible_set=np.zeros(len(beta), int),
        n_identical=n_identical,
        weight=beta * orientation * locus.effect_scale / n_identical,
        set_statistics=np.empty((0, 2)),
    )


@kernel
def fit_at_penalties(gram: Gram, r: Floats, penalties: tuple[float, float]) -> Floats:
    """Return the best β that is found at these penalties (λ, γ).

    The search starts from every point of a path, since variants may repay λ only together.
    """
    gamma = penalties[1]
    _, variants, coefficients = fit_path(gram, r, gamma, _AUTOMATIC_LAMBDAS, _MAX_SUPPORT, True)
    best_beta = np.zeros(len(r))
    best_loss = np.inf
    for point in range(len(variants)):
        beta = np.zeros(len(r))
        g = r.copy()
        for a in np.flatnonzero(coefficients[point]):
            set_coefficient(gram, beta, g, variants[point, a], coefficients[point, a])
        minimise(gram, r, beta, g, penalties, True)
        loss = objective(r, beta, g, penalties)
        if loss < best_loss:
            best_beta = beta
            best_loss = loss
    return best_beta


@kernel
def _fit_by_extended_bic(gram: Gram, r: Floats, rank: int, max_support: int) -> Floats:
    """Return the least-squares β of the best support on the path with the smallest γ.

    For k of p variants, the extended BIC is rank·ln RSS + k·ln rank + 2·ln C(p, k).
    """
    gamma = _RELATIVE_GAMMAS[-1] * np.abs(r).max()
    _, variants, coefficients = fit_path(gram, r, gamma, _AUTOMATIC_LAMBDAS, max_support, True)
    p = len(r)
    best_beta = np.zeros(p)
    best_ebic = 0.0  # that of the empty model
    for point in range(len(variants)):
        support = variants[point][coefficients[point] != 0]
        k = len(support)
        if k:
            x = gram.x[support].astype(np.float64)
            refitted = np.linalg.solve(x @ x.T + 1e-9 * np.eye(k), r[support])
            log_n_models = math.lgamma(p + 1) - math.lgamma(k + 1) - math.lgamma(p - k + 1)
            rss = max(1 - (refitted * r[support]).sum(), 1e-6)
            ebic = rank * math.log(rss) + k * math.log(rank) + 2 * log_n_models
            if ebic < best_ebic:
                best_ebic = ebic
                best_beta[:] = 0
                best_beta[support] = refitted
    return best_beta


def _fit_by_cross_validation(x: Floats, y: Floats, r: Floats, seed: int) -> Floats:
    """Return β by the published rule: folds choose γ, and λ is the nearest to a constant."""
    gram = new_gram(x, n_precomputed=32)
    largest_r = np.abs(r).max()
    paths = [
        fit_path(gram, r, gamma * largest_r, _AUTOMATIC_LAMBDAS, _MAX_SUPPORT, False)
        for gamma in _RELATIVE_GAMMAS
    ]
    del gram  # each fold makes its own
    lambda_grids = [lambdas for lambdas, _, _ in paths]
    errors = np.zeros((len(paths), MAX_PATH_POINTS))
    shuffled = np.random.default_rng(seed).permutation(len(y))
    for fold in chunk_slices(len(y), math.ceil(len(y) / _N_FOLDS)):
        training_donors = np.sort(np.delete(shuffled, fold))
        errors += _fold_errors(x, y, training_donors, shuffled[fold], lambda_grids)
    lambdas, variants, coefficients = paths[int(errors.min(axis=1).argmin())]
    point = np.abs(lambdas - _PUBLISHED_LAMBDA).argmin()
    return np.bincount(variants[point], coefficients[point], len(r)).astype(float)


def _fold_errors(
    x: Floats, y: Floats, training_donors: Indices, test_donors: Indices, lambda_grids: list[Floats]
) -> Floats:
    """Return one fold's held-out errors (γ, λ), which are infinite past the end of a path."""
    x_train = x.take(training_donors, axis=1)
    x_test = x.take(test_donors, axis=1)
    x_norms = np.sqrt(np.vecdot(x_train, x_train)).clip(1e-4)
    y_norm = np.linalg.norm(y[training_donors])
    x_train /= x_norms[:, None]
    x_test *= np.float32(y_norm) / x_norms[:, None]  # so that predictions are on the scale of y
    gram = new_gram(x_train, n_precomputed=32)
    r = (x_train @ (y[training_donors] / y_norm).astype(np.float32)).astype(float)
    errors = np.full((len(lambda_grids), MAX_PATH_POINTS), np.inf)
    for k, lambdas in enumerate(lambda_grids):
        gamma = _RELATIVE_GAMMAS[k] * np.abs(r).max()
        _, variants, coefficients = fit_path(gram, r, gamma, lambdas, _MAX_SUPPORT_IN_FOLDS, False)
        path_errors = _mean_squared_errors(x_test, y[test_donors], variants, coefficients)
        errors[k, : len(path_errors)] = path_errors
    return errors


@kernel
def _mean_squared_errors(x: Floats, y: Floats, variants: Indices, coefficients: Floats) -> Floats:
    """Return the prediction error at each point of a path."""
    errors = np.empty(len(coefficients))
    residuals = np.empty(len(y))
    for point in range(len(coefficients)):
        residuals[:] = y
        for a in np.flatnonzero(coefficients[point]):
            for d in range(len(y)):
                residuals[d] -= coefficients[point, a] * x[variants[point, a], d]
        errors[point] = (residuals * residuals).mean()
    return errors
