"""Keeps count of the cells and donors that joining the inputs leaves out."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices, Mask
from eqtlnet.errors import examples


@dataclass
class Sieve:
    """Leaves out cells, and counts them under the first reason that applies."""

    ids: pd.Index
    donor: Indices
    keep: Mask
    removed: dict[str, dict[str, int]] = field(default_factory=lambda: {"cells": {}, "donors": {}})
    examples: dict[str, str] = field(default_factory=dict)

    def present(self) -> Mask:
        return np.bincount(self.donor[self.keep], minlength=len(self.ids)) > 0

    def drop(self, cells: Mask, reason: str) -> None:
        before, count = self.present(), int((self.keep & cells).sum())
        self.keep = self.keep & ~cells
        lost = self.ids[before & ~self.present() & (self.ids != "")]
        if count:
            self.removed["cells"][reason] = count
        if len(lost):
            self.removed["donors"][reason], self.examples[reason] = len(lost), examples(lost)
