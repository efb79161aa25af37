"""Every normalisation, behind one call."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression import sums
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.moments import DonorMoments, SplitCovariates
from eqtlnet.expression.normalisr import Library, Normalisr
from eqtlnet.expression.ranks import rank_sums
from eqtlnet.expression.tmm import tmm_factors
from eqtlnet.expression.totals import GeneSums, gene_sums
from eqtlnet.expression.vst import Stabiliser

_UNITS = {"logcpm": 1 / np.log(2), "tmm": 1 / np.log(2), "vst": 2 / np.log(2)}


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


class Normaliser:
    """Sums of normalised expression. ``covariates`` are those that a model of it must include."""

    def __init__(self, cells: Cells, method: str, *, memory: int, workers: Workers) -> None:
        self._cells, self._method, self._memory, self._workers = cells, method, memory, workers
        self._normalisr, self.covariates = None, cells.covariates
        if method == "normalisr":
            self._normalisr, self.covariates = Normalisr.fit(
                cells.matrix,
                cells.covariates,
                library=cells.library,
                cells_detecting=cells.cells_detecting,
                workers=workers,
            )
        self._scale = _scale(cells, method, workers)

    def moments(self) -> DonorMoments:
        """Reduce every gene to donors."""
        donor = self._cells.donor
        split = SplitCovariates.of(self.covariates, donor)
        found = self.sums(slice(None), donor, split.deviations, np.empty((len(donor), 0)))
        return DonorMoments.from_sums(found, split)

    def sums(
        self, genes: Indices | slice, donor: Indices, covariates: Floats, loads: Floats
    ) -> GeneSums:
        """Sum some genes, within any grouping ``donor`` of the cells."""
        cells, workers, matrix = self._cells, self._workers, self._cells.matrix.take_genes(genes)
        covariates, loads = np.ascontiguousarray(covariates), np.ascontiguousarray(loads)
        if self._normalisr is not None:
            return self._normalisr.sums(matrix, genes, (donor, covariates, loads), workers)
        if self._method == "rank":
            return rank_sums(
                matrix,
                donor,
                covariates,
                loads=loads,
                depth=cells.depth,
                cells_detecting=cells.cells_detecting[genes],
                memory=self._memory,
                workers=workers,
            )
        return gene_sums(
            matrix,
            donor,
            covariates=covariates,
            loads=loads,
            transform={"none": sums.AS_IS, "vst": sums.ASINH_ROOT}.get(self._method, sums.LOG1P),
            scale=self._scale,
            workers=workers,
        ).scaled(_UNITS.get(self._method, 1))


def _scale(cells: Cells, method: str, workers: Workers) -> Floats | None:
    """Return what multiplies counts: for logs, to per 10,000 in cells or a million in samples."""
    own_row = np.arange(len(cells.donor), dtype=np.int32)
    if method == "vst":
        return Stabiliser.fit(gene_sums(cells.matrix, own_row, workers=workers).by_donor.T).scale
    if cells.depth is None or method not in ("logcpm", "tmm", "log1p"):
        return None
    if method == "logcpm":
        return 1e6 / cells.depth
    if method == "tmm":
        counts = gene_sums(cells.unfiltered, own_row, workers=workers).by_donor
        return 1e6 / (cells.depth * tmm_factors(counts.T, cells.depth, workers))
    return (1e6 if len(cells.donor) == cells.donor.max() + 1 else 1e4) / cells.depth
