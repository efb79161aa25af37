"""Quality control of one group's cells, genes and donors. docs/inputs.md lists the filters."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, count_detections
from eqtlnet.settings import Settings

# Each reason for removing a cell, and the setting that controls it.
CELL_FILTER_SETTINGS = {
    "few_genes": "min_genes",
    "few_reads": "min_reads",
    "donor_has_few_cells": "min_cells",
}
RARELY_DETECTED_STATUSES = ("detected_in_few_donors", "detected_in_few_cells")
# A column of depths is taken to count the matrix's own reads if their sums agree within this
# factor. Chosen by judgement, not tuned.
_DEPTH_AGREEMENT_FACTOR = 2


@dataclass(frozen=True)
class FilterRules:
    """The thresholds of the filters, and the facts about the data that decide which apply."""

    settings: Settings
    is_single_cell: bool  # the rows are single cells, not bulk or pseudobulk samples
    has_counts: bool  # the values are read counts
    needs_reads: bool  # each row will be divided by its own sum, which must not be zero


class QualityControl:
    """Filters a group's cells and genes in turn, until nothing changes.

    Removing genes lowers the cells' totals, and removing cells lowers the genes' detection rates,
    so each can make more of the other fail. All the work is done on construction.
    """

    is_cell_kept: Mask  # (cells,) whether the cell passes
    gene_status: Array  # (genes,) "ok", or the reason why the gene was removed
    n_cells_removed: Counter[str]  # the number of cells that each filter removed
    n_detected_genes: Floats  # (cells,) among the genes that pass
    n_reads: Floats  # (cells,) the sum over the genes that pass
    library_size: Floats  # (cells,) the sum over all genes that were "ok" at the start
    n_cells_detecting: Indices  # (genes,) among the cells that pass

    def __init__(
        self,
        matrix: CellMatrix,
        donor_index: Indices,
        gene_status: Array,
        *,
        depth: Floats | None,
        rules: FilterRules,
        workers: Workers,
    ) -> None:
        self._matrix = matrix
        self._donor_index = donor_index
        self._n_donors = int(donor_index.max(initial=-1)) + 1
        self._rules = rules
        self._workers = workers
        self.is_cell_kept = np.ones(len(donor_index), bool)
        self.gene_status = gene_status.copy()
        self.n_cells_removed = Counter()
        self._update_cell_totals()
        self.library_size = self.n_reads.copy()
        self._supplied_reads: Floats | None = None
        self._is_gene_panel = False
        if depth is not None:
            # A column far below the rows' own sums holds size factors, and says nothing of reads.
            if _DEPTH_AGREEMENT_FACTOR * depth.sum() >= self.library_size.sum():
                self._supplied_reads = depth
            # A matrix that lacks most of the reads cannot tell how many genes a cell detects.
            self._is_gene_panel = depth.sum() > _DEPTH_AGREEMENT_FACTOR * self.library_size.sum()
        detection_counts = self._filter_until_stable()
        self.n_cells_detecting = detection_counts.sum(axis=0)

    def _filter_until_stable(self) -> Indices:
        """Alternate the filters, and return the detection counts of the cells that pass."""
        self._filter_cells()
        detection_counts = self._count_detections(self.is_cell_kept)
        while self._filter_genes(detection_counts):
            was_kept = self.is_cell_kept.copy()
            if not self._filter_cells():
                break
            detection_counts -= self._count_detections(was_kept & ~self.is_cell_kept)
        return detection_counts

    def _update_cell_totals(self) -> None:
        """Sum each cell over the genes that pass so far."""
        matrix = self._matrix.keep_genes(self.gene_status == "ok")
        self.n_detected_genes, self.n_reads = cell_totals(matrix, self._workers)

    def _count_detections(self, is_counted: Mask) -> Indices:
        """Return how many of each donor's marked cells detect each gene, (donors, genes)."""
        matrix = self._matrix.keep_cells(is_counted)
        return count_detections(
            matrix, self._donor_index[is_counted], self._n_donors, self._workers
        )

    def _filter_cells(self) -> bool:
        """Apply the filters of cells and donors once, and tell whether they removed any cell."""
        rules = self._rules
        settings = rules.settings
        has_cell_qc = rules.is_single_cell and not settings.no_qc
        n_cells_before = self.is_cell_kept.sum()
        if has_cell_qc:
            if not (self._is_gene_panel and rules.has_counts):
                self._remove_cells(self.n_detected_genes < settings.min_genes, "few_genes")
            if self._supplied_reads is not None:
                self._remove_cells(self._supplied_reads < settings.min_reads, "few_reads")
            elif rules.has_counts:
                self._remove_cells(self.n_reads < settings.min_reads, "few_reads")
        if rules.needs_reads:
            self._remove_cells(self.n_reads <= 0, "no_reads")
        if has_cell_qc:
            cells_per_donor = np.bincount(
                self._donor_index[self.is_cell_kept], minlength=self._n_donors
            )
            has_few_cells = cells_per_donor < settings.min_cells
            self._remove_cells(has_few_cells[self._donor_index], "donor_has_few_cells")
        return bool(self.is_cell_kept.sum() < n_cells_before)

    def _remove_cells(self, is_failing: Mask, reason: str) -> None:
        """Remove the marked cells, and count those that had passed so far."""
        n_failing = int((self.is_cell_kept & is_failing).sum())
        if n_failing:
            self.n_cells_removed[reason] += n_failing
            self.is_cell_kept &= ~is_failing

    def _filter_genes(self, detection_counts: Indices) -> bool:
        """Apply the filters of genes once, and tell whether that changed the cells' totals."""
        if not self.is_cell_kept.any():
            return False
        was_ok = self.gene_status == "ok"
        failures = self._gene_failures(detection_counts)
        for reason, is_failing in failures.items():
            self.gene_status[is_failing & (self.gene_status == "ok")] = reason
        is_removed = was_ok & (self.gene_status != "ok")
        if not (is_removed & ~failures["not_expressed"]).any():
            return False
        self._update_cell_totals()
        return True

    def _gene_failures(self, detection_counts: Indices) -> dict[str, Mask]:
        """Mark the genes that fail each filter, in the order in which the filters apply."""
        settings = self._rules.settings
        n_cells_detecting = detection_counts.sum(axis=0)
        failures = {"not_expressed": n_cells_detecting == 0}
        if settings.no_qc:
            return failures
        n_donors = len(np.unique(self._donor_index[self.is_cell_kept]))
        n_donors_detecting = (detection_counts > 0).sum(axis=0)
        if self._rules.is_single_cell:
            n_cells = self.is_cell_kept.sum()
            min_donors = settings.min_gene_donor_share * n_donors
            min_cells = max(settings.min_gene_cells, settings.min_gene_cell_share * n_cells)
            failures["detected_in_few_donors"] = n_donors_detecting < min_donors
            failures["detected_in_few_cells"] = n_cells_detecting < min_cells
        elif self._rules.has_counts:
            # In samples, a gene must be non-zero in strictly more than half of the donors.
            failures["detected_in_few_donors"] = 2 * n_donors_detecting <= n_donors
        return failures
