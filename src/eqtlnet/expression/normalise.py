"""Every normalisation, behind one call."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import DonorMoments, SplitCovariates
from eqtlnet.expression.normalisr import Library, normalisr_moments
from eqtlnet.expression.ranks import rank_moments
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.totals import gene_sums


@dataclass(frozen=True)
class Cells:
    """A group's cells or samples, after quality control.

    Attributes
    ----------
    matrix, unfiltered
        The kept cells by the kept genes, and by all genes.
    donor
        (cells,) numbered from 0 with no gaps.
    covariates
        (cells, k), standardised, with the intercept first.
    depth
        Library sizes, or None where values are not to be corrected for depth.
    library
        The same for Normalisr, which measures cells on the kept genes.
    cells_detecting
        (genes,)
    """

    matrix: CellMatrix
    unfiltered: CellMatrix
    donor: Indices
    covariates: Floats
    depth: Floats | None
    library: Library
    cells_detecting: Indices


def normalise(cells: Cells, method: str, *, memory: int, workers: Workers) -> DonorMoments:
    """Normalise, and reduce the result to donors."""
    if method == "normalisr":
        return normalisr_moments(
            cells.matrix,
            cells.donor,
            cells.covariates,
            library=cells.library,
            cells_detecting=cells.cells_detecting,
            workers=workers,
        )
    split = SplitCovariates.of(cells.covariates, cells.donor)
    if method == "rank":
        return rank_moments(
            cells.matrix,
            cells.donor,
            split,
            depth=cells.depth,
            cells_detecting=cells.cells_detecting,
            memory=memory,
            workers=workers,
        )
    donor_sums, squares, cross = gene_sums(
        cells.matrix,
        cells.donor,
        split.deviations,
        transform=sums.AS_IS if method == "none" else sums.LOG1P,
        scale=_scale(cells, method, workers),
        workers=workers,
    )
    unit = 1 / np.log(2) if method == "tmm" else 1
    return DonorMoments.from_sums(donor_sums * unit, squares * unit**2, cross * unit, split)


def _scale(cells: Cells, method: str, workers: Workers) -> Floats | None:
    """Return what turns counts into counts per 10,000 in cells, or per million in samples."""
    if cells.depth is None or method == "none":
        return None
    if method == "tmm":
        own_row = np.arange(len(cells.donor), dtype=np.int32)
        counts = gene_sums(
            cells.unfiltered,
            own_row,
            cells.covariates[:, :0].copy(),
            transform=sums.AS_IS,
            workers=workers,
        )[0]
        return 1e6 / (cells.depth * tmm_factors(counts.T, cells.depth, workers))
    return (1e6 if len(cells.donor) == cells.donor.max() + 1 else 1e4) / cells.depth
