"""SIGNET's two stages: ridge predictions of the regulators, then each target's adaptive lasso."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby, product

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices
from eqtlnet.execute.checkpoints import digest
from eqtlnet.execute.steps import HeavyStep, Task
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.genes import unit_rows
from eqtlnet.networks.signet.lasso import adaptive_lasso

_RIDGE_PENALTIES = np.arange(101) / 1000  # SIGNET's grid
_MAX_TARGETS_PER_BLOCK = 128
_MIN_BLOCKS_PER_TASK = 8  # each task repeats the first stage, so it should fit enough targets


def centre_rows(values: Floats) -> Floats:
    """Centre each row."""
    return values - values.mean(axis=1, keepdims=True)


def ridge_fits(z: Floats, y: Floats) -> Floats:
    """Predict each row of y from all rows of z by ridge regression, and return centred fits.

    Both have a column per donor. Each row's penalty is chosen by generalised cross-validation
    (GCV), and one eigendecomposition serves all rows and penalties.
    """
    n_donors = z.shape[1]
    y = centre_rows(y)
    z = unit_rows(centre_rows(z)[np.ptp(z, axis=1) > 0]) * np.sqrt(n_donors)
    has_fewer_instruments = len(z) < n_donors
    eigenvalues, basis = np.linalg.eigh(z @ z.T if has_fewer_instruments else z.T @ z)
    is_nonzero = eigenvalues > 1e-10 * eigenvalues.max(initial=0)
    eigenvalues = eigenvalues[is_nonzero]
    basis = basis[:, is_nonzero]
    if has_fewer_instruments:
        basis = z.T @ basis / np.sqrt(eigenvalues)
    loadings = y @ basis
    shrinkage = eigenvalues / (eigenvalues + _RIDGE_PENALTIES[:, None])  # (penalties, components)
    least_squares_rss = (np.vecdot(y, y) - np.vecdot(loadings, loadings)).clip(0)
    rss = least_squares_rss[:, None] + loadings**2 @ ((1 - shrinkage) ** 2).T
    gcv = rss / (n_donors - shrinkage.sum(axis=1)) ** 2
    return (loadings * shrinkage[gcv.argmin(axis=1)]) @ basis.T


def signet_effects(
    y: Floats,
    z: Floats,
    regulators: Indices,
    folds: Indices,
    draws: list[Indices],
    workers: Workers,
    advance: Callable[[float], None],
) -> Iterator[sparse.csr_array]:
    """Yield the effects (targets, regulators), on the scale of expression, for each draw of donors.

    ``y`` is expression (genes, donors), ``z`` the instruments (regulators, donors), and
    ``regulators`` their rows in y. Blocks of targets are checkpointed as they finish.
    """
    blocks = chunk_slices(len(y), min(_MAX_TARGETS_PER_BLOCK, max(16, len(y) // 8)))

    def make_tasks(parts: list[tuple[int, slice]]) -> Iterator[Task[tuple[Array, ...]]]:
        """Yield a task per draw and block of targets, running the first stage once per draw."""
        for draw, draw_parts in groupby(parts, lambda part: part[0]):
            stage = _SecondStage(y[:, draws[draw]], z[:, draws[draw]], regulators, folds)
            for _, block in draw_parts:
                yield partial(stage.fit_block, block)

    parts = list(product(range(len(draws)), blocks))
    checkpoint = f"targets {digest(regulators, y[0], draws[-1])}"
    outcomes = workers.stream_step(
        HeavyStep(checkpoint, parts, make_tasks, min(len(blocks), _MIN_BLOCKS_PER_TASK))
    )
    block_effects = []
    for (_, block), csr_arrays in zip(parts, outcomes, strict=True):
        n_targets = block.stop - block.start
        block_effects.append(sparse.csr_array(csr_arrays, (n_targets, len(regulators))))
        advance(n_targets / len(y))
        if len(block_effects) == len(blocks):
            yield sparse.vstack(block_effects, "csr")
            block_effects = []


class _SecondStage:
    """Fits targets on the regulators' ridge predictions, for one draw of the donors.

    A target's own instrument is first projected out of it and of every prediction.
    """

    def __init__(self, y: Floats, z: Floats, regulators: Indices, folds: Indices) -> None:
        self._y = centre_rows(y)
        self._z = unit_rows(centre_rows(z))
        self._folds = folds
        self._predictions = ridge_fits(self._z, self._y[regulators])
        self._predictions32 = self._predictions.astype(np.float32)
        self._prediction_squares = np.vecdot(self._predictions, self._predictions)
        self._regulator_index = np.full(len(y), -1)
        self._regulator_index[regulators] = np.arange(len(regulators))

    def fit_block(self, block: slice) -> tuple[Array, ...]:
        """Return some targets' effects, as the data, indices and indptr of a CSR matrix."""
        self_index = self._regulator_index[block]
        target_z = self._z[self_index] * (self_index[:, None] >= 0)  # zeros if it has no instrument
        responses = self._y[block] - np.vecdot(self._y[block], target_z)[:, None] * target_z
        scores = self._screening_scores(responses, target_z)
        n_donors = responses.shape[1]
        max_screened = int(n_donors / np.log(n_donors))  # SIGNET's sure independence screening
        effects = np.zeros(scores.shape)
        for k, response in enumerate(responses):
            if self_index[k] >= 0:
                scores[k, self_index[k]] = -1
            n_screened = min(max_screened, int((scores[k] >= 0).sum()))
            if n_screened and response.any():
                screened = np.sort(np.argpartition(-scores[k], n_screened - 1)[:n_screened])
                effects[k, screened] = self._fit_target(response, target_z[k], screened)
        matrix = sparse.csr_array(effects)
        return matrix.data, matrix.indices, matrix.indptr

    def _screening_scores(self, responses: Floats, target_z: Floats) -> Floats:
        """Return the sum of squares that each regulator explains of each target.

        It is -1 for a prediction that is collinear with the target's own instrument.
        """
        products = np.vstack([responses, target_z]).astype(np.float32) @ self._predictions32.T
        response_products, z_products = np.split(products, 2)
        projected_squares = self._prediction_squares - z_products**2
        is_usable = projected_squares > 1e-5 * self._prediction_squares
        return np.where(is_usable, response_products**2 / projected_squares.clip(1e-30), -1)

    def _fit_target(self, response: Floats, target_z: Floats, screened: Indices) -> Floats:
        """Run the adaptive lasso on z-scores, and return effects on the scale of expression."""
        predictors = self._predictions[screened]
        rows = np.vstack([predictors - np.outer(predictors @ target_z, target_z), response])
        sd = np.sqrt(np.vecdot(rows, rows) / (len(response) - 1))
        data = np.ascontiguousarray(np.insert(rows.T / sd, 0, 1, axis=1))
        return adaptive_lasso(data, self._folds) * sd[-1] / sd[:-1]
