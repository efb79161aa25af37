"""Reduces each gene's count model to a linear mixed model of the donors' working responses."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, take_rows
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import DonorDesign, DonorLevels, response_gain
from eqtlnet.models.glmm.solver import MIN_VARIANCE

# These three were chosen by judgement, not tuned. The cap gives a weight that is negligible, but
# not 0, to a donor in whom the covariates leave no expected count.
_MAX_SAMPLING_VARIANCE = 1e6
_MIN_RESIDUAL_RANGE = 1e-6  # in natural logs; a gene that varies less between donors is constant
_N_FISHER_STEPS = 4


@dataclass(frozen=True)
class CountGenes:
    """Each gene's level in each donor, and how well it is known.

    The fields' names are keys of stored fits. Columns are those of the `DonorDesign`.

    Attributes
    ----------
    means, sampling_variance
        (genes, donors): the working response in natural logs, and its variance about the truth.
    within_cross
        (genes, columns): the response's products with the design, within donors.
    information
        (genes,): the gene's information within donors, as a multiple of the design's.
    donor_variance, batch_variance
        (genes,): the variances of the random intercepts.
    dispersion
        (genes,): α in Var = μ + αμ².
    gain
        (genes,): how far the response moves per unit of the true level. Scores are divided by it.
    """

    means: Floats
    sampling_variance: Floats
    within_cross: Floats
    information: Floats
    donor_variance: Floats
    batch_variance: Floats
    dispersion: Floats
    gain: Floats


@dataclass(frozen=True)
class CountBlockFit:
    """The outcome of fitting one block of genes."""

    genes: CountGenes  # only those whose status is "ok"
    residuals: Floats  # (those genes, donors), with no rows unless they were asked for
    status: Array  # of every gene in the block: "ok", "constant" or "not_converged"


def fit_count_block(
    block: GeneBlock, *, design: DonorDesign, has_donor_effect: bool, keep_residuals: bool
) -> CountBlockFit:
    """Fit a block's mixed models of cells, and reduce them to the donors."""
    fit = block.fit()
    residual_df_fraction = 1 - len(design.donor_level_columns) / len(design.means)
    with np.errstate(all="ignore"):  # genes that did not converge are dropped below
        levels = DonorLevels.from_fit(block, fit)
        sampling_variance = np.minimum(levels.sampling_variance, _MAX_SAMPLING_VARIANCE)
        donor_variance = _estimate_donor_variance(
            squared_residuals=levels.residuals**2 / residual_df_fraction,
            sampling_variance=sampling_variance,
            start=fit.parameters.variances[:, 0],
        )
        gain = response_gain(block.units, fit, 1 / (sampling_variance + donor_variance[:, None]))

    fitted_within_cross = levels.information[:, None] * (levels.effects @ design.within)
    genes = CountGenes(
        means=levels.residuals + levels.effects @ design.means.T,
        sampling_variance=sampling_variance,
        within_cross=fitted_within_cross + levels.within_score,
        information=levels.information,
        donor_variance=donor_variance if has_donor_effect else np.zeros_like(donor_variance),
        batch_variance=fit.parameters.variances[:, 1].clip(MIN_VARIANCE),
        dispersion=levels.dispersion,
        gain=gain,
    )

    is_variable = np.ptp(levels.residuals, axis=1) > _MIN_RESIDUAL_RANGE
    is_converged = fit.is_converged & np.isfinite(donor_variance)
    status = np.where(is_converged, np.where(is_variable, "ok", "constant"), "not_converged")
    is_ok = status == "ok"
    residuals = levels.residuals[is_ok & keep_residuals]
    return CountBlockFit(take_rows(genes, is_ok), residuals, status)


def _estimate_donor_variance(
    squared_residuals: Floats, sampling_variance: Floats, start: Floats
) -> Floats:
    """Return the variance between donors beyond that of sampling, by Fisher scoring."""
    variance = start
    for _ in range(_N_FISHER_STEPS):
        weights = (sampling_variance + variance[:, None]) ** -2
        excess_squares = np.vecdot(weights, squared_residuals - sampling_variance)
        variance = (excess_squares / weights.sum(axis=1)).clip(0)
    return variance
