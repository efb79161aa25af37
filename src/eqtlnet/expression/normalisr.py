"""Normalisr (Wang 2021), from sparse moments: the normalised matrix is never built.

Log expression is L = S + a, with S = ψ(1 + count) - ψ(1) as sparse as the counts and a one number
per cell. Each sum that the model needs is one over the non-zero counts, plus a dense part in the
``basis``: orthonormal covariates, and last the residual of a. The dense part depends on a gene only
through the power f of its cell weights, so it is evaluated at a few f and interpolated.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from eqtlnet.arrays import Floats, Indices, Mask, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import (
    DonorMoments,
    SplitCovariates,
    standardised,
    sums_by_donor,
)
from eqtlnet.expression.totals import gene_sums
from eqtlnet.stats.basis import orthonormal

_CELLS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Library:
    """What is known of each cell's sequencing.

    ``reads`` is None for counts that are already corrected for depth, and ``detected`` is None
    where the depth was measured on other genes than these.
    """

    reads: Floats | None
    detected: Floats | None


def normalisr_moments(
    matrix: CellMatrix,
    donor: Indices,
    covariates: Floats,
    *,
    library: Library,
    cells_detecting: Indices,
    workers: Workers,
) -> DonorMoments:
    """Normalise counts. ``covariates`` (cells, k) are standardised, intercept first."""
    n_cells, n_genes = matrix.shape
    design = np.hstack([covariates, _technical_covariates(library, n_cells, n_genes)])
    offset = _offset(matrix, library, workers)
    basis, offset_loadings = _basis(design, offset)
    log_weight = _log_cell_weights(matrix, basis, workers)
    design[:, ~_indicators(design)] *= np.exp(log_weight)[:, None]
    split = SplitCovariates.of(design, donor)
    del design
    zeros = n_cells - cells_detecting
    power = zeros / max(zeros.max(), 1)
    weighted = _Weighted(log_weight, power, donor, basis, split.deviations)
    donor_sums, squares, cross = weighted.residual_sums(matrix, offset_loadings, workers)
    return DonorMoments.from_sums(donor_sums, squares, cross, split)


def _indicators(design: Floats) -> Mask:
    return ((design == 0) | (design == 1)).all(axis=0)


def _technical_covariates(library: Library, n_cells: int, n_genes: int) -> Floats:
    if library.reads is None:
        return np.empty((n_cells, 0))
    columns = [np.log(library.reads), np.log(library.reads) ** 2]
    if library.detected is not None:
        columns.append(n_genes - library.detected)
    return np.column_stack([standardised(column) for column in columns])


def _offset(matrix: CellMatrix, library: Library, workers: Workers) -> Floats:
    """Return a, which makes L the log of counts per million."""
    n_cells, n_genes = matrix.shape
    if library.reads is None:
        return np.zeros(n_cells)
    if library.detected is None:
        return np.log(1e6 / library.reads)
    totals = np.full(n_cells, float(n_genes))
    matrix.sum_by_cell(workers, sums.cell_exponentials, totals)
    return np.log(1e6 / totals)


def _basis(design: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Return the basis (cells, k + 1), and the loadings that give a from it."""
    axes = orthonormal(orthonormal(design))  # a second round restores lost digits
    fitted = offset @ axes
    return np.column_stack([axes, offset - axes @ fitted]), np.append(fitted, 1)


def _log_cell_weights(matrix: CellMatrix, basis: Floats, workers: Workers) -> Floats:
    """Fit each cell's log residual spread on the covariates; a weight is its inverse."""
    n_cells, n_genes = matrix.shape
    _, squares, cross = gene_sums(
        matrix, np.zeros(n_cells, np.int32), basis, transform=sums.HARMONIC, workers=workers
    )
    rest = basis[:, -1] @ basis[:, -1]
    residual = squares + 2 * cross[:, -1] + rest - (cross[:, :-1] ** 2).sum(axis=1)
    varies = residual > 1e-10 * (squares + rest)
    precision = np.divide(n_cells, residual, out=np.zeros(n_genes), where=varies)
    # A gene's residual is S + basis @ loadings.
    loadings = np.column_stack([-cross[:, :-1], np.ones(n_genes)])
    spread = np.einsum("ck,ck->c", basis @ ((loadings.T * precision) @ loadings), basis)
    matrix.sum_by_cell(workers, sums.cell_residual_squares, basis, loadings, precision, spread)
    # A cell alone in its category has no residual; the floor keeps its weight within reason.
    log_spread = 0.5 * np.log(np.maximum(spread / n_genes, 1e-4))
    fitted = basis[:, :-1] @ (log_spread @ basis[:, :-1])
    return fitted.max() - fitted


