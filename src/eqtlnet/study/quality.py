"""Quality control of one group's cells, genes and donors."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, detections
from eqtlnet.settings import Settings

# Each reason for removing a cell, and the setting that controls it.
CELL_FILTERS = {
    "few_genes": "min_genes",
    "few_reads": "min_reads",
    "donor_has_few_cells": "min_cells",
}
RARELY_DETECTED = "detected_in_few_donors", "detected_in_few_cells"


@dataclass(frozen=True)
class Rules:
    """What the filters need to know of the data.

    ``needs_reads`` says that cells will be divided by their own sum, which must not be zero.
    """

    settings: Settings
    are_cells: bool
    are_counts: bool
    needs_reads: bool


class QualityControl:
    """Applies the filters until nothing changes.

    Attributes
    ----------
    cells
        Which cells are kept.
    status
        Per gene: "ok", or the filter that removed it.
    removed
        The number of cells that each filter removed.
    detected, reads
        Per cell, over the kept genes.
    library
        Per cell, the sum over all genes.
    """

    def __init__(
        self,
        matrix: CellMatrix,
        donor: Indices,
        status: Array,
        *,
        depth: Floats | None,
        rules: Rules,
        workers: Workers,
    ) -> None:
        self._matrix, self._donor, self._rules, self._workers = matrix, donor, rules, workers
        self._n_donors = int(donor.max(initial=-1)) + 1
        self._summed = status == "ok"
        self.status, self.cells = status.copy(), np.ones(len(donor), bool)
        self.removed: Counter[str] = Counter()
        self.detected, self.reads = cell_totals(matrix.keep_genes(self._summed), workers)
        self.library = self.reads.copy()
        # A column far under the rows' own sums holds size factors, and says nothing of reads.
        is_reads = depth is not None and 2 * depth.sum() >= self.library.sum()
        self._given_reads = depth if is_reads else None
        # The genes that a cell detects are not known from a matrix that lacks most of its reads.
        self._is_panel = depth is not None and depth.sum() > 2 * self.library.sum()
        self._filter_cells()
        self._detections = self._count(self.cells)
        while self._filter_genes():
            before = self.cells.copy()
            if not self._filter_cells():
                break
            self._detections -= self._count(before & ~self.cells)
        self.cells_detecting = self._detections.sum(axis=0)
        del self._detections

    def _count(self, cells: Mask) -> Indices:
        matrix = self._matrix.keep_cells(cells)
        return detections(matrix, self._donor[cells], self._n_donors, self._workers)

    def _filter_cells(self) -> bool:
        rules, settings, before = self._rules, self._rules.settings, self.cells.sum()
        if rules.are_cells and not settings.no_qc:
            if not (self._is_panel and rules.are_counts):
                self._drop_cells(self.detected < settings.min_genes, "few_genes")
            if self._given_reads is not None:
                self._drop_cells(self._given_reads < settings.min_reads, "few_reads")
            elif rules.are_counts:
                self._drop_cells(self.reads < settings.min_reads, "few_reads")
        if rules.needs_reads:
            self._drop_cells(self.reads <= 0, "no_reads")
        if rules.are_cells and not settings.no_qc:
            per_donor = np.bincount(self._donor[self.cells], minlength=self._n_donors)
            self._drop_cells((per_donor < settings.min_cells)[self._donor], "donor_has_few_cells")
        return bool(self.cells.sum() < before)

    def _drop_cells(self, failing: Mask, reason: str) -> None:
        if count := int((self.cells & failing).sum()):
            self.removed[reason] += count
            self.cells &= ~failing

    def _filter_genes(self) -> bool:
        rules, settings = self._rules, self._rules.settings
        n_cells, n_donors = self.cells.sum(), len(np.unique(self._donor[self.cells]))
        if n_cells == 0:
            return False
        in_cells, in_donors = self._detections.sum(axis=0), (self._detections > 0).sum(axis=0)
        failing = {"not_expressed": in_cells == 0}
        if rules.are_cells and not settings.no_qc:
            failing["detected_in_few_donors"] = in_donors < settings.min_gene_donor_share * n_donors
            fewest = max(settings.min_gene_cells, settings.min_gene_cell_share * n_cells)
            failing["detected_in_few_cells"] = in_cells < fewest
        elif rules.are_counts and not settings.no_qc:
            failing["detected_in_few_donors"] = 2 * in_donors <= n_donors
        for reason, genes in failing.items():
            self.status[genes & (self.status == "ok")] = reason
        lost, self._summed = self._summed & (self.status != "ok"), self.status == "ok"
        if not (lost & (in_cells > 0)).any():
            return False
        self.detected, self.reads = cell_totals(
            self._matrix.keep_genes(self._summed), self._workers
        )
        return True
