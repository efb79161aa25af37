"""The linear mixed model y = Cα + e, Var(e) = σ²(I + λ·Z K Zᵀ), fitted from sums per donor."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.reml import fit_variance_ratios
from eqtlnet.models.scores.covariance import Rows, ScoreCovariance, kinship_basis
from eqtlnet.models.scores.donor_scores import DonorScores, VarianceFloor, gene_parts

_BAND_SLACK = 0.2  # how far, in logs, a floor may lie below a typical variant's variance
_MOST_BANDS = 8


@dataclass(frozen=True)
class VarianceFit:
    """Per gene: λ, and whether any variation between donors is left to explain."""

    ratio: Floats
    varies: Mask


class LinearModel:
    """The model for one set of donors. With one sample each and no kinship it is least squares.

    Donor means have precision ``n / (1 + λn)``. With kinship they are first rotated to the
    eigenvectors of diag(√n)·K·diag(√n), where the precision is ``1 / (1 + λ·eigenvalue)``.
    """

    def __init__(self, moments: DonorMoments, kinship: Floats | None, workers: Workers) -> None:
        self._moments = moments = moments.with_independent_covariates()
        self._workers = workers
        self._has_variance_ratio = kinship is not None or not moments.has_one_row_per_donor
        cells = moments.n_cells.astype(float)
        if kinship is None:
            rotation, design = None, moments.covariate_means
            self._precision, self._spread = cells, cells
        else:
            rotation, spread = kinship_basis(cells, kinship)
            design = rotation.T @ moments.covariate_means
            self._precision, self._spread = np.ones_like(cells), spread
        self._unmixed = ScoreCovariance.from_weights(
            self._precision[None],
            np.ascontiguousarray(design),
            moments.within_covariates,
            rotation=rotation,
            dosage_variance=self._spread / self._precision,
            workers=workers,
        )

    @property
    def df(self) -> int:
        """Degrees of freedom of a variant's test."""
        return self._unmixed.rank - 1

    def fit(self) -> VarianceFit:
        """Estimate every gene's λ by REML."""
        moments, unmixed = self._moments, self._unmixed
        n_genes, n_donors = moments.means.shape
        fit = VarianceFit(np.zeros(n_genes), np.zeros(n_genes, bool))
        spectrum, contrasts = self._contrasts() if self._has_variance_ratio else (None, None)
        residual_df = round(moments.n_cells.sum()) - unmixed.design.shape[1]

        def fit_part(part: slice) -> None:
            genes = np.arange(n_genes)[part]
            white = unmixed.whiten(self._rotated_scores(genes, unmixed, 0), 0)
            size = moments.means[genes] ** 2 @ moments.n_cells + moments.within_squares[genes]
            fit.varies[genes] = varies = np.einsum("gd,gd->g", white, white) > 1e-22 * size
            if spectrum is not None and contrasts is not None:
                squares = (white[varies] @ contrasts) ** 2
                within = moments.within_residual_squares(genes[varies])
                fit.ratio[genes[varies]] = fit_variance_ratios(
                    squares, within, spectrum, residual_df
                )

        self._workers.run(fit_part, gene_parts(n_genes, n_donors))
        return fit

    def scores(self, ratios: Floats) -> DonorScores:
        """Return the genes' scores, given their λ."""
        covariance, shared = self._unmixed, not ratios.any()
        if not shared:
            weights = self._precision / (1 + ratios[:, None] * self._spread)
            covariance = ScoreCovariance.from_weights(
                weights,
                covariance.design,
                self._moments.within_covariates,
                rotation=covariance.rotation,
                dosage_variance=covariance.dosage_variance,
                workers=self._workers,
            )
        genes, scores = np.arange(len(ratios)), np.empty_like(self._moments.means)

        def score_part(part: slice) -> None:
            rows: Rows = 0 if shared else genes[part]
            scores[part] = self._rotated_scores(genes[part], covariance, rows)

        self._workers.run(score_part, gene_parts(*scores.shape))
        return DonorScores.from_rotated(
            scores,
            covariance,
            floor=self._floor(ratios),
            n_cells=self._moments.n_cells,
            workers=self._workers,
        )

    def _rotated_scores(self, genes: Indices, covariance: ScoreCovariance, rows: Rows) -> Floats:
        moments = self._moments
        return covariance.scores_of(moments.means[genes], moments.within_cross[genes], rows)

    def _contrasts(self) -> tuple[Floats, Floats]:
        """Return the variances κ and directions in which white residuals are independent."""
        root = self._unmixed.colour(np.eye(len(self._precision)), 0)
        spectrum, contrasts = np.linalg.eigh((root * self._unmixed.dosage_variance) @ root.T)
        return np.where(spectrum > 1e-12 * spectrum.max(), spectrum, 0), contrasts

    def _floor(self, ratios: Floats) -> VarianceFloor:
        """Bound each gene's M by that of the gene with the smallest λ in its band.

        M(λ) has eigenvalues 1/(1 + λκ) relative to M(0), so the ratio of two is least at the
        largest κ, which the largest spread bounds.
        """
        widest = 1 + ratios * self._spread.max()
        slack = np.log(widest / (1 + ratios * self._spread.mean()))
        slack -= slack.min()
        width = max(_BAND_SLACK, slack.max() / _MOST_BANDS * (1 + 1e-9))
        order = np.argsort(ratios, kind="stable")
        levels = (slack // width).astype(np.int32)
        distinct, first = np.unique(levels[order], return_index=True)
        rows, band = order[first].astype(np.int32), np.searchsorted(distinct, levels)
        return VarianceFloor(rows, band, widest[rows][band] / widest)