@dataclass(frozen=True)
class _Weighted:
    """The last step: y is the residual of W·L on W·covariates, with W = weight ** power."""

    log_weight: Floats
    power: Floats
    donor: Indices
    basis: Floats
    deviations: Floats

    def residual_sums(
        self, matrix: CellMatrix, offset_loadings: Floats, workers: Workers
    ) -> tuple[Floats, Floats, Floats]:
        """Return Zᵀy, yᵀy and y's products with the deviations."""
        n_cells, n_genes = matrix.shape
        by_donor, squares = np.zeros((self.donor.max() + 1, n_genes)), np.zeros(n_genes)
        basis_cross = np.zeros((n_genes, self.basis.shape[1]))
        cross = np.zeros((n_genes, self.deviations.shape[1]))
        inputs = self.log_weight, self.power, self.donor, self.basis, self.deviations
        matrix.sum_by_gene(
            workers, sums.weighted_gene_sums, *inputs, by_donor, squares, basis_cross, cross
        )
        donor_sums = np.ascontiguousarray(by_donor.T)
        del by_donor
        nodes = chebyshev.chebpts1(12 + int(4 * self.log_weight.max()))
        grams, node_sums, node_cross = self._dense_sums((nodes + 1) / 2, workers)
        to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))

        def complete(part: slice) -> None:
            mix = chebyshev.chebvander(2 * self.power[part] - 1, len(nodes) - 1) @ to_coefficients
            gram, sparse_cross = np.tensordot(mix, grams, 1), basis_cross[part]
            # Before the fit, y = W·(S + a); its variance sets the scale.
            raw_sum = donor_sums[part].sum(axis=1) + mix @ node_sums.sum(axis=2) @ offset_loadings
            raw_squares = (
                squares[part] + (2 * sparse_cross + gram @ offset_loadings) @ offset_loadings
            )
            target = (sparse_cross + gram[:, -1])[:, :-1, None]
            fit = np.linalg.solve(gram[:, :-1, :-1], target)[:, :, 0]
            loadings = np.column_stack([-fit, np.ones(len(fit))])
            before = squares[part] + 2 * sparse_cross[:, -1] + gram[:, -1, -1]
            left = before - np.einsum("gk,gk->g", fit, target[:, :, 0])
            varies = left > 1e-10 * before
            ratio = np.maximum(raw_squares - raw_sum**2 / n_cells, 0) / np.where(varies, left, 1)
            scale = varies * ratio ** (self.power[part] / 2)
            terms = (mix[:, :, None] * loadings[:, None]).reshape(len(mix), -1)
            for total, dense in ((donor_sums, node_sums), (cross, node_cross)):
                total[part] += terms @ dense.reshape(terms.shape[1], dense.shape[2])
                total[part] *= scale[:, None]
            squares[part] = left * scale**2

        workers.run(complete, slices(n_genes, 1024))
        return donor_sums, squares, cross

    def _dense_sums(self, powers: Floats, workers: Workers) -> tuple[Floats, Floats, Floats]:
        """For each power, with V = W·basis, return VᵀV, VᵀZ and Vᵀdeviations."""
        n_donors = self.donor.max() + 1

        def at_power(power: float) -> tuple[Floats, ...]:
            totals: list[Floats] = [np.zeros(())] * 3
            for cells in slices(len(self.basis), _CELLS_AT_ONCE):
                weighted = self.basis[cells] * np.exp(power * self.log_weight[cells])[:, None]
                by_donor = sums_by_donor(weighted, self.donor[cells], n_donors).T
                terms = weighted.T @ weighted, by_donor, weighted.T @ self.deviations[cells]
                totals = [total + term for total, term in zip(totals, terms, strict=True)]
            return tuple(totals)

        grams, by_donor, cross = zip(*workers.run(at_power, powers), strict=True)
        return np.array(grams), np.array(by_donor), np.array(cross)
