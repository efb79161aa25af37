"""Ridge predictions of the regulators, and then each target's adaptive lasso on them."""

from collections.abc import Callable, Iterator
from itertools import groupby, product

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, slices
from eqtlnet.execute.journal import digest
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import unit_rows
from eqtlnet.networks.signet.lasso import adaptive_lasso

_RIDGES = np.arange(101) / 1000
_TARGETS_AT_ONCE = 128
_LEAST_RUNS = 8  # for each time that the ridge fits are made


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
    draws: list[Indices],
    workers: Workers,
    advance: Callable[[float], None],
) -> Iterator[sparse.csr_array]:
    """Yield targets × regulators, on the scale of expression, for each draw of the donors.

    z has a row per regulator.
    """
    runs = slices(len(y), min(_TARGETS_AT_ONCE, max(16, len(y) // 8)))

    def run(parts: list[tuple[int, slice]]) -> Iterator[tuple[Array, ...]]:
        for number, own in groupby(parts, lambda part: part[0]):
            fit = _second_stage(y[:, draws[number]], z[:, draws[number]], regulators, folds)
            yield from workers.stream(fit, [targets for _, targets in own])

    parts, found = list(product(range(len(draws)), runs)), []
    step, least = f"targets {digest(regulators, y[0], draws[-1])}", min(len(runs), _LEAST_RUNS)
    for (_, targets), rows in zip(parts, workers.resumable(step, run, parts, least), strict=True):
        found.append(sparse.csr_array(rows, (targets.stop - targets.start, len(regulators))))
        advance(found[-1].shape[0] / len(y))
        if len(found) == len(runs):
            yield sparse.vstack(found, "csr")
            found = []


def _second_stage(
    y: Floats, z: Floats, regulators: Indices, folds: Indices
) -> Callable[[slice], tuple[Array, ...]]:
    """Return what fits some targets, and gives their rows in compressed form."""
    count, y, z = y.shape[1], less_means(y), unit_rows(less_means(z))
    predicted, own_of = ridge_fits(z, y[regulators]), np.full(len(y), -1)
    own_of[regulators] = np.arange(len(regulators))
    narrow, lengths = predicted.astype(np.float32), np.vecdot(predicted, predicted)

    def fit(part: slice) -> tuple[Array, ...]:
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
        rows = sparse.csr_array(found)
        return rows.data, rows.indices, rows.indptr

    return fit
