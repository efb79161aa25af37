"""What a simulation takes from a real cohort, estimated by moments so that no model is fitted."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.totals import cell_totals, gene_sums

_PSEUDOCOUNT = 0.5  # added to a donor's reads of a gene, so that their log is finite


@dataclass(frozen=True)
class CohortTemplate:
    """A real cohort's expression, as natural logs of fractions of reads, and its cells."""

    levels: Floats  # (genes, donors)
    slopes: Floats  # (genes, donors, states): each donor's slopes on the states
    mean: Floats  # (genes,): the level over all donors
    donor_sd: Floats  # (genes,): the SD between donors that sampling does not explain
    cell_sd: Floats  # (genes,): the same between a donor's cells
    state_effects: Floats  # (genes, states): the slopes over all donors
    donor_of_cell: Indices  # (cells,)
    reads: Floats  # (cells,): their totals
    states: Floats  # (cells, states)

    @classmethod
    def measure(
        cls, counts: CellMatrix, donor: Indices, states: Floats, workers: Workers
    ) -> "CohortTemplate":
        """Measure a template from raw counts, each cell's donor, and ``states`` (cells, states)."""
        cell_reads = cell_totals(counts, workers)[1].clip(1)
        donor_reads = np.bincount(donor, cell_reads)
        centred_states = _centre_within_donors(states, donor, cell_reads, donor_reads)
        sums = gene_sums(counts, donor, donorwise_covariates=centred_states, workers=workers)
        totals = sums.by_donor + _PSEUDOCOUNT

        levels = np.log(totals / donor_reads)
        sampling_variance = (1 / (totals + 0.5)).mean(axis=1)  # of the log of a Poisson count
        donor_variance = (levels.var(axis=1) - sampling_variance).clip(0)

        # A slope is one Poisson scoring step from 0. The states' covariance is pooled over donors.
        state_products = centred_states.T @ (centred_states * cell_reads[:, None])
        summed_slopes = sums.cross_by_donor @ np.linalg.pinv(
            state_products / cell_reads.sum(), 1e-9
        )

        # Lognormal noise makes two reads exp(SD²) times as likely to share a cell.
        same_cell_probability = np.bincount(donor, cell_reads**2) / donor_reads**2
        expected_pairs = (sums.by_donor * (sums.by_donor - 1)) @ same_cell_probability
        observed_pairs = sums.squares - sums.by_donor.sum(axis=1)
        cell_variance = np.log((observed_pairs / expected_pairs.clip(1)).clip(1))
        return cls(
            levels=levels,
            slopes=summed_slopes / totals[..., None],
            mean=np.log(totals.sum(axis=1) / donor_reads.sum()),
            donor_sd=np.sqrt(donor_variance),
            cell_sd=np.sqrt(cell_variance),
            state_effects=summed_slopes.sum(axis=1) / totals.sum(axis=1, keepdims=True),
            donor_of_cell=donor,
            reads=cell_reads,
            states=states,
        )


def _centre_within_donors(
    states: Floats, donor: Indices, cell_reads: Floats, donor_reads: Array
) -> Floats:
    """Subtract from the cells' states their donor's mean, weighted by reads."""
    means = np.array([np.bincount(donor, cell_reads * state) / donor_reads for state in states.T])
    return states - means.reshape(-1, len(donor_reads)).T[donor]
