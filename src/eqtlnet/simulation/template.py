"""What a simulation takes from a real cohort, by moments that need no model."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gene_sums

_PRIOR_READS = 0.5


@dataclass(frozen=True)
class Template:
    """Natural logs of expression, and the cells that they came from.

    Attributes
    ----------
    levels, slopes
        Each donor's own: (genes, donors) and (genes, donors, states).
    mean, donor_sd, cell_sd, state_effects
        Per gene. The spreads are those that sampling does not explain.
    donor, reads, states
        Per cell.
    """

    levels: Floats
    slopes: Floats
    mean: Floats
    donor_sd: Floats
    cell_sd: Floats
    state_effects: Floats
    donor: Indices
    reads: Floats
    states: Floats

    @classmethod
    def measure(
        cls, counts: CellMatrix, donor: Indices, states: Floats, workers: Workers
    ) -> "Template":
        reads = cell_totals(counts, workers)[1].clip(1)
        sizes = np.bincount(donor, reads)
        centres = np.array([np.bincount(donor, reads * s) / sizes for s in states.T])
        apart = states - centres.reshape(-1, len(sizes)).T[donor]
        sums = gene_sums(counts, donor, loads=apart, workers=workers)
        totals = sums.by_donor + _PRIOR_READS
        levels = np.log(totals / sizes)
        slopes = sums.loaded @ np.linalg.pinv(
            apart.T @ (apart * reads[:, None]) / reads.sum(), 1e-9
        )
        shared = sums.by_donor * (sums.by_donor - 1) @ (np.bincount(donor, reads**2) / sizes**2)
        pairs = sums.squares - sums.by_donor.sum(axis=1)
        return cls(
            levels=levels,
            slopes=slopes / totals[..., None],
            mean=np.log(totals.sum(axis=1) / sizes.sum()),
            donor_sd=np.sqrt((levels.var(axis=1) - (1 / (totals + 0.5)).mean(axis=1)).clip(0)),
            cell_sd=np.sqrt(np.log((pairs / shared.clip(1)).clip(1))),
            state_effects=slopes.sum(axis=1) / totals.sum(axis=1, keepdims=True),
            donor=donor,
            reads=reads,
            states=states,
        )
