"""Finds independent columns of a matrix, and orthonormal bases, from cross-products alone."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Mask

# A column is collinear if the earlier ones leave under this fraction of its sum of squares. The
# value was chosen by judgement, to lie well above the rounding error of float64 cross-products.
_COLLINEARITY_TOLERANCE = 1e-10


def independent_columns(cross_products: Floats, tolerance: float = _COLLINEARITY_TOLERANCE) -> Mask:
    """Mark each column of C that the columns before it do not explain, given CᵀC."""
    residual = cross_products.copy()
    is_independent = np.zeros(len(residual), bool)
    for j in range(len(residual)):
        is_independent[j] = residual[j, j] > tolerance * cross_products[j, j]
        if is_independent[j]:
            residual -= np.outer(residual[j], residual[j] / residual[j, j])
    return is_independent


def orthonormalising_basis(
    cross_products: Floats, tolerance: float = _COLLINEARITY_TOLERANCE
) -> Floats:
    """Return T (columns, rank) such that C @ T is orthonormal and spans C, given CᵀC."""
    is_independent = independent_columns(cross_products, tolerance)
    cholesky = np.linalg.cholesky(cross_products[np.ix_(is_independent, is_independent)])
    basis = np.zeros((len(is_independent), is_independent.sum()))
    basis[is_independent] = np.linalg.inv(cholesky).T
    return basis


def orthonormal(columns: Floats, tolerance: float = _COLLINEARITY_TOLERANCE) -> Floats:
    """Orthonormalise columns in their order, as Gram-Schmidt does, dropping collinear ones."""
    return columns @ orthonormalising_basis(columns.T @ columns, tolerance)


def within_group_basis(
    means: Floats, sizes: Array, within_products: Floats
) -> tuple[Floats, Floats]:
    """Find orthonormal combinations of covariates that are also uncorrelated within groups.

    Parameters
    ----------
    means, sizes
        Each group's means of the covariates (groups, covariates), and its number of rows.
    within_products
        (covariates, covariates): cross-products of the deviations from those means.

    Returns
    -------
    basis
        (covariates, rank): T such that C @ T is orthonormal, with diagonal products within groups.
    within_fraction
        (rank,): the fraction of each new column's sum of squares that lies within groups. It is
        exactly 0 for a column that is constant in every group.
    """
    basis = orthonormalising_basis(within_products + means.T @ (means * sizes[:, None]))
    within_fraction, rotation = np.linalg.eigh(basis.T @ within_products @ basis)
    varies_within_groups = within_fraction > _COLLINEARITY_TOLERANCE
    return basis @ rotation, within_fraction * varies_within_groups
