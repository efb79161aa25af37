"""Puts every method of normalisation behind one class, ``Normaliser``."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import kernels
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import DonorMoments, SplitCovariates
from eqtlnet.expression.normalisr import LibraryStats, Normalisr
from eqtlnet.expression.ranks import inverse_normal_sums
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.totals import GeneSums, gene_sums
from eqtlnet.expression.vst import VarianceStabiliser

# What the kernel applies to each scaled count. The methods that are not listed take log(1 + x).
_TRANSFORMS = {"none": kernels.IDENTITY, "vst": kernels.ASINH_SQRT}
# The kernel works in natural logs, and these factors convert to the methods' usual log2 scale.
_LOG2_FACTORS = {"logcpm": 1 / np.log(2), "tmm": 1 / np.log(2), "vst": 2 / np.log(2)}
# By convention, bulk samples are scaled to counts per million, and cells to counts per 10,000.
_SAMPLE_TOTAL = 1e6
_CELL_TOTAL = 1e4


@dataclass(frozen=True)
class GroupCells:
    """A group's cells or samples after quality control, which are the input of a model.

    Attributes
    ----------
    matrix
        The cells and genes that passed the filters.
    all_genes_matrix
        The same cells, with all genes.
    donor
        (cells,): each cell's donor, numbered from 0 with no gaps.
    covariates
        (cells, k): standardised, with the intercept first.
    depth
        (cells,): library sizes, or None if the values are not to be corrected for depth.
    library
        What Normalisr uses in place of ``depth``, since it measures cells on the filtered genes.
    n_cells_detecting
        (genes,): the number of cells in which each gene is detected.
    """

    matrix: CellMatrix
    all_genes_matrix: CellMatrix
    donor: Indices
    covariates: Floats
    depth: Floats | None
    library: LibraryStats
    n_cells_detecting: Indices


class Normaliser:
    """Computes sums of normalised expression, without building the normalised matrix.

    ``method`` is a value of ``--normalize``, and ``memory`` the bytes that ranking may use.

    Attributes
    ----------
    covariates
        (cells, k): what a model of the normalised values must adjust for. Normalisr adds technical
        covariates and weights; the other methods leave the cells' covariates as they are.
    """

    def __init__(self, cells: GroupCells, method: str, *, memory: int, workers: Workers) -> None:
        self._cells = cells
        self._method = method
        self._memory = memory
        self._workers = workers
        self._normalisr: Normalisr | None = None
        self.covariates = cells.covariates
        if method == "normalisr":
            self._normalisr, self.covariates = Normalisr.fit(
                cells.matrix,
                cells.covariates,
                library=cells.library,
                n_cells_detecting=cells.n_cells_detecting,
                workers=workers,
            )
        self._cell_scale = _cell_scale(cells, method, workers)

    def moments(self) -> DonorMoments:
        """Reduce every gene to its moments by donor."""
        donor = self._cells.donor
        covariates = SplitCovariates.from_cells(self.covariates, donor)
        no_columns = np.empty((len(donor), 0))
        sums = self.sums(slice(None), donor, covariates.deviations, no_columns)
        return DonorMoments.from_sums(sums, covariates)

    def sums(
        self,
        genes: Indices | slice,
        donor: Indices,
        covariates: Floats,
        donorwise_covariates: Floats,
    ) -> GeneSums:
        """Sum the normalised values of some genes, as ``GeneSums`` describes.

        ``donor`` may be any grouping of the cells, such as by donor and batch.
        """
        matrix = self._cells.matrix.take_genes(genes)
        covariates = np.ascontiguousarray(covariates)
        donorwise_covariates = np.ascontiguousarray(donorwise_covariates)
        if self._normalisr is not None:
            return self._normalisr.sums(
                matrix,
                genes,
                donor,
                covariates=covariates,
                donorwise_covariates=donorwise_covariates,
                workers=self._workers,
            )
        if self._method == "rank":
            return inverse_normal_sums(
                matrix,
                donor,
                covariates=covariates,
                donorwise_covariates=donorwise_covariates,
                depth=self._cells.depth,
                n_cells_detecting=self._cells.n_cells_detecting[genes],
                memory=self._memory,
                workers=self._workers,
            )
        sums = gene_sums(
            matrix,
            donor,
            covariates=covariates,
            donorwise_covariates=donorwise_covariates,
            transform=_TRANSFORMS.get(self._method, kernels.LOG1P),
            cell_scale=self._cell_scale,
            workers=self._workers,
        )
        return sums.scaled(_LOG2_FACTORS.get(self._method, 1))


def _cell_scale(cells: GroupCells, method: str, workers: Workers) -> Floats | None:
    """Return what multiplies each cell's counts before the transform, or None if nothing does."""
    if method == "vst":
        return VarianceStabiliser.fit(_dense_counts(cells.matrix, workers)).sample_scale
    if cells.depth is None or method not in ("logcpm", "tmm", "log1p"):
        return None
    if method == "tmm":
        factors = tmm_factors(_dense_counts(cells.all_genes_matrix, workers), cells.depth, workers)
        return _SAMPLE_TOTAL / (cells.depth * factors)
    has_one_row_per_donor = len(cells.donor) == cells.donor.max() + 1
    if method == "logcpm" or has_one_row_per_donor:
        return _SAMPLE_TOTAL / cells.depth
    return _CELL_TOTAL / cells.depth


def _dense_counts(matrix: CellMatrix, workers: Workers) -> Floats:
    """Return the matrix as an array (samples, genes), by summing each row as a donor of its own."""
    row_numbers = np.arange(matrix.shape[0], dtype=np.int32)
    return gene_sums(matrix, row_numbers, workers=workers).by_donor.T
