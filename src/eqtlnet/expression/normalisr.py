"""Normalisr (Wang 2021), from sparse moments: the normalised matrix is never built.

Log expression is L = S + a, with S = ψ(1 + count) - ψ(1) as sparse as the counts and a one number
per cell. Each sum that the model needs is one over the non-zero counts, plus a dense part in the
``basis``: orthonormal covariates, and last the residual of a. The dense part depends on a gene only
through the power f of its cell weights, so it is evaluated at a few f and interpolated.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.polynomial import chebyshev

from eqtlnet.arrays import Floats, Indices, Mask, slices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import (
    standardised,
    sums_by_donor,
)
from eqtlnet.expression.totals import GeneSums, gene_sums
from eqtlnet.stats.basis import orthonormal

_CELLS_AT_ONCE = 16_384
Against = tuple[Indices, Floats, Floats]  # each cell's donor, covariates and loads


@dataclass(frozen=True)
class Library:
    """What is known of each cell's sequencing.

    ``reads`` is None for counts that are already corrected for depth, and ``detected`` is None
    where the depth was measured on other genes than these.
    ``correction`` turns the cells' plain sums into their corrected depth.
    """

    reads: Floats | None
    detected: Floats | None
    correction: Floats | float = 1


@dataclass(frozen=True)
class Normalisr:
    """y is the residual of W·L on W·covariates, with W = weight ** power."""

    log_weight: Floats
    power: Floats
    basis: Floats
    offset_loadings: Floats

    @classmethod
    def fit(
        cls,
        matrix: CellMatrix,
        covariates: Floats,
        *,
        library: Library,
        cells_detecting: Indices,
        workers: Workers,
    ) -> tuple["Normalisr", Floats]:
        """Return it and the model's covariates. Those given are standardised, intercept first."""
        n_cells, n_genes = matrix.shape
        design = np.hstack([covariates, _technical_covariates(library, n_cells, n_genes)])
        basis, offset_loadings = _basis(design, _offset(matrix, library, workers))
        log_weight = _log_cell_weights(matrix, basis, workers)
        design[:, ~_indicators(design)] *= np.exp(log_weight)[:, None]
        zeros = n_cells - cells_detecting
        return cls(log_weight, zeros / max(zeros.max(), 1), basis, offset_loadings), design

    def sums(
        self, matrix: CellMatrix, genes: Indices | slice, against: Against, workers: Workers
    ) -> GeneSums:
        """Return the sums of y, for a matrix of some of the genes."""
        (n_cells, n_genes), power = matrix.shape, self.power[genes]
        (donor, covariates, loads), offset_loadings = against, self.offset_loadings
        total = GeneSums.zeros(n_genes, donor, covariates, loads)
        basis_cross, squares = np.zeros((n_genes, self.basis.shape[1])), total.squares
        inputs = self.log_weight, power, donor, self.basis, covariates, loads
        matrix.sum_by_gene(workers, sums.weighted_gene_sums, *inputs, *total.outputs, basis_cross)
        nodes = chebyshev.chebpts1(12 + int(4 * self.log_weight.max()))
        at_nodes = workers.run(partial(self._dense_sums, against), (nodes + 1) / 2)
        grams, *node_sums = map(np.array, zip(*at_nodes, strict=True))
        to_coefficients = np.linalg.inv(chebyshev.chebvander(nodes, len(nodes) - 1))

        offset_sums = node_sums[0].sum(axis=2) @ offset_loadings

        def times(rows: Floats, dense: Floats) -> Floats:
            """BLAS rounds a row by its place, and a resumed run asks for other sets of genes."""
            flat = np.ascontiguousarray(rows).reshape(len(rows), -1)
            columns = dense.reshape(flat.shape[1], -1)
            found = (flat if isinstance(genes, slice) else flat[:, None]) @ columns
            return found.reshape(len(rows), *dense.shape[rows.ndim - 1 :])

        def complete(part: slice) -> None:
            mix = times(chebyshev.chebvander(2 * power[part] - 1, len(nodes) - 1), to_coefficients)
            gram, sparse_cross = times(mix, grams), basis_cross[part]
            # Before the fit, y = W·(S + a); its variance sets the scale.
            raw_sum = total.by_donor[part].sum(axis=1) + times(mix, offset_sums)
            raw_cross = 2 * sparse_cross + gram @ offset_loadings
            raw_squares = squares[part] + times(raw_cross, offset_loadings)
            target = (sparse_cross + gram[:, -1])[:, :-1, None]
            fit = np.linalg.solve(gram[:, :-1, :-1], target)[:, :, 0]
            loadings = np.column_stack([-fit, np.ones(len(fit))])
            before = squares[part] + 2 * sparse_cross[:, -1] + gram[:, -1, -1]
            left = before - np.einsum("gk,gk->g", fit, target[:, :, 0])
            varies = left > 1e-10 * before
            ratio = np.maximum(raw_squares - raw_sum**2 / n_cells, 0) / np.where(varies, left, 1)
            scale = varies * ratio ** (power[part] / 2)
            terms = mix[:, :, None] * loadings[:, None]
            wanted = total.by_donor, total.cross, total.loaded
            for own, dense in zip(wanted, node_sums, strict=True):
                own[part] = ((own[part] + times(terms, dense)).T * scale).T
            squares[part] = left * scale**2

        workers.run(complete, slices(n_genes, 1024))
        return total

    def _dense_sums(self, against: Against, power: float) -> list[Floats]:
        """With V = W·basis at this power, return VᵀV, VᵀZ, VᵀC and each donor's Vᵀloads."""
        donor, covariates, loads = against
        n_donors, width = donor.max() + 1, self.basis.shape[1]
        totals: list[Floats] = [np.zeros(())] * 4
        for cells in slices(len(self.basis), _CELLS_AT_ONCE):
            weighted = self.basis[cells] * np.exp(power * self.log_weight[cells])[:, None]
            loaded = np.empty((width, n_donors, loads.shape[1]))
            for k, load in enumerate(loads[cells].T):
                loaded[:, :, k] = sums_by_donor(weighted * load[:, None], donor[cells], n_donors).T
            by_donor = sums_by_donor(weighted, donor[cells], n_donors).T
            terms = weighted.T @ weighted, by_donor, weighted.T @ covariates[cells], loaded
            totals = [total + term for total, term in zip(totals, terms, strict=True)]
        return totals


def _indicators(design: Floats) -> Mask:
    return ((design == 0) | (design == 1)).all(axis=0)


def _technical_covariates(library: Library, n_cells: int, n_genes: int) -> Floats:
    if library.reads is None:
        return np.empty((n_cells, 0))
    log_depth = np.log(library.reads * library.correction)
    columns = [log_depth, log_depth**2]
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
    totals = np.zeros(n_cells)
    matrix.sum_by_cell(workers, sums.cell_exponentials, totals)
    return np.log(1e6 / (n_genes + totals * library.correction))


def _basis(design: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Return the basis (cells, k + 1), and the loadings that give a from it."""
    axes = orthonormal(orthonormal(design))  # a second round restores lost digits
    fitted = offset @ axes
    return np.column_stack([axes, offset - axes @ fitted]), np.append(fitted, 1)


def _log_cell_weights(matrix: CellMatrix, basis: Floats, workers: Workers) -> Floats:
    """Fit each cell's log residual spread on the covariates; a weight is its inverse."""
    n_cells, n_genes = matrix.shape
    one_group = np.zeros(n_cells, np.int32)
    total = gene_sums(matrix, one_group, covariates=basis, transform=sums.HARMONIC, workers=workers)
    squares, cross = total.squares, total.cross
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
