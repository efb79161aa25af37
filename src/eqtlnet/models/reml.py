"""Restricted maximum likelihood for the ratio λ of donor to residual variance, all genes at once.

In the right basis a gene is a few independent contrasts t with variances σ²(1 + λκ), plus a sum
of squares within donors, and twice the negative log likelihood is, up to a constant,

    Σ ln(1 + λκ) + df · ln(within + Σ t² / (1 + λκ)).
"""

import numpy as np

from eqtlnet.arrays import Floats
from eqtlnet.compiled import kernel

_GRID = np.concatenate([[0], np.geomspace(1e-3, 1e7, 51)])  # λ times the mean κ


def fit_variance_ratios(squares: Floats, within: Floats, spectrum: Floats, df: int) -> Floats:
    """Return λ per gene, from t² (genes, contrasts), sums of squares within donors, and κ."""
    if spectrum.max() <= 0:
        return np.zeros(len(squares))
    grid = _GRID / spectrum.mean()
    spread = 1 + spectrum[:, None] * grid
    deviance = np.log(spread).sum(axis=0) + df * np.log(within[:, None] + squares @ (1 / spread))
    # A grid finds the best basin. Where the likelihood is flat, λ cannot be told and stays 0.
    best = np.argmax(deviance <= deviance.min(axis=1, keepdims=True) + 1e-8, axis=1)
    low, high = grid[np.maximum(best - 1, 0)], grid[np.minimum(best + 1, len(grid) - 1)]
    return _bisect(squares, within, spectrum, df, low, high)


@kernel
def _bisect(
    squares: Floats, within: Floats, spectrum: Floats, df: int, lows: Floats, highs: Floats
) -> Floats:
    ratios = np.zeros(len(squares))
    for gene in range(len(squares)):
        low, high = lows[gene], highs[gene]
        if low == 0 and not _descends(0.0, squares[gene], within[gene], spectrum, df):
            continue
        for _ in range(40):
            middle = (low + high) / 2
            if _descends(middle, squares[gene], within[gene], spectrum, df):
                low = middle
            else:
                high = middle
        ratios[gene] = (low + high) / 2
    return ratios


@kernel
def _descends(ratio: float, squares: Floats, within: float, spectrum: Floats, df: int) -> bool:
    trace = fall = 0.0
    total = within
    for j in range(len(spectrum)):
        shrink = 1 / (1 + ratio * spectrum[j])
        trace += spectrum[j] * shrink
        total += squares[j] * shrink
        fall += squares[j] * spectrum[j] * shrink * shrink
    return df * fall > trace * total * (1 + 1e-12)
