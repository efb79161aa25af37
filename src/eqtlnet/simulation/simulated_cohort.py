"""A simulated cohort. Its reads are drawn on demand, so that they need never all be in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, indices_by_label

_LOG_DEPTH_SD = 0.3  # among cells
_LOG_DEPTH_MEAN = -0.045  # -SD²/2, so that the mean depth is 1
_COUNTS_PER_CHUNK = 4_000_000  # decides the order of the draws


@dataclass(frozen=True)
class CellEffects:
    """Features of cells, such as states or batches, and what they add to log expression."""

    values: Floats  # (cells, features)
    effects: Floats  # (donors, features, genes); a first axis of length 1 serves all donors

    def log_fold_changes(self, cells: slice, donor_of_cell: Indices) -> Floats:
        """Return (cells, genes) for a run of cells, given the donor of each cell in the run."""
        values = self.values[cells]
        if len(self.effects) == 1:
            return values @ self.effects[0]
        changes = np.empty((len(values), self.effects.shape[2]), np.float32)
        for donor, rows in indices_by_label(donor_of_cell).items():
            changes[rows] = values[rows] @ self.effects[donor]
        return changes


@dataclass(frozen=True, kw_only=True)
class ReadModel:
    """The Poisson-lognormal model that the cells' reads are drawn from."""

    levels: Floats  # (donors, genes): log expression, up to a constant per donor
    donor_of_cell: Indices
    cell_effects: list[CellEffects] = field(default_factory=list)
    cell_sd: float | Floats  # the noise of log expression among cells, for all genes or for each
    expected_reads: float | Floats  # each cell's total or, as one number, the cells' mean total
    counts_seed: int

    def counts(self) -> Iterator[sparse.csr_matrix]:
        """Yield the counts (cells, genes), a run of cells at a time, the same on every call."""
        rng = np.random.default_rng(self.counts_seed)
        n_genes = self.levels.shape[1]
        cell_sd = np.float32(self.cell_sd)
        rates = np.exp(self.levels).astype(np.float32)
        rates *= np.mean(self.expected_reads) / n_genes / rates.mean(axis=1, keepdims=True)
        for cells in chunk_slices(len(self.donor_of_cell), _COUNTS_PER_CHUNK // n_genes):
            donors = self.donor_of_cell[cells]
            means = rates[donors]
            means *= rng.lognormal(_LOG_DEPTH_MEAN, _LOG_DEPTH_SD, (len(means), 1))
            if cell_sd.any():
                # The shift keeps the mean of the exponential at 1.
                noise = rng.standard_normal(means.shape, np.float32) - cell_sd / 2
                means *= np.exp(cell_sd * noise)
            for effects in self.cell_effects:
                means *= np.exp(effects.log_fold_changes(cells, donors))
            if isinstance(self.expected_reads, np.ndarray):
                means *= self.expected_reads[cells, None] / means.sum(axis=1, keepdims=True)
            yield sparse.csr_matrix(rng.poisson(means).astype(np.float32))


@dataclass(frozen=True, kw_only=True)
class SimulatedCohort(ReadModel):
    """All the inputs of an analysis, and the truth that it should recover."""

    donors: pd.Index  # their ids
    ancestry: Indices  # (donors,): 0 or 1
    variants: pd.DataFrame  # variant_id, chrom, pos, ref, alt
    dosages: Array  # (variants, donors)
    genes: pd.DataFrame  # gene_id, chrom, start, end, strand
    cell_columns: dict[str, Array] = field(default_factory=dict)  # states and batches, by name
    true_eqtls: pd.DataFrame  # gene_id, variant_id, beta
    true_interactions: pd.DataFrame  # gene_id, variant_id, state, beta
    true_edges: pd.DataFrame  # regulator, target, effect

    @property
    def cells(self) -> pd.DataFrame:
        """The cells' table, as in an AnnData's ``obs``."""
        donor = pd.Categorical.from_codes(self.donor_of_cell, self.donors)
        return pd.DataFrame({"donor": donor, **self.cell_columns}, numbered_ids("cell", len(donor)))


def numbered_ids(prefix: str, count: int) -> pd.Index:
    """Return ids that count from 1, such as gene1, gene2 and gene3."""
    return pd.Index([f"{prefix}{number}" for number in range(1, count + 1)], dtype=object)


def interaction_table(eqtls: pd.DataFrame, states: list[str], effects: Floats) -> pd.DataFrame:
    """Return the table of true interactions: a row per non-zero of ``effects`` (eQTLs, states)."""
    eqtl, state = np.nonzero(effects)
    table = eqtls[["gene_id", "variant_id"]].iloc[eqtl].reset_index(drop=True)
    return table.assign(state=np.array(states, object)[state], beta=effects[eqtl, state])


def signed_uniform(bounds: tuple[float, float], count: int, rng: np.random.Generator) -> Floats:
    """Draw effects whose sizes are uniform between two bounds, and whose signs are random."""
    return rng.uniform(*bounds, count) * rng.choice([-1, 1], count)
