"""Independent and orthonormal columns, from their cross-products."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Mask

_COLLINEAR = 1e-10  # a share of a column's sum of squares


def independent_columns(cross_products: Floats, least: float = _COLLINEAR) -> Mask:
    """Mark each column that the columns before it do not explain, given all cross-products."""
    remaining = cross_products.copy()
    keep = np.zeros(len(remaining), bool)
    for j in range(len(remaining)):
        keep[j] = remaining[j, j] > least * cross_products[j, j]
        if keep[j]:
            remaining -= np.outer(remaining[j], remaining[j] / remaining[j, j])
    return keep


def orthonormalising_basis(cross_products: Floats, least: float = _COLLINEAR) -> Floats:
    """Return T such that C @ T is orthonormal and spans what C spans, given CᵀC."""
    keep = independent_columns(cross_products, least)
    basis = np.zeros((len(keep), keep.sum()))
    basis[keep] = np.linalg.inv(np.linalg.cholesky(cross_products[np.ix_(keep, keep)])).T
    return basis


def orthonormal(columns: Floats, least: float = _COLLINEAR) -> Floats:
    """Return orthonormal columns with the same span, each made from those before it."""
    return columns @ orthonormalising_basis(columns.T @ columns, least)


def split_basis(means: Floats, sizes: Array, within: Floats) -> tuple[Floats, Floats]:
    """Return T that makes covariates orthonormal, and each new one's share of spread within groups.

    The groups have these ``means`` and ``sizes``. The products ``within`` them become diagonal, and
    a direction that is constant in every group gets a share of exactly 0.
    """
    basis = orthonormalising_basis(within + means.T @ (means * sizes[:, None]))
    share, axes = np.linalg.eigh(basis.T @ within @ basis)
    return basis @ axes, share * (share > _COLLINEAR)
