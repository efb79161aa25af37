"""A simulated cohort, whose reads are drawn when they are wanted."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, positions_by_label, slices


@dataclass(frozen=True)
class CellEffects:
    """Adds ``values @ effects[donor]`` to log expression; a first axis of 1 serves all donors."""

    values: Floats
    effects: Floats

    def at(self, cells: slice, donor: Indices) -> Floats:
        values = self.values[cells]
        if len(self.effects) == 1:
            return values @ self.effects[0]
        result = np.empty((len(values), self.effects.shape[2]), np.float32)
        for own, rows in positions_by_label(donor).items():
            result[rows] = values[rows] @ self.effects[own]
        return result


@dataclass(frozen=True, kw_only=True)
class Reads:
    """What the cells' reads are drawn from.

    Attributes
    ----------
    levels
        Log expression (donors, genes).
    cell_sd
        Its noise among cells, for all genes or for each.
    reads
        Each cell's expected total or, as one number, their mean.
    """

    levels: Floats
    donor_of_cell: Indices
    cell_effects: list[CellEffects] = field(default_factory=list)
    cell_sd: float | Floats
    reads: float | Floats
    counts_seed: int

    def counts(self) -> Iterator[sparse.csr_matrix]:
        """Draw the cells' reads, some rows at a time, the same on every call."""
        rng, n_genes = np.random.default_rng(self.counts_seed), self.levels.shape[1]
        rates, spread = np.exp(self.levels).astype(np.float32), np.float32(self.cell_sd)
        rates *= np.mean(self.reads) / n_genes / rates.mean(axis=1, keepdims=True)
        for cells in slices(len(self.donor_of_cell), 4_000_000 // n_genes):
            donor = self.donor_of_cell[cells]
            means = rates[donor]
            means *= rng.lognormal(-0.045, 0.3, (len(means), 1))
            if spread.any():
                noise = rng.standard_normal(means.shape, np.float32) - spread / 2
                means *= np.exp(spread * noise)
            for effects in self.cell_effects:
                means *= np.exp(effects.at(cells, donor))
            if isinstance(self.reads, np.ndarray):
                means *= self.reads[cells, None] / means.sum(axis=1, keepdims=True)
            yield sparse.csr_matrix(rng.poisson(means).astype(np.float32))


@dataclass(frozen=True, kw_only=True)
class Cohort(Reads):
    """Inputs and their truth. ``dosages`` is (variants, donors)."""

    donors: pd.Index
    ancestry: Indices
    variants: pd.DataFrame
    dosages: Array
    genes: pd.DataFrame
    cell_columns: dict[str, Array] = field(default_factory=dict)
    true_eqtls: pd.DataFrame
    true_interactions: pd.DataFrame
    true_edges: pd.DataFrame

    @property
    def cells(self) -> pd.DataFrame:
        donor = pd.Categorical.from_codes(self.donor_of_cell, self.donors)
        return pd.DataFrame({"donor": donor, **self.cell_columns}, numbered("cell", len(donor)))


def numbered(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{number}" for number in range(1, count + 1)], dtype=object)


def interaction_table(eqtls: pd.DataFrame, states: list[str], effects: Floats) -> pd.DataFrame:
    """List the ``effects`` (eQTLs, states) that are not zero."""
    eqtl, state = np.nonzero(effects)
    table = eqtls[["gene_id", "variant_id"]].iloc[eqtl].reset_index(drop=True)
    return table.assign(state=np.array(states, object)[state], beta=effects[eqtl, state])
