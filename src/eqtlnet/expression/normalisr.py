"""Computes Normalisr's normalisation (Wang 2021) from sparse counts, without a dense matrix.

A gene's log expression is L = S + a. The harmonic number S = ψ(1 + count) - ψ(1) is as sparse as
the counts, and the offset a is one number per cell. Its normalised expression y is the residual of
W·L on W·covariates, rescaled. The weights are W = w^f, with w per cell and the power f per gene.

Each sum that the model needs is a sum over the non-zero counts, plus a dense part that is linear in
the basis: the orthonormalised covariates, and last the residual of a on them. The dense part
depends on a gene only through f, and smoothly, so it is evaluated at a few Chebyshev nodes and
interpolated. See "Normalisr" in docs/method.md.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from eqtlnet.arrays import Floats, Indices, Mask, chunk_slices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import kernels
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import standardise, sums_by_donor
from eqtlnet.expression.totals import GeneSums, gene_sums
from eqtlnet.stats.linalg.basis import orthonormal

# Block sizes, which bound temporary arrays. They affect the results only through rounding.
_CELLS_PER_BLOCK = 16_384
_GENES_PER_BLOCK = 1024
# About 12 nodes reproduce airqtl's effect sizes to about 1e-6. A wider range of weights bends w^f
# more, so nodes are added for it, at a rate that was chosen by judgement.
_MIN_NODES = 12
_NODES_PER_LOG_WEIGHT = 4
# A residual sum of squares below this fraction of the total is rounding error.
_MIN_RESIDUAL_FRACTION = 1e-10
# A cell that is alone in its category has no residual. This floor, chosen by judgement, keeps its
# weight within about 100 times a typical cell's.
_MIN_CELL_VARIANCE = 1e-4


@dataclass(frozen=True)
class LibraryStats:
    """What is known of each cell's sequencing library.

    Attributes
    ----------
    reads
        (cells,): total reads, or None for counts that are already corrected for depth.
    n_detected
        (cells,): the number of genes detected, or None if ``reads`` was measured on other genes
        than the matrix's.
    depth_correction
        (cells,) or 1: the factor that turns a cell's total into its corrected depth.
    """

    reads: Floats | None
    n_detected: Floats | None
    depth_correction: Floats | float = 1


class _BasisSums(NamedTuple):
    """Sums of the weighted basis V = W·basis, which mirror those of y in ``GeneSums``.

    The shapes are for one power f. Sums at several powers are stacked along a new first axis.
    """

    gram: Floats  # VᵀV (basis, basis)
    by_donor: Floats  # VᵀZ (basis, donors)
    cross: Floats  # VᵀC (basis, covariates)
    cross_by_donor: Floats  # (basis, donors, donorwise covariates)


@dataclass(frozen=True)
class Normalisr:
    """The fitted weights and basis, which with the counts determine normalised expression.

    Attributes
    ----------
    log_weight
        (cells,): ln w, with a minimum of 0.
    power
        (genes,): f, a gene's number of zeros over the largest such number.
    basis
        (cells, k + 1): orthonormal covariates, and last the residual of the offset a on them.
    offset_coefficients
        (k + 1,): such that a = basis @ offset_coefficients.
    """

    log_weight: Floats
    power: Floats
    basis: Floats
    offset_coefficients: Floats

    @classmethod
    def fit(
        cls,
        matrix: CellMatrix,
        covariates: Floats,
        *,
        library: LibraryStats,
        n_cells_detecting: Indices,
        workers: Workers,
    ) -> tuple["Normalisr", Floats]:
        """Fit the weights, given covariates (cells, k) that are standardised, intercept first.

        Returns
        -------
        normalisr
            The fit.
        design
            The covariates that a model of y must include: those given, and then the technical
            ones. Columns that are not 0/1 indicators are multiplied by w.
        """
        n_cells, n_genes = matrix.shape
        design = np.hstack([covariates, _technical_covariates(library, n_cells, n_genes)])
        basis, offset_coefficients = _basis(design, _log_cpm_offset(matrix, library, workers))
        log_weight = _log_cell_weights(matrix, basis, workers)
        is_indicator = ((design == 0) | (design == 1)).all(axis=0)
        design[:, ~is_indicator] *= np.exp(log_weight)[:, None]
        n_zeros = n_cells - n_cells_detecting
        power = n_zeros / max(n_zeros.max(), 1)
        return cls(log_weight, power, basis, offset_coefficients), design

    def sums(
        self,
        matrix: CellMatrix,
        genes: Indices | slice,
        donor: Indices,
        *,
        covariates: Floats,
        donorwise_covariates: Floats,
        workers: Workers,
    ) -> GeneSums:
        """Return the sums of y, for a ``matrix`` that holds only these of the fitted ``genes``."""
        n_genes = matrix.shape[1]
        power = self.power[genes]
        sums = GeneSums.zeros(n_genes, donor, covariates, donorwise_covariates)
        basis_cross = np.zeros((n_genes, self.basis.shape[1]))
        matrix.sum_by_gene(
            workers,
            kernels.weighted_gene_sums,
            self.log_weight,
            power,
            donor,
            self.basis,
            covariates,
            donorwise_covariates,
            *sums.kernel_outputs,
            basis_cross,
        )

        n_nodes = _MIN_NODES + int(_NODES_PER_LOG_WEIGHT * self.log_weight.max())
        nodes = chebyshev.chebpts1(n_nodes)  # in (-1, 1), while powers are in (0, 1)
        sums_at_power = partial(self._basis_sums, donor, covariates, donorwise_covariates)
        node_sums = workers.run(sums_at_power, (nodes + 1) / 2)
        dense_part = _DensePart(
            self, nodes, node_sums, is_gene_by_gene=not isinstance(genes, slice)
        )
        add_block = partial(dense_part.add_to, sums, basis_cross, power)
        workers.run(add_block, chunk_slices(n_genes, _GENES_PER_BLOCK))
        return sums

    def _basis_sums(
        self, donor: Indices, covariates: Floats, donorwise_covariates: Floats, power: float
    ) -> _BasisSums:
        """Return the sums of the weighted basis at one power."""
        n_cells, n_columns = self.basis.shape
        n_donors = donor.max() + 1
        totals: list[Floats] = [np.zeros(())] * len(_BasisSums._fields)
        for cells in chunk_slices(n_cells, _CELLS_PER_BLOCK):
            weighted = self.basis[cells] * np.exp(power * self.log_weight[cells])[:, None]
            cross_by_donor = np.empty((n_columns, n_donors, donorwise_covariates.shape[1]))
            for k, covariate in enumerate(donorwise_covariates[cells].T):
                donor_sums = sums_by_donor(weighted * covariate[:, None], donor[cells], n_donors)
                cross_by_donor[:, :, k] = donor_sums.T
            block_sums = _BasisSums(
                gram=weighted.T @ weighted,
                by_donor=sums_by_donor(weighted, donor[cells], n_donors).T,
                cross=weighted.T @ covariates[cells],
                cross_by_donor=cross_by_donor,
            )
            totals = [total + term for total, term in zip(totals, block_sums, strict=True)]
        return _BasisSums(*totals)


class _DensePart:
    """Interpolates the basis's sums to each gene's power, and so completes the gene's sums.

    BLAS rounds a row of a product according to its position, and a resumed run asks for other sets
    of genes. So with ``is_gene_by_gene``, each gene gets a product of its own, and the same result
    in any set.
    """

    def __init__(
        self,
        normalisr: Normalisr,
        nodes: Floats,
        node_sums: list[_BasisSums],
        *,
        is_gene_by_gene: bool,
    ) -> None:
        self._n_cells = len(normalisr.basis)
        self._offset_coefficients = normalisr.offset_coefficients
        self._is_gene_by_gene = is_gene_by_gene
        self._degree = len(nodes) - 1
        self._inverse_vandermonde = np.linalg.inv(chebyshev.chebvander(nodes, self._degree))
        self._node_sums = _BasisSums(*map(np.array, zip(*node_sums, strict=True)))
        # The sum of W·a over all cells, at each node.
        self._offset_sums = self._node_sums.by_donor.sum(axis=2) @ self._offset_coefficients

    def add_to(self, sums: GeneSums, basis_cross: Floats, power: Floats, genes: slice) -> None:
        """Turn the sums of W·S into those of y, in place, for one block of genes.

        ``basis_cross`` (genes, basis) is (W·S)ᵀ(W·basis).
        """
        polynomials = chebyshev.chebvander(2 * power[genes] - 1, self._degree)
        node_weights = self._contract(polynomials, self._inverse_vandermonde)
        gram = self._contract(node_weights, self._node_sums.gram)
        cross = basis_cross[genes]
        squares = sums.squares[genes]

        # The spread of W·L before the regression sets the scale of y.
        raw_sum = sums.by_donor[genes].sum(axis=1) + self._contract(node_weights, self._offset_sums)
        offset_terms = 2 * cross + gram @ self._offset_coefficients
        raw_squares = squares + self._contract(offset_terms, self._offset_coefficients)
        centred_squares = np.maximum(raw_squares - raw_sum**2 / self._n_cells, 0)

        fit = _weighted_regression(squares, cross, gram)
        variance_ratio = centred_squares / np.where(fit.has_residual, fit.residual_squares, 1)
        scale = fit.has_residual * variance_ratio ** (power[genes] / 2)

        node_coefficients = node_weights[:, :, None] * fit.basis_coefficients[:, None]
        for gene_sum, node_sum in (
            (sums.by_donor, self._node_sums.by_donor),
            (sums.cross, self._node_sums.cross),
            (sums.cross_by_donor, self._node_sums.cross_by_donor),
        ):
            unscaled = gene_sum[genes] + self._contract(node_coefficients, node_sum)
            gene_sum[genes] = (unscaled.T * scale).T
        sums.squares[genes] = fit.residual_squares * scale**2

    def _contract(self, by_gene: Floats, shared: Floats) -> Floats:
        """Contract all axes of ``by_gene`` but the first with the leading axes of ``shared``."""
        n_genes = len(by_gene)
        rows = np.ascontiguousarray(by_gene).reshape(n_genes, -1)
        columns = shared.reshape(rows.shape[1], -1)
        if self._is_gene_by_gene:
            rows = rows[:, None]
        return (rows @ columns).reshape(n_genes, *shared.shape[by_gene.ndim - 1 :])


class _Regression(NamedTuple):
    """Each gene's regression of W·L on the weighted covariates."""

    basis_coefficients: Floats  # (genes, basis): the residual is W·(S + basis @ these)
    residual_squares: Floats  # (genes,)
    has_residual: Mask  # (genes,): False where the covariates explain the gene wholly


