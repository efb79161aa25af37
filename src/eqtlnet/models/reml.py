"""Restricted maximum likelihood for the ratio λ of donor to residual variance, all genes at once.

In the right basis, a gene is a set of independent contrasts t between donors, with variances
σ²(1 + λκ), and a sum of squares within donors. The eigenvalues κ are the same for all genes. With
σ² profiled out, the deviance (twice the negative log-likelihood) is, up to a constant,

    Σ ln(1 + λκ) + df · ln(within + Σ t² / (1 + λκ)).
"""

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.compiled import kernel

# Values of λ times the mean κ, five to a factor of ten. The range was chosen by judgement, to run
# from a negligible donor variance to a negligible residual one.
_GRID = np.concatenate([[0], np.geomspace(1e-3, 1e7, 51)])
_N_BISECTIONS = 40  # narrows an interval to 1e-12 of its width
# These two keep rounding error from passing for a slope where the likelihood is flat.
_DEVIANCE_TOLERANCE = 1e-8
_SLOPE_TOLERANCE = 1e-12


def fit_variance_ratios(
    contrast_squares: Floats, within_squares: Floats, eigenvalues: Floats, df: int
) -> Floats:
    """Return each gene's λ, from t² (genes, contrasts), its squares within donors, and κ.

    A grid finds the best basin of the deviance, and bisection of its derivative finds the minimum.
    """
    if eigenvalues.max() <= 0:
        return np.zeros(len(contrast_squares))
    grid = _GRID / eigenvalues.mean()
    variances = 1 + eigenvalues[:, None] * grid  # (contrasts, grid)
    residual_squares = within_squares[:, None] + contrast_squares @ (1 / variances)
    deviance = np.log(variances).sum(axis=0) + df * np.log(residual_squares)

    # The first of equal values is taken, so λ stays 0 where the data cannot identify it.
    is_lowest = deviance <= deviance.min(axis=1, keepdims=True) + _DEVIANCE_TOLERANCE
    best_index = np.argmax(is_lowest, axis=1)
    lower_bounds = grid[np.maximum(best_index - 1, 0)]
    upper_bounds = grid[np.minimum(best_index + 1, len(grid) - 1)]
    return _bisect(contrast_squares, within_squares, eigenvalues, df, lower_bounds, upper_bounds)


@kernel
def _bisect(
    contrast_squares: Floats,
    within_squares: Floats,
    eigenvalues: Floats,
    df: int,
    lower_bounds: Floats,
    upper_bounds: Floats,
) -> Floats:
    """Return the λ between each gene's bounds at which its deviance stops falling."""
    ratios = np.zeros(len(contrast_squares))
    for gene in range(len(contrast_squares)):
        between = contrast_squares[gene]
        within = within_squares[gene]
        low = lower_bounds[gene]
        high = upper_bounds[gene]
        if low == 0 and not _is_descending(0.0, between, within, eigenvalues, df):
            continue
        for _ in range(_N_BISECTIONS):
            middle = (low + high) / 2
            if _is_descending(middle, between, within, eigenvalues, df):
                low = middle
            else:
                high = middle
        ratios[gene] = (low + high) / 2
    return ratios


@kernel
def _is_descending(
    ratio: float, contrast_squares: Floats, within_squares: float, eigenvalues: Floats, df: int
) -> bool:
    """Tell whether one gene's deviance has a negative derivative at λ = ``ratio``."""
    trace = 0.0  # the derivative of Σ ln(1 + λκ)
    decrease = 0.0  # minus the derivative of the residual squares
    residual_squares = within_squares
    for j in range(len(eigenvalues)):
        precision = 1 / (1 + ratio * eigenvalues[j])
        trace += eigenvalues[j] * precision
        residual_squares += contrast_squares[j] * precision
        decrease += contrast_squares[j] * eigenvalues[j] * precision * precision
    return df * decrease > trace * residual_squares * (1 + _SLOPE_TOLERANCE)
