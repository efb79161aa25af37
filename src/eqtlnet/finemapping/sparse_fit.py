"""Chooses one L0 + L1 fit: by extended BIC, by the published rule, or at given penalties."""

import math

import numpy as np

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.compiled import kernel
from eqtlnet.finemapping.gram import Gram, new_gram
from eqtlnet.finemapping.l0l1 import fit_path, minimise, objective, set_coefficient
from eqtlnet.finemapping.locus import Distinct, Locus
from eqtlnet.finemapping.posterior import Calls

_MOST_VARIANTS, _MOST_IN_FOLDS = 10, 100
_GAMMAS = np.geomspace(1, 1e-3, 10)  # times the largest correlation
_FOLDS, _PUBLISHED_LAMBDA = 5, 1e-3
_CHOSEN = np.empty(0)


def sparse_calls(locus: Locus, size: str | tuple[float, float], seed: int) -> Calls:
    """Identical variants share a coefficient, and a ``pip`` of 1."""
    distinct = Distinct.of(locus)
    x, r, group = locus.x[distinct.first], locus.r[distinct.first], distinct.group
    if size == "ebic":
        beta = _by_extended_bic(new_gram(x, ahead=8), r, locus.rank)
    elif isinstance(size, str):
        beta = _by_cross_validation(x, locus.y, r, seed)
    else:
        beta = at_penalties(new_gram(x, ahead=8), r, (float(size[0]), float(size[1])))
    sizes, selected = distinct.sizes[group], beta[group] != 0
    weight = (
        beta[group] * np.sign(locus.key * locus.key[distinct.first][group]) * locus.unit / sizes
    )
    return Calls(
        selected / sizes, selected, np.zeros(len(group), int), sizes, weight, np.empty((0, 2))
    )


@kernel
def at_penalties(gram: Gram, r: Floats, penalties: tuple[float, float]) -> Floats:
    """Start from every point of the path, since variants can be worth their price only together."""
    _, variants, values = fit_path(gram, r, penalties[1], _CHOSEN, _MOST_VARIANTS, True)
    best, least = np.zeros(len(r)), np.inf
    for point in range(len(variants)):
        beta, g = np.zeros(len(r)), r.copy()
        for a in np.flatnonzero(values[point]):
            set_coefficient(gram, beta, g, variants[point, a], values[point, a])
        minimise(gram, r, (beta, g), penalties, True)
        value = objective(r, beta, g, penalties)
        if value < least:
            best, least = beta, value
    return best


@kernel
def _by_extended_bic(gram: Gram, r: Floats, rank: int) -> Floats:
    """Return the least-squares fit of the best support."""
    gamma, most = _GAMMAS[-1] * np.abs(r).max(), min(_MOST_VARIANTS, max(1, rank // 4))
    _, variants, values = fit_path(gram, r, gamma, _CHOSEN, most, True)
    best, least = np.zeros(len(r)), 0.0
    for point in range(len(variants)):
        support = variants[point][values[point] != 0]
        k = len(support)
        if k:
            x = gram[0][support].astype(np.float64)
            fitted = np.linalg.solve(x @ x.T + 1e-9 * np.eye(k), r[support])
            choices = math.lgamma(len(r) + 1) - math.lgamma(k + 1) - math.lgamma(len(r) - k + 1)
            rss = max(1 - (fitted * r[support]).sum(), 1e-6)
            value = rank * math.log(rss) + k * math.log(rank) + 2 * choices
            if value < least:
                best[:], least = 0, value
                best[support] = fitted
    return best


def _by_cross_validation(x: Floats, y: Floats, r: Floats, seed: int) -> Floats:
    """Folds choose γ. As published, λ is then the nearest to a constant."""
    gram, top = new_gram(x, ahead=32), np.abs(r).max()
    paths = [fit_path(gram, r, g * top, _CHOSEN, _MOST_VARIANTS, False) for g in _GAMMAS]
    errors, order = np.zeros((len(paths), 100)), np.random.default_rng(seed).permutation(len(y))
    for fold in slices(len(y), -(-len(y) // _FOLDS)):
        held, kept = order[fold], np.sort(np.delete(order, fold))
        train, test = x.take(kept, axis=1), x.take(held, axis=1)
        lengths, length = np.sqrt(np.vecdot(train, train)).clip(1e-4), np.linalg.norm(y[kept])
        train /= lengths[:, None]
        test *= np.float32(length) / lengths[:, None]
        gram = new_gram(train, ahead=32)
        own = (train @ (y[kept] / length).astype(np.float32)).astype(float)
        for number, (lambdas, *_) in enumerate(paths):
            gamma = _GAMMAS[number] * np.abs(own).max()
            _, variants, values = fit_path(gram, own, gamma, lambdas, _MOST_IN_FOLDS, False)
            errors[number, : len(values)] += _mean_squares(test, y[held], variants, values)
            errors[number, len(values) :] = np.inf
    lambdas, variants, values = paths[int(errors.min(axis=1).argmin())]
    point = np.abs(lambdas - _PUBLISHED_LAMBDA).argmin()
    return np.bincount(variants[point], values[point], len(r)).astype(float)


@kernel
def _mean_squares(x: Floats, y: Floats, variants: Indices, values: Floats) -> Floats:
    errors, rest = np.empty(len(values)), np.empty(len(y))
    for point in range(len(values)):
        rest[:] = y
        for a in np.flatnonzero(values[point]):
            for d in range(len(y)):
                rest[d] -= values[point, a] * x[variants[point, a], d]
        errors[point] = (rest * rest).mean()
    return errors
