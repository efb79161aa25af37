"""The covariance of donor scores: M = diag(w) - B Bᵀ, for a family of genes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.compiled import kernel
from eqtlnet.execute.workers import Workers

Rows = Indices | int
_ROWS_PER_UPDATE, _THINNEST_FOR_BLAS = 32, 2


@dataclass(frozen=True)
class ScoreCovariance:
    """A table of covariances; genes that share one point to the same row.

    Row r is ``diag(w) - B Bᵀ`` with ``w = weights[r]`` and ``B = diag(w) @ design @ mixing[r]``,
    so B is never stored. With kinship, all of this holds for vectors times ``rotation``.

    Attributes
    ----------
    weights
        (rows, donors)
    design
        (donors, covariates): the covariates' means in each donor.
    mixing
        (rows, covariates, covariates), chosen so that the columns of B/√w are orthogonal.
    within_share
        (rows, covariates): one less the squared length of each of those columns. It is the share
        of that covariate's information that lies within donors, and 0 for a donor's own.
    rotation
        (donors, donors) or None: an orthogonal matrix whose rows are scaled, one per donor.
    dosage_variance
        (donors,): the relative variances of a random variant's rotated dosages.
    mean_variance
        (rows,): the mean of xᵀMx over such variants.
    """

    weights: Floats
    design: Floats
    mixing: Floats
    within_share: Floats
    rotation: Floats | None
    dosage_variance: Floats
    mean_variance: Floats

    @classmethod
    def from_weights(
        cls,
        weights: Floats,
        design: Floats,
        within: Floats,
        *,
        amounts: Floats | None = None,
        rotation: Floats | None,
        dosage_variance: Floats,
        workers: Workers,
    ) -> "ScoreCovariance":
        """Build the rows, given the covariates' cross-products ``within`` donors.

        With ``amounts`` (rows, k), those are each row's own sum of k matrices.
        """
        width = design.shape[1]
        everywhere = within if amounts is None else within.sum(axis=0)
        # Stored by columns, which is how variances read it.
        mixing, share = np.empty((len(weights), width, width)).mT, np.empty((len(weights), width))
        products = (design[:, :, None] * design[:, None, :]) if len(weights) > 1 else None

        mean_variance = weights @ dosage_variance

        def between(weights: Floats) -> Floats:
            if products is None:
                return ((design.T * weights) @ design)[None]
            return np.tensordot(weights, products, 1)

        def diagonalise(part: slice) -> None:
            own = within if amounts is None else np.tensordot(amounts[part], within, 1)
            root = np.linalg.inv(np.linalg.cholesky(own + between(weights[part])))
            share[part], axes = np.linalg.eigh(root @ own @ root.mT)
            mixing[part] = root.mT @ axes
            explained = between(weights[part] ** 2 * dosage_variance) @ mixing[part]
            mean_variance[part] -= np.einsum("rck,rck->r", explained, mixing[part])

        workers.run(diagonalise, chunk_slices(len(weights), 512))
        # Eigenvalues ascend, and a donor's own covariates have none of their spread within donors.
        share[:, : (np.diag(everywhere) == 0).sum()] = 0
        return cls(
            weights, design, mixing, share.clip(0, 1), rotation, dosage_variance, mean_variance
        )

    @property
    def is_shared(self) -> bool:
        """Whether all genes have the one row."""
        return len(self.weights) == 1

    @cached_property
    def rank(self) -> int:
        """ν: donors, less the covariates that are constant within donors."""
        return len(self.design) - int((self.within_share[0] == 0).sum())

    def rotate(self, vectors: Floats) -> Floats:
        """Take dosages or phenotypes (n, donors) to the basis in which the weights apply."""
        return vectors if self.rotation is None else vectors @ self.rotation

    def to_donors(self, scores: Floats) -> Floats:
        """Take scores from that basis to the one in which they multiply plain dosages."""
        return scores if self.rotation is None else scores @ self.rotation.T

    def from_donors(self, scores: Floats) -> Floats:
        """Undo ``to_donors``."""
        rotation = self.rotation
        return scores if rotation is None else scores / np.vecdot(rotation, rotation) @ rotation

    def scores_of(self, means: Floats, within_cross: Floats, rows: Rows) -> Floats:
        """Return the rotated u = w·(donor means - their generalised least-squares fit)."""
        # The intercept would absorb the level anyway; removing it first keeps digits.
        means = self.rotate(means - means.mean(axis=1, keepdims=True))
        weights, mixing = self.weights[rows], self.mixing[rows]
        cross = within_cross + (weights * means) @ self.design
        if isinstance(rows, int):
            coefficients = cross @ mixing @ mixing.T
        else:
            coefficients = (cross[:, None] @ mixing @ mixing.mT)[:, 0]
        return weights * (means - coefficients @ self.design.T)

    def variances(self, rotated: Floats, variants: Indices, rows: Indices) -> Floats:
        """Return xᵀMx for pairs of a rotated dosage vector and a row."""
        return _pair_variances(rotated, variants, rows, self.weights, self._columns, self.mixing.mT)

    def row_variances(self, rotated: Floats, row: int) -> Floats:
        """Return xᵀMx of every rotated dosage vector under one row."""
        weights, explained = self.weights[row], rotated @ self.factor(row)
        return weighted_squares(rotated, weights) - np.einsum("vk,vk->v", explained, explained)

    def factor(self, row: int) -> Floats:
        """Return B."""
        return self.weights[row, :, None] * (self.design @ self.mixing[row])

    def typical_weight(self, row: int) -> float:
        """Return roughly xᵀMx / xᵀx for a variant that covariates do not explain."""
        scale = 1 if self.rotation is None else self.rotation[0] @ self.rotation[0]
        return float(np.median(self.weights[row]) * scale)

    def whiten(self, scores: Floats, rows: Rows) -> Floats:
        """Turn rotated scores into residuals of equal variance, one per donor.

        The squared length of the result is uᵀM⁺u.
        """
        root = np.sqrt(self.within_share[rows])
        gain = np.divide(1, root * (1 + root), out=np.zeros_like(root), where=root > 0)
        white = self._stretch(scores / np.sqrt(self.weights[rows]), rows, gain)
        return white if self._axes is None else white @ self._axes.T

    def project(self, residuals: Floats, rows: Rows) -> Floats:
        """Remove from white residuals what donor-level covariates explain."""
        gain = -1.0 * (self.within_share[rows] == 0)
        if self._axes is None:
            return self._stretch(residuals, rows, gain)
        return self._stretch(residuals @ self._axes, rows, gain) @ self._axes.T

    def colour(self, residuals: Floats, rows: Rows) -> Floats:
        """Undo ``whiten``."""
        white = residuals if self._axes is None else residuals @ self._axes
        gain = -1 / (1 + np.sqrt(self.within_share[rows]))
        return self._stretch(white, rows, gain, np.sqrt(self.weights[rows]))

    def projected_squares(self, residuals: Floats, row: int) -> Floats:
        """Return the squared lengths that ``project`` would leave."""
        axes = self._directions(row)[self.within_share[row] == 0]
        along = residuals @ (axes.T if self._axes is None else self._axes @ axes.T)
        return np.vecdot(residuals, residuals) - np.vecdot(along, along)

    def whitener(self, row: int) -> Callable[[Floats], Floats]:
        """Return what takes dosages (n, donors), which it may overwrite, to the white basis.

        There the product of two is xᵀMx, and that with a gene's residuals is xᵀu.
        """
        if self.rotation is not None:
            matrix = self.to_donors(self.colour(np.eye(len(self.design)), row)).T
            return lambda x: x @ matrix
        root, gain = np.sqrt(self.weights[row]), -1 / (1 + np.sqrt(self.within_share[row]))
        directions, ones = self._directions(row), np.ones_like(root)
        along, back = directions * root, directions * gain[:, None]
        return lambda x: _updated(x, along, back, (root, ones), x)

    @cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self.design.T)

    @cached_property
    def _axes(self) -> Floats | None:
        if self.rotation is None:
            return None
        return self.rotation / np.linalg.norm(self.rotation, axis=1, keepdims=True)

    def _directions(self, row: int) -> Floats:
        """Return the columns of B/√w, as rows."""
        return self.mixing[row].T @ self._columns * np.sqrt(self.weights[row])

    def _stretch(
        self, vectors: Floats, rows: Rows, gain: Floats, after: Floats | None = None
    ) -> Floats:
        """Apply I + F diag(gain) Fᵀ to each vector, with F = B/√w, and multiply it by ``after``."""
        if isinstance(rows, int):
            directions, ones = self._directions(rows), np.ones(vectors.shape[1])
            scales, out = (ones, ones if after is None else after), np.empty(vectors.shape)
            back = directions * gain[:, None]
            return _updated(np.ascontiguousarray(vectors, float), directions, back, scales, out)
        root, mixing = np.sqrt(self.weights[rows]), self.mixing[rows]
        along = np.einsum("gc,gck->gk", (vectors * root) @ self.design, mixing)
        found = vectors + root * (np.einsum("gck,gk->gc", mixing, along * gain) @ self.design.T)
        return found if after is None else found * after


def kinship_basis(precision: Floats, kinship: Floats) -> tuple[Floats, Floats]:
    """Return the rotation that makes diag(1 / precision) the identity, and the kinship diagonal.

    That diagonal comes second.
    """
    root = np.sqrt(precision)[:, None]
    eigenvalues, axes = np.linalg.eigh(root * kinship * root.T)
    return root * axes, eigenvalues.clip(0)


@kernel
def _updated(
    x: Floats, along: Floats, back: Floats, scales: tuple[Floats, Floats], out: Floats
) -> Floats:
    """Write (x·before + x alongᵀ back)·after to ``out``, which may be x."""
    (before, after), change = scales, np.empty((_ROWS_PER_UPDATE, x.shape[1]))
    is_thin = len(along) <= _THINNEST_FOR_BLAS  # such a product is slow in BLAS
    for start in range(0, len(x), _ROWS_PER_UPDATE):
        own = x[start : start + _ROWS_PER_UPDATE]
        if not is_thin:
            np.dot(own @ along.T, back, change[: len(own)])
        for j in range(len(own)):
            row = own[j]
            added = change[0 if is_thin else j]
            target = out[start + j]
            for c in range(len(along) if is_thin else 0):
                total = 0.0
                for d in range(len(row)):
                    total += row[d] * along[c, d]
                for d in range(len(row)):
                    added[d] = total * back[c, d] + (added[d] if c else 0.0)
            for d in range(len(row)):
                added[d] = (row[d] * before[d] + added[d]) * after[d]
            for d in range(len(row)):  # a loop of its own, since overlap would stop the vectors
                target[d] = added[d]
    return out


@kernel
def weighted_squares(x: Floats, weights: Floats) -> Floats:
    out = np.empty(len(x))
    for variant in range(len(x)):
        total = 0.0
        for d in range(len(weights)):
            total += weights[d] * x[variant, d] * x[variant, d]
        out[variant] = total
    return out


@kernel
def _pair_variances(
    x: Floats,
    variants: Indices,
    rows: Indices,
    weights: Floats,
    columns: Floats,
    mixing_columns: Floats,
) -> Floats:
    width, n_donors = columns.shape
    batch = 32
    weighted, along = np.zeros((batch, n_donors)), np.empty((batch, width))
    out = np.empty(len(variants))
    for start in range(0, len(variants), batch):
        count = min(batch, len(variants) - start)
        for i in range(count):
            dosages, weight, own = x[variants[start + i]], weights[rows[start + i]], weighted[i]
            total = 0.0
            for d in range(n_donors):
                product = dosages[d] * weight[d]
                own[d] = product
                total += dosages[d] * product
            out[start + i] = total
        np.dot(weighted, columns.T, along)
        for i in range(count):
            own_along, own_mixing, total = along[i], mixing_columns[rows[start + i]], 0.0
            for k in range(width):
                component = 0.0
                for c in range(width):
                    component += own_along[c] * own_mixing[k, c]
                total += component * component
            out[start + i] -= total
    return out
