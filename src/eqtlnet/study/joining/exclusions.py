"""Records the cells and donors that are excluded while the inputs are joined."""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices, Mask
from eqtlnet.errors import quote_examples


class ExclusionLog:
    """Tracks which cells remain, and counts an excluded cell under the first reason that applies.

    A donor is excluded together with its last cell.

    Attributes
    ----------
    donor_ids
        (donors,) every id in the expression. Cells without a donor have the id "".
    donor_index
        (cells,) each cell's index in ``donor_ids``.
    is_cell_kept
        (cells,) False once the cell is excluded.
    n_removed
        For "cells" and for "donors", the number excluded for each reason.
    donor_examples
        For each reason, the ids of a few excluded donors, as text for a message.
    """

    def __init__(self, donor_ids: pd.Index, donor_index: Indices) -> None:
        self.donor_ids = donor_ids
        self.donor_index = donor_index
        self.is_cell_kept: Mask = np.ones(len(donor_index), bool)
        self.n_removed: dict[str, dict[str, int]] = {"cells": {}, "donors": {}}
        self.donor_examples: dict[str, str] = {}

    def donor_has_cells(self) -> Mask:
        """Mark the donors who have at least one cell left."""
        n_cells = np.bincount(self.donor_index[self.is_cell_kept], minlength=len(self.donor_ids))
        return n_cells > 0

    def exclude_cells(self, is_excluded: Mask, reason: str) -> None:
        """Exclude the marked cells, and count those that were not excluded already."""
        had_cells = self.donor_has_cells()
        n_cells = int((self.is_cell_kept & is_excluded).sum())
        self.is_cell_kept = self.is_cell_kept & ~is_excluded
        if n_cells:
            self._count("cells", reason, n_cells)
        lost_last_cell = had_cells & ~self.donor_has_cells()
        excluded_donors = self.donor_ids[lost_last_cell & (self.donor_ids != "")]
        if len(excluded_donors):
            self._count("donors", reason, len(excluded_donors))
            self.donor_examples.setdefault(reason, quote_examples(excluded_donors))

    def exclude_donors(self, is_excluded: Mask, reason: str) -> None:
        """Exclude all cells of the marked donors."""
        self.exclude_cells(is_excluded[self.donor_index], reason)

    def _count(self, kind: str, reason: str, n_excluded: int) -> None:
        """Add to a reason's count, since it can apply again, as with each covariate in turn."""
        counts = self.n_removed[kind]
        counts[reason] = counts.get(reason, 0) + n_excluded