def _weighted_regression(squares: Floats, cross: Floats, gram: Floats) -> _Regression:
    """Solve each gene's normal equations, from its (W·S)ᵀ(W·S), (W·S)ᵀV and VᵀV, with V = W·basis.

    The covariates explain all of the offset but the basis's last column, so the response is taken
    to be W·S plus the last column of V.
    """
    response_cross = (cross + gram[:, -1])[:, :-1, None]
    response_squares = squares + 2 * cross[:, -1] + gram[:, -1, -1]
    slopes = np.linalg.solve(gram[:, :-1, :-1], response_cross)[:, :, 0]
    residual_squares = response_squares - np.einsum("gk,gk->g", slopes, response_cross[:, :, 0])
    return _Regression(
        basis_coefficients=np.column_stack([-slopes, np.ones(len(slopes))]),
        residual_squares=residual_squares,
        has_residual=residual_squares > _MIN_RESIDUAL_FRACTION * response_squares,
    )


def _technical_covariates(library: LibraryStats, n_cells: int, n_genes: int) -> Floats:
    """Return log depth, its square and the number of undetected genes, as far as they are known."""
    if library.reads is None:
        return np.empty((n_cells, 0))
    log_depth = np.log(library.reads * library.depth_correction)
    columns = [log_depth, log_depth**2]
    if library.n_detected is not None:
        columns.append(n_genes - library.n_detected)
    return np.column_stack([standardise(column) for column in columns])


