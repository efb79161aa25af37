"""The covariance of donor scores, M = diag(w) - B Bᵀ, for many genes at once.

Vectors over the donors are held in one of three bases:

- In the donors' basis, entry d belongs to donor d, and scores multiply plain dosages.
- In the rotated basis, the weights w apply. Without kinship, it is the donors' basis.
- In the white basis, residuals have equal variance, and the product of two dosage vectors is xᵀMx.

Whitening needs no matrix of donors by donors. With F = B/√w, M = √w (I - F Fᵀ) √w. F's columns are
orthogonal, so every power of I - F Fᵀ is I + F diag(g) Fᵀ for some coefficients g.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores.kernels import low_rank_update, pair_variances, weighted_squares

# The row of the table that applies to each of some vectors, or the one row that applies to all.
Rows = Indices | int

_ROWS_PER_CHUNK = 512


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
        within_multipliers: Floats | None = None,
        rotation: Floats | None,
        dosage_variance: Floats,
        workers: Workers,
    ) -> "ScoreCovariance":
        """Build a row for each vector of weights.

        ``within`` (covariates, covariates) holds the covariates' cross-products within donors. With
        ``within_multipliers`` (rows, k), it is a stack of k such matrices, and each row's
        cross-products are their weighted sum.
        """
        n_rows = len(weights)
        n_covariates = design.shape[1]
        # Stored by columns, which is how `variances` reads it.
        mixing = np.empty((n_rows, n_covariates, n_covariates)).mT
        within_share = np.empty((n_rows, n_covariates))
        mean_variance = weights @ dosage_variance
        between_donors = _weighted_cross_products(design, n_rows)

        def diagonalise(chunk: slice) -> None:
            """Solve the generalised eigenproblem of within-donor against total information."""
            if within_multipliers is None:
                row_within = within
            else:
                row_within = np.tensordot(within_multipliers[chunk], within, 1)
            cholesky = np.linalg.cholesky(row_within + between_donors(weights[chunk]))
            inverse_root = np.linalg.inv(cholesky)
            eigenvalues, eigenvectors = np.linalg.eigh(inverse_root @ row_within @ inverse_root.mT)
            within_share[chunk] = eigenvalues
            mixing[chunk] = inverse_root.mT @ eigenvectors
            explained = between_donors(weights[chunk] ** 2 * dosage_variance) @ mixing[chunk]
            mean_variance[chunk] -= np.einsum("rck,rck->r", explained, mixing[chunk])

        workers.run(diagonalise, chunk_slices(n_rows, _ROWS_PER_CHUNK))

        # The eigenvalues ascend, and those of donor-level covariates are 0 but for rounding.
        total_within = within if within_multipliers is None else within.sum(axis=0)
        n_donor_level = (np.diag(total_within) == 0).sum()
        within_share[:, :n_donor_level] = 0
        within_share = within_share.clip(0, 1)
        return cls(weights, design, mixing, within_share, rotation, dosage_variance, mean_variance)

    @property
    def is_shared(self) -> bool:
        """Whether the table has a single row, which all genes share."""
        return len(self.weights) == 1

    @cached_property
    def rank(self) -> int:
        """The rank of M: the number of donors, less the covariates that are constant in each."""
        return len(self.design) - int((self.within_share[0] == 0).sum())

    def rotate(self, vectors: Floats) -> Floats:
        """Take dosages or phenotypes (n, donors) from the donors' basis to the rotated one."""
        return vectors if self.rotation is None else vectors @ self.rotation

    def to_donors(self, scores: Floats) -> Floats:
        """Take scores (n, donors) from the rotated basis to the donors'."""
        return scores if self.rotation is None else scores @ self.rotation.T

    def from_donors(self, scores: Floats) -> Floats:
        """Undo `to_donors`."""
        if self.rotation is None:
            return scores
        return scores / np.vecdot(self.rotation, self.rotation) @ self.rotation

    def scores_from_means(self, means: Floats, within_cross: Floats, rows: Rows) -> Floats:
        """Return rotated scores, u = w·(the donors' means - their generalised least-squares fit).

        ``means`` is (genes, donors), and ``within_cross`` (genes, covariates) holds the products of
        expression and covariates within donors.
        """
        # The intercept would absorb the mean anyway, but removing it first keeps precision.
        means = self.rotate(means - means.mean(axis=1, keepdims=True))
        weights = self.weights[rows]
        mixing = self.mixing[rows]
        cross = within_cross + (weights * means) @ self.design
        if isinstance(rows, int):
            coefficients = cross @ mixing @ mixing.T
        else:
            coefficients = (cross[:, None] @ mixing @ mixing.mT)[:, 0]
        return weights * (means - coefficients @ self.design.T)

    def variances(self, rotated: Floats, variants: Indices, rows: Indices) -> Floats:
        """Return xᵀMx for each pair of the dosages ``rotated[variants[i]]`` and ``rows[i]``."""
        return pair_variances(
            rotated, variants, rows, self.weights, self._design_columns, self.mixing.mT
        )

    def row_variances(self, rotated: Floats, row: int) -> Floats:
        """Return xᵀMx of all the rotated dosages (variants, donors) under one row."""
        loadings = rotated @ self.factor(row)
        explained = np.einsum("vk,vk->v", loadings, loadings)
        return weighted_squares(rotated, self.weights[row]) - explained

    def factor(self, row: int) -> Floats:
        """Return a row's B, (donors, covariates)."""
        return self.weights[row, :, None] * (self.design @ self.mixing[row])

    def typical_weight(self, row: int) -> float:
        """Return roughly xᵀMx / xᵀx for a variant that the covariates do not explain."""
        scale = 1 if self.rotation is None else self.rotation[0] @ self.rotation[0]
        return float(np.median(self.weights[row]) * scale)

    def whiten(self, scores: Floats, rows: Rows) -> Floats:
        """Turn rotated scores (n, donors) into residuals of equal variance, one per donor.

        The squared length of the result is uᵀM⁺u.
        """
        # These coefficients give the pseudoinverse of the square root of I - F Fᵀ.
        root = np.sqrt(self.within_share[rows])
        coefficients = np.divide(1, root * (1 + root), out=np.zeros_like(root), where=root > 0)
        residuals = self._apply_update(scores / np.sqrt(self.weights[rows]), rows, coefficients)
        axes = self._orthogonal_rotation
        return residuals if axes is None else residuals @ axes.T

    def unwhiten(self, residuals: Floats, rows: Rows) -> Floats:
        """Undo `whiten`: turn white residuals (n, donors) into rotated scores."""
        axes = self._orthogonal_rotation
        rotated = residuals if axes is None else residuals @ axes
        coefficients = self._square_root_coefficients(rows)
        return self._apply_update(rotated, rows, coefficients, scale=np.sqrt(self.weights[rows]))

    def project(self, residuals: Floats, rows: Rows) -> Floats:
        """Remove from white residuals (n, donors) what the donor-level covariates explain."""
        is_donor_level = self.within_share[rows] == 0
        coefficients = -is_donor_level.astype(float)
        axes = self._orthogonal_rotation
        if axes is None:
            return self._apply_update(residuals, rows, coefficients)
        return self._apply_update(residuals @ axes, rows, coefficients) @ axes.T

    def projected_squares(self, residuals: Floats, row: int) -> Floats:
        """Return the squared lengths that `project` would leave, without forming the vectors."""
        donor_level = self._directions(row)[self.within_share[row] == 0]
        axes = self._orthogonal_rotation
        loadings = residuals @ (donor_level.T if axes is None else axes @ donor_level.T)
        return np.vecdot(residuals, residuals) - np.vecdot(loadings, loadings)

    def whitener(self, row: int) -> Callable[[Floats], Floats]:
        """Return a function that takes dosages (n, donors) to the white basis.

        There the product of two is xᵀMx, and that with a gene's residuals is xᵀu. The function may
        overwrite its argument.
        """
        if self.rotation is not None:
            matrix = self.to_donors(self.unwhiten(np.eye(len(self.design)), row)).T
            return lambda x: x @ matrix
        root_weights = np.sqrt(self.weights[row])
        directions = self._directions(row)
        left = directions * root_weights
        right = directions * self._square_root_coefficients(row)[:, None]
        no_scale = np.ones_like(root_weights)
        return lambda x: low_rank_update(x, left, right, root_weights, no_scale, x)

    @cached_property
    def _design_columns(self) -> Floats:
        return np.ascontiguousarray(self.design.T)

    @cached_property
    def _orthogonal_rotation(self) -> Floats | None:
        """The rotation without its scaling, by which each white residual belongs to one donor."""
        if self.rotation is None:
            return None
        return self.rotation / np.linalg.norm(self.rotation, axis=1, keepdims=True)

    def _directions(self, row: int) -> Floats:
        """Return Fᵀ, (covariates, donors)."""
        return self.mixing[row].T @ self._design_columns * np.sqrt(self.weights[row])

    def _square_root_coefficients(self, rows: Rows) -> Floats:
        """Return the g for which I + F diag(g) Fᵀ is the square root of I - F Fᵀ."""
        return -1 / (1 + np.sqrt(self.within_share[rows]))

    def _apply_update(
        self, vectors: Floats, rows: Rows, coefficients: Floats, scale: Floats | None = None
    ) -> Floats:
        """Apply I + F diag(coefficients) Fᵀ to vectors (n, donors), and multiply by ``scale``."""
        if isinstance(rows, int):
            directions = self._directions(rows)
            identity = np.ones(vectors.shape[1])
            return low_rank_update(
                np.ascontiguousarray(vectors, float),
                directions,
                directions * coefficients[:, None],
                identity,
                identity if scale is None else scale,
                np.empty(vectors.shape),
            )
        root_weights = np.sqrt(self.weights[rows])
        mixing = self.mixing[rows]
        loadings = np.einsum("gc,gck->gk", (vectors * root_weights) @ self.design, mixing)
        effects = np.einsum("gck,gk->gc", mixing, loadings * coefficients)
        updated = vectors + root_weights * (effects @ self.design.T)
        return updated if scale is None else updated * scale


class KinshipBasis(NamedTuple):
    """The basis in which donors' independent noise is the identity, and their kinship diagonal."""

    rotation: Floats  # (donors, donors): diag(√precision) times the eigenvectors
    eigenvalues: Floats  # (donors,): the kinship's diagonal in that basis


def kinship_basis(precision: Floats, kinship: Floats) -> KinshipBasis:
    """Diagonalise the kinship together with independent noise of variances 1 / ``precision``."""
    root_precision = np.sqrt(precision)[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(root_precision * kinship * root_precision.T)
    return KinshipBasis(root_precision * eigenvectors, eigenvalues.clip(0))


def _weighted_cross_products(design: Floats, n_rows: int) -> Callable[[Floats], Floats]:
    """Return a function from weights (n, donors) to designᵀ diag(w) design, for each of the n."""
    if n_rows <= 1:
        return lambda weights: ((design.T * weights) @ design)[None]
    # With every donor's outer product at hand, many rows take one matrix product.
    outer_products = design[:, :, None] * design[:, None, :]
    return lambda weights: np.tensordot(weights, outer_products, 1)
