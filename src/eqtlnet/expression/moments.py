"""Reduces cells to all that the linear model needs: means and cross-products within donors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.expression.totals import GeneSums
from eqtlnet.stats.linalg.basis import within_group_basis


@dataclass(frozen=True)
class DonorMoments:
    """The sufficient statistics of normalised expression y and covariates C, by donor.

    The first column of C is the intercept. The three ``within_`` fields are products of the cells'
    deviations from their donors' means. Results folders store the fields under these names.

    Attributes
    ----------
    n_cells
        (donors,): each donor's number of cells.
    means
        (genes, donors): the mean of y, or NaN where a donor's one sample lacks the gene.
    covariate_means
        (donors, covariates): the mean of C.
    within_squares
        (genes,): yᵀy.
    within_cross
        (genes, covariates): yᵀC.
    within_covariates
        (covariates, covariates): CᵀC.
    """

    n_cells: Array
    means: Floats
    covariate_means: Floats
    within_squares: Floats
    within_cross: Floats
    within_covariates: Floats

    @classmethod
    def from_sums(cls, sums: GeneSums, covariates: "SplitCovariates") -> "DonorMoments":
        """Convert gene sums whose ``cross`` was taken with ``covariates.deviations``."""
        n_cells = covariates.n_cells
        means = np.divide(sums.by_donor, n_cells, order="C")
        n_genes = len(means)
        if (n_cells == 1).all():  # zero by definition, even for a gene with a missing value
            within_squares = np.zeros(n_genes)
        else:
            between_squares = np.einsum("gd,gd,d->g", means, means, n_cells)
            within_squares = np.maximum(sums.squares - between_squares, 0)

        is_cell_level = covariates.is_cell_level
        n_covariates = len(is_cell_level)
        within_cross = np.zeros((n_genes, n_covariates))
        within_cross[:, is_cell_level] = sums.cross
        within_covariates = np.zeros((n_covariates, n_covariates))
        cell_level_block = np.ix_(is_cell_level, is_cell_level)
        within_covariates[cell_level_block] = covariates.deviations.T @ covariates.deviations
        return cls(
            n_cells, means, covariates.means, within_squares, within_cross, within_covariates
        )

    @property
    def has_one_row_per_donor(self) -> bool:
        return bool((self.n_cells == 1).all())

    def select(self, genes: Indices, donors: Indices | None = None) -> "DonorMoments":
        """Keep the genes and donors with these ascending indices.

        Donors can be dropped only if each has one row, since the ``within_`` fields are sums over
        all donors.
        """
        if donors is None:
            donors = np.arange(len(self.n_cells))
        if (len(genes), len(donors)) == self.means.shape:
            return self
        assert self.has_one_row_per_donor or len(donors) == len(self.n_cells)
        return DonorMoments(
            self.n_cells[donors],
            self.means[np.ix_(genes, donors)],
            self.covariate_means[donors],
            self.within_squares[genes],
            self.within_cross[genes],
            self.within_covariates,
        )

    def with_donor_covariates(self, columns: Floats) -> "DonorMoments":
        """Append covariates (donors, k) that are constant within donors."""
        padding = (0, columns.shape[1])
        return replace(
            self,
            covariate_means=np.hstack([self.covariate_means, columns]),
            within_cross=np.pad(self.within_cross, [(0, 0), padding]),
            within_covariates=np.pad(self.within_covariates, padding),
        )

    def with_independent_covariates(self) -> "DonorMoments":
        """Re-express the covariates in an orthonormal basis with a diagonal ``within_covariates``.

        The basis has the same span, less any redundant columns. A direction that is constant within
        donors gets exact zeros in the ``within_`` fields.
        """
        basis, within_fraction = within_group_basis(
            self.covariate_means, self.n_cells, self.within_covariates
        )
        return replace(
            self,
            covariate_means=self.covariate_means @ basis,
            within_cross=self.within_cross @ basis * (within_fraction > 0),
            within_covariates=np.diag(within_fraction),
        )

    def within_residual_squares(self, genes: Indices) -> Floats:
        """Return each gene's sum of squares that neither donors nor covariates can explain."""
        cross = self.within_cross[genes]
        coefficients = cross @ np.linalg.pinv(self.within_covariates)
        explained_squares = np.einsum("gc,gc->g", coefficients, cross)
        return np.maximum(self.within_squares[genes] - explained_squares, 0)


@dataclass(frozen=True)
class SplitCovariates:
    """The cells' covariates, split into their donors' means and the deviations from those.

    Attributes
    ----------
    n_cells
        (donors,): each donor's number of cells.
    means
        (donors, covariates)
    is_cell_level
        (covariates,): whether a covariate varies within any donor.
    deviations
        (cells, cell-level covariates)
    """

    n_cells: Indices
    means: Floats
    is_cell_level: Mask
    deviations: Floats

    @classmethod
    def from_cells(cls, covariates: Floats, donor: Indices) -> "SplitCovariates":
        """Split covariates (cells, k), given each cell's donor."""
        n_cells = np.bincount(donor)
        means = sums_by_donor(covariates, donor, len(n_cells)) / n_cells[:, None]
        is_cell_level = varies_within_donors(covariates, donor)
        deviations = np.ascontiguousarray(covariates[:, is_cell_level])
        deviations -= means[:, is_cell_level][donor]
        return cls(n_cells, means, is_cell_level, deviations)


def standardise(column: Floats) -> Floats:
    """Z-score a covariate or, if it has at most two values, make it 0/1 however it was coded."""
    centre, scale = centre_and_scale(column)
    return (column - centre) / scale


def centre_and_scale(column: Array) -> tuple[float, float]:
    """Return what to subtract from a covariate, and then what to divide by, to standardise it."""
    lowest = float(column.min())
    highest = float(column.max())
    if lowest == highest:
        return lowest, 1
    if ((column == highest) | (column == lowest)).all():
        return lowest, highest - lowest
    return float(column.mean()), float(column.std())


def sums_by_donor(values: Floats, donor: Indices, n_donors: int) -> Floats:
    """Sum values (cells, k) within donors, to give (donors, k)."""
    n_cells = len(donor)
    column_starts = np.arange(n_cells + 1, dtype=donor.dtype)
    indicator = sparse.csc_array(
        (np.ones(n_cells), donor, column_starts), shape=(n_donors, n_cells)
    )
    return indicator @ values


def varies_within_donors(covariates: Floats, donor: Indices) -> Mask:
    """Tell which columns of covariates (cells, k) differ between two cells of some donor."""
    reference_cell = np.zeros(donor.max() + 1, int)  # any one cell of each donor
    reference_cell[donor] = np.arange(len(donor))
    varies = [(column != column[reference_cell][donor]).any() for column in covariates.T]
    return np.array(varies, bool)
