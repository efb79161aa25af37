"""Ridge predictions of the regulators, and then each target's adaptive lasso on them."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import unit_rows
from eqtlnet.networks.signet.lasso import adaptive_lasso

_RIDGES = np.arange(101) / 1000
_TARGETS_AT_ONCE = 32


def less_means(values: Floats) -> Floats:
    return values - values.mean(axis=1, keepdims=True)


def ridge_fits(z: Floats, y: Floats) -> Floats:
    """Fit each row of y on all rows of z, by generalised cross-validation. Fits are centred."""
    count, y = z.shape[1], less_means(y)
    z = unit_rows(less_means(z)[np.ptp(z, axis=1) > 0]) * np.sqrt(count)
    squares, axes = np.linalg.eigh(z @ z.T if len(z) < count else z.T @ z)
    usable = squares > 1e-10 * squares.max(initial=0)
    squares, axes = squares[usable], axes[:, usable]
    if len(z) < count:
        axes = z.T @ axes / np.sqrt(squares)
    along, kept = y @ axes, squares / (squares + _RIDGES[:, None])
    outside = (np.vecdot(y, y) - np.vecdot(along, along)).clip(0)
    errors = (outside[:, None] + along**2 @ ((1 - kept) ** 2).T) / (count - kept.sum(axis=1)) ** 2
    return (along * kept[errors.argmin(axis=1)]) @ axes.T


def signet_effects(
    y: Floats,
    z: Floats,
    regulators: Indices,
    folds: Indices,
    workers: Workers,
    advance: Callable[[float], None],
) -> sparse.csr_array:
    """Return targets × regulators, on the scale of expression. z has a row per regulator."""
    count, y, z = y.shape[1], less_means(y), unit_rows(less_means(z))
    predicted, own_of = ridge_fits(z, y[regulators]), np.full(len(y), -1)
    own_of[regulators] = np.arange(len(regulators))
    narrow, lengths = predicted.astype(np.float32), np.vecdot(predicted, predicted)

    def fit(part: slice) -> sparse.csr_array:
        own = z[own_of[part]] * (own_of[part, None] >= 0)
        responses = y[part] - np.vecdot(y[part], own)[:, None] * own
        scores, along = np.split(np.vstack([responses, own]).astype(np.float32) @ narrow.T, 2)
        left, found = lengths - along**2, np.zeros(scores.shape)
        scores = np.where(left > 1e-5 * lengths, scores**2 / left.clip(1e-30), -1)
        for k, response in enumerate(responses):
            scores[k, own_of[part][k]] = -1 if own_of[part][k] >= 0 else scores[k, -1]
            size = min(int(count / np.log(count)), int((scores[k] >= 0).sum()))
            if size and response.any():
                best = np.sort(np.argpartition(-scores[k], size - 1)[:size])
                rows = np.vstack(
                    [predicted[best] - np.outer(predicted[best] @ own[k], own[k]), response]
                )
                spreads = np.sqrt(np.vecdot(rows, rows) / (count - 1))
                data = np.insert(rows.T / spreads, 0, 1, axis=1)
                found[k, best] = (
                    adaptive_lasso(np.ascontiguousarray(data), folds) * spreads[-1] / spreads[:-1]
                )
        return sparse.csr_array(found)

    parts = []
    for found in workers.stream(fit, slices(len(y), _TARGETS_AT_ONCE)):
        parts.append(found)
        advance(found.shape[0] / len(y))
    return sparse.vstack(parts, "csr")
