"""All that the linear model needs of cells: means per donor, and cross-products within donors."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.expression.totals import GeneSums
from eqtlnet.stats.basis import split_basis


@dataclass(frozen=True)
class DonorMoments:
    """Normalised expression y and covariates C, reduced to donors. C's first column is 1.

    Attributes
    ----------
    n_cells
        (donors,)
    means
        (genes, donors): the mean of y, NaN where a donor's one sample lacks the gene.
    covariate_means
        (donors, covariates)
    within_squares, within_cross, within_covariates
        yᵀy (genes,), yᵀC (genes, covariates) and CᵀC, of deviations from the donors' means.
    """

    n_cells: Array
    means: Floats
    covariate_means: Floats
    within_squares: Floats
    within_cross: Floats
    within_covariates: Floats

    @classmethod
    def from_sums(cls, sums: GeneSums, covariates: "SplitCovariates") -> "DonorMoments":
        """Build from sums whose ``cross`` is with ``covariates.deviations``."""
        means = np.divide(sums.by_donor, covariates.n_cells, order="C")
        within = np.maximum(
            sums.squares - np.einsum("gd,gd,d->g", means, means, covariates.n_cells), 0
        )
        varying = covariates.varying
        all_cross = np.zeros((len(means), len(varying)))
        all_cross[:, varying] = sums.cross
        products = np.zeros((len(varying), len(varying)))
        products[np.ix_(varying, varying)] = covariates.deviations.T @ covariates.deviations
        if (covariates.n_cells == 1).all():  # zero by definition, also beside a missing value
            within = np.zeros(len(means))
        return cls(covariates.n_cells, means, covariates.means, within, all_cross, products)

    @property
    def one_row_per_donor(self) -> bool:
        return bool((self.n_cells == 1).all())

    def select(self, genes: Indices, donors: Indices | None = None) -> "DonorMoments":
        """Keep some genes and, where each donor has one row, some donors; both ascending."""
        if donors is None:
            donors = np.arange(len(self.n_cells))
        if (len(genes), len(donors)) == self.means.shape:
            return self
        assert self.one_row_per_donor or len(donors) == len(self.n_cells)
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
        extra = (0, columns.shape[1])
        return replace(
            self,
            covariate_means=np.hstack([self.covariate_means, columns]),
            within_cross=np.pad(self.within_cross, [(0, 0), extra]),
            within_covariates=np.pad(self.within_covariates, extra),
        )

    def with_independent_covariates(self) -> "DonorMoments":
        """Re-express the covariates in an orthonormal basis with a diagonal ``within_covariates``.

        The span is the same, less any redundancy; donor-level directions get exact zeros.
        """
        basis, share = split_basis(self.covariate_means, self.n_cells, self.within_covariates)
        return replace(
            self,
            covariate_means=self.covariate_means @ basis,
            within_cross=self.within_cross @ basis * (share > 0),
            within_covariates=np.diag(share),
        )

    def within_residual_squares(self, genes: Indices) -> Floats:
        """Return the sum of squares that neither donors nor covariates can explain."""
        cross = self.within_cross[genes]
        explained = np.einsum("gc,gc->g", cross @ np.linalg.pinv(self.within_covariates), cross)
        return np.maximum(self.within_squares[genes] - explained, 0)


@dataclass(frozen=True)
class SplitCovariates:
    """Cells' covariates as donor means plus deviations, for the columns that have any."""

    n_cells: Indices
    means: Floats
    varying: Mask
    deviations: Floats

    @classmethod
    def of(cls, covariates: Floats, donor: Indices) -> "SplitCovariates":
        n_cells = np.bincount(donor)
        means = sums_by_donor(covariates, donor, len(n_cells)) / n_cells[:, None]
        varying = varies_within_donors(covariates, donor)
        deviations = np.ascontiguousarray(covariates[:, varying])
        deviations -= means[:, varying][donor]
        return cls(n_cells, means, varying, deviations)


def standardised(column: Floats) -> Floats:
    """Z-score a covariate or, if it has at most two values, make it 0/1 however it was coded."""
    origin, unit = origin_and_unit(column)
    return (column - origin) / unit


def origin_and_unit(column: Array) -> tuple[float, float]:
    low, high = float(column.min()), float(column.max())
    if ((column == high) | (column == low)).all():
        return low, (high - low) or 1
    return float(column.mean()), float(column.std())


def sums_by_donor(values: Floats, donor: Indices, n_donors: int) -> Floats:
    """Sum the rows of (cells, k) within donors."""
    entries = np.ones(len(donor)), donor, np.arange(len(donor) + 1, dtype=donor.dtype)
    return sparse.csc_array(entries, shape=(n_donors, len(donor))) @ values


def varies_within_donors(covariates: Floats, donor: Indices) -> Mask:
    """Tell which columns of (cells, k) differ between two cells of some donor."""
    a_cell = np.zeros(donor.max() + 1, int)
    a_cell[donor] = np.arange(len(donor))
    return np.array([(column != column[a_cell][donor]).any() for column in covariates.T], bool)