def _log_cpm_offset(matrix: CellMatrix, library: LibraryStats, workers: Workers) -> Floats:
    """Return the offset a (cells,), which makes L the log of counts per million."""
    n_cells, n_genes = matrix.shape
    if library.reads is None:
        return np.zeros(n_cells)
    if library.n_detected is None:
        return np.log(1e6 / library.reads)
    # Σ exp S = n_genes + Σ (exp S - 1), and the second sum is over the non-zero counts alone.
    expm1_totals = np.zeros(n_cells)
    matrix.sum_by_cell(workers, kernels.cell_expm1_totals, expm1_totals)
    return np.log(1e6 / (n_genes + expm1_totals * library.depth_correction))


def _basis(design: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Return the basis (cells, k + 1), and the coefficients (k + 1,) of the offset in it."""
    axes = orthonormal(orthonormal(design))  # a second round restores lost digits
    coefficients = offset @ axes
    residual = offset - axes @ coefficients
    return np.column_stack([axes, residual]), np.append(coefficients, 1)


def _log_cell_weights(matrix: CellMatrix, basis: Floats, workers: Workers) -> Floats:
    """Return ln w (cells,), with a minimum of 0.

    The log of each cell's residual standard deviation is regressed on the covariates, and its
    weight w is the inverse of the fitted standard deviation.
    """
    variances = _cell_residual_variances(matrix, basis, workers)
    log_deviations = 0.5 * np.log(np.maximum(variances, _MIN_CELL_VARIANCE))
    axes = basis[:, :-1]
    fitted = axes @ (log_deviations @ axes)
    return fitted.max() - fitted


def _cell_residual_variances(matrix: CellMatrix, basis: Floats, workers: Workers) -> Floats:
    """Return each cell's mean squared residual of L on the covariates, over standardised genes."""
    n_cells, n_genes = matrix.shape
    one_group = np.zeros(n_cells, np.int32)
    sums = gene_sums(
        matrix, one_group, covariates=basis, transform=kernels.HARMONIC, workers=workers
    )
    slopes = sums.cross[:, :-1]
    offset_squares = basis[:, -1] @ basis[:, -1]
    response_squares = sums.squares + 2 * sums.cross[:, -1] + offset_squares
    residual_squares = response_squares - (slopes**2).sum(axis=1)
    has_residual = residual_squares > _MIN_RESIDUAL_FRACTION * (sums.squares + offset_squares)
    precision = np.divide(n_cells, residual_squares, out=np.zeros(n_genes), where=has_residual)

    # A gene's residual is S + basis @ coefficients. The square of the dense term is summed here,
    # and the kernel adds the terms that have S in them.
    coefficients = np.column_stack([-slopes, np.ones(n_genes)])
    quadratic_form = (coefficients.T * precision) @ coefficients
    cell_squares = np.einsum("ck,ck->c", basis @ quadratic_form, basis)
    matrix.sum_by_cell(
        workers, kernels.cell_residual_squares, basis, coefficients, precision, cell_squares
    )
    return cell_squares / n_genes
