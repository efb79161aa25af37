"""The linear mixed model, fitted from sums per donor.

    y = Cα + e        Var(e) = σ²(I + λ·Z K Zᵀ)

Z assigns cells to donors, K is the kinship or the identity, and λ is the variance ratio.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.reml import fit_variance_ratios
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance, kinship_basis
from eqtlnet.models.scores.donor_scores import DonorScores, VarianceFloor, gene_chunks

# How far, in logs, a band's floor may lie below a typical variant's variance. A loose floor lets
# more pairs through the screen, and every band costs time. Both were chosen by judgement.
_BAND_WIDTH = 0.2
_MAX_BANDS = 8
# Under these fractions, of a gene's sum of squares and of the largest eigenvalue, a residual sum
# of squares and an eigenvalue are taken to be rounding error.
_MIN_RELATIVE_SQUARES = 1e-22
_MIN_RELATIVE_EIGENVALUE = 1e-12


@dataclass(frozen=True)
class VarianceFit:
    """What REML gives for each gene."""

    ratio: Floats  # (genes,): λ
    is_variable: Mask  # (genes,): whether the covariates leave any variation between donors


class _Contrasts(NamedTuple):
    """The combinations of white residuals that are independent for every λ."""

    eigenvalues: Floats  # (donors,): κ, such that a contrast's variance is σ²(1 + λκ)
    directions: Floats  # (donors, donors): a column per contrast


class LinearModel:
    """The model for one set of donors. With one sample each and no kinship it is least squares.

    The mean of a donor with n cells has precision ``n / (1 + λn)``. With kinship, the means are
    first rotated to the eigenvectors of diag(√n)·K·diag(√n), where the precision is
    ``1 / (1 + λ·eigenvalue)``.
    """

    def __init__(self, moments: DonorMoments, kinship: Floats | None, workers: Workers) -> None:
        moments = moments.with_independent_covariates()
        self._moments = moments
        self._workers = workers
        self._has_variance_ratio = kinship is not None or not moments.has_one_row_per_donor

        # In both cases the precision is base_precision / (1 + λ·eigenvalues).
        n_cells = moments.n_cells.astype(float)
        if kinship is None:
            rotation = None
            design = moments.covariate_means
            self._base_precision = n_cells
            self._eigenvalues = n_cells
        else:
            rotation, eigenvalues = kinship_basis(n_cells, kinship)
            design = rotation.T @ moments.covariate_means
            self._base_precision = np.ones_like(n_cells)
            self._eigenvalues = eigenvalues

        # M at λ = 0, which is that of ordinary least squares.
        self._ols_covariance = ScoreCovariance.from_weights(
            self._base_precision[None],
            np.ascontiguousarray(design),
            moments.within_covariates,
            rotation=rotation,
            dosage_variance=self._eigenvalues / self._base_precision,
            workers=workers,
        )

    @property
    def df(self) -> int:
        """The degrees of freedom of a variant's test."""
        return self._ols_covariance.rank - 1

    def fit(self) -> VarianceFit:
        """Estimate every gene's λ by REML."""
        moments = self._moments
        covariance = self._ols_covariance
        n_genes, n_donors = moments.means.shape
        fit = VarianceFit(ratio=np.zeros(n_genes), is_variable=np.zeros(n_genes, bool))
        contrasts = self._contrasts() if self._has_variance_ratio else None
        residual_df = round(moments.n_cells.sum()) - covariance.design.shape[1]

        def fit_chunk(chunk: slice) -> None:
            """Fill in the fit of these genes, from their least-squares residuals."""
            genes = np.arange(n_genes)[chunk]
            residuals = covariance.whiten(self._rotated_scores(genes, covariance, 0), 0)
            residual_squares = np.einsum("gd,gd->g", residuals, residuals)
            between_squares = moments.means[genes] ** 2 @ moments.n_cells
            total_squares = between_squares + moments.within_squares[genes]
            is_variable = residual_squares > _MIN_RELATIVE_SQUARES * total_squares
            fit.is_variable[genes] = is_variable
            if contrasts is not None:
                variable_genes = genes[is_variable]
                fit.ratio[variable_genes] = fit_variance_ratios(
                    contrast_squares=(residuals[is_variable] @ contrasts.directions) ** 2,
                    within_squares=moments.within_residual_squares(variable_genes),
                    eigenvalues=contrasts.eigenvalues,
                    df=residual_df,
                )

        self._workers.run(fit_chunk, gene_chunks(n_genes, n_donors))
        return fit

    def scores(self, ratios: Floats) -> DonorScores:
        """Return the genes' scores, given their λ."""
        is_shared = not ratios.any()
        covariance = self._ols_covariance if is_shared else self._covariance_by_gene(ratios)
        genes = np.arange(len(ratios))
        scores = np.empty_like(self._moments.means)

        def score_chunk(chunk: slice) -> None:
            rows: Rows = 0 if is_shared else genes[chunk]
            scores[chunk] = self._rotated_scores(genes[chunk], covariance, rows)

        self._workers.run(score_chunk, gene_chunks(*scores.shape))
        return DonorScores.from_rotated(
            scores,
            covariance,
            floor=self._variance_floor(ratios),
            n_cells=self._moments.n_cells,
            workers=self._workers,
        )

    def _covariance_by_gene(self, ratios: Floats) -> ScoreCovariance:
        """Return a table of M with a row for each λ."""
        return ScoreCovariance.from_weights(
            self._base_precision / (1 + ratios[:, None] * self._eigenvalues),
            self._ols_covariance.design,
            self._moments.within_covariates,
            rotation=self._ols_covariance.rotation,
            dosage_variance=self._ols_covariance.dosage_variance,
            workers=self._workers,
        )

    def _rotated_scores(self, genes: Indices, covariance: ScoreCovariance, rows: Rows) -> Floats:
        """Return u (genes, donors) in the rotated basis."""
        moments = self._moments
        return covariance.scores_from_means(moments.means[genes], moments.within_cross[genes], rows)

    def _contrasts(self) -> _Contrasts:
        """Diagonalise the covariance that the donors' effects give to white residuals."""
        covariance = self._ols_covariance
        root = covariance.unwhiten(np.eye(len(self._base_precision)), 0)
        eigenvalues, directions = np.linalg.eigh((root * covariance.dosage_variance) @ root.T)
        is_nonzero = eigenvalues > _MIN_RELATIVE_EIGENVALUE * eigenvalues.max()
        return _Contrasts(np.where(is_nonzero, eigenvalues, 0), directions)

    def _variance_floor(self, ratios: Floats) -> VarianceFloor:
        """Bound each gene's M by that of the gene with the smallest λ in its band.

        M(λ) has eigenvalues 1/(1 + λκ) relative to M(0). So the ratio of two genes' M is least at
        the largest κ, and no κ exceeds the largest of this model's eigenvalues.
        """
        max_inflation = 1 + ratios * self._eigenvalues.max()
        typical_inflation = 1 + ratios * self._eigenvalues.mean()
        log_slack = np.log(max_inflation / typical_inflation)
        log_slack -= log_slack.min()
        # The margin keeps the largest slack from opening one more band.
        band_width = max(_BAND_WIDTH, log_slack.max() / _MAX_BANDS * (1 + 1e-9))
        bins = (log_slack // band_width).astype(np.int32)

        order = np.argsort(ratios, kind="stable")
        occupied_bins, first_in_bin = np.unique(bins[order], return_index=True)
        floor_rows = order[first_in_bin].astype(np.int32)
        band = np.searchsorted(occupied_bins, bins)
        return VarianceFloor(floor_rows, band, max_inflation[floor_rows][band] / max_inflation)
