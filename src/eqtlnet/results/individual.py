"""Stores the individual-level part of the results, from which later steps rebuild donor scores.

The files are in ``individual_level/``, and hold plain arrays, never pickles. N is the index of a
group in ``run.json``. Their keys are part of the results' format, and docs/outputs.md lists them:

    fit-N.npz        donor_ids, genes, tss, and the keys of the model's `to_arrays`: see
                     `LinearFit`, `CountFit` and `InteractionFit`
    leads-N.npz      dosages
    states-N.npz     cell_ids, states, and one key per embedding
    genotypes.npz    donors, dosages, and one key per column of the variants' labels
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.models.protocol import StoredFit
from eqtlnet.models.registry import fit_from_arrays
from eqtlnet.results.storage.layout import INDIVIDUAL
from eqtlnet.results.storage.private import OWNER_ONLY


@dataclass(frozen=True)
class GroupFit:
    """A group's null models, with the labels of their donors and genes."""

    donor_ids: Array  # (donors,)
    genes: Indices  # (fitted genes,): indices into the input genes
    tss: Indices  # (fitted genes,): the chromosome's number times 2⁴⁰, plus the TSS
    model: StoredFit


class StoredStates(NamedTuple):
    """The cell states with which a group's interactions were tested."""

    cell_ids: pd.Index
    states: Floats  # (cells, states)
    embeddings: dict[str, Array]  # by name: the cells' coordinates, on which to plot them


class IndividualData:
    """Reads and writes the individual-level files of one results folder."""

    def __init__(self, results: Path) -> None:
        self._folder = results / INDIVIDUAL

    def save_fit(self, group: int, fit: GroupFit) -> None:
        """Store a group's null models."""
        arrays = {
            "donor_ids": fit.donor_ids.astype(str),
            "genes": fit.genes,
            "tss": fit.tss,
            **fit.model.to_arrays(),
        }
        self._save(f"fit-{group}.npz", arrays)

    def fit(self, group: int) -> GroupFit:
        """Read a group's null models."""
        arrays = self._load(f"fit-{group}.npz")
        model = fit_from_arrays(arrays)
        return GroupFit(arrays["donor_ids"], arrays["genes"], arrays["tss"], model)

    def donor_ids(self, group: int) -> Array:
        """Read `GroupFit.donor_ids` alone."""
        return self._load(f"fit-{group}.npz", keys=["donor_ids"])["donor_ids"]

    def fitted_genes(self, group: int) -> Indices:
        """Read `GroupFit.genes` alone."""
        return self._load(f"fit-{group}.npz", keys=["genes"])["genes"]

    def has_lead_dosages(self, group: int) -> bool:
        return (self._folder / f"leads-{group}.npz").exists()

    def save_lead_dosages(self, group: int, dosages: Array) -> None:
        """Store the dosages (fitted genes, donors) of each gene's lead variant."""
        self._save(f"leads-{group}.npz", {"dosages": dosages})

    def lead_dosages(self, group: int) -> Array:
        """Read those dosages. A missing call is negative, and so is a gene with no lead."""
        return self._load(f"leads-{group}.npz")["dosages"]

    def save_genotypes(self, labels: pd.DataFrame, donors: pd.Index, dosages: Array) -> None:
        """Store genotypes that came as a data frame, since no file has them for later steps."""
        arrays = {name: labels[name].to_numpy(int if name == "pos" else str) for name in labels}
        arrays["donors"] = donors.to_numpy(str)
        arrays["dosages"] = dosages
        self._save("genotypes.npz", arrays)

    def genotypes(self) -> pd.DataFrame:
        """Read those genotypes: a row per variant, with its labels and then a column per donor."""
        arrays = self._load("genotypes.npz")
        dosages = pd.DataFrame(arrays.pop("dosages"), columns=arrays.pop("donors"))
        labels = pd.DataFrame(arrays)
        return pd.concat([labels, dosages], axis=1)

    def save_states(
        self, group: int, cell_ids: pd.Index, states: Floats, embeddings: dict[str, Array]
    ) -> None:
        """Store the cells' states (cells, states), and the embeddings to plot them on."""
        # As UTF-8, ids take about a quarter of the space of NumPy's strings.
        encoded_ids = np.array([str(cell_id).encode() for cell_id in cell_ids], bytes)
        self._save(f"states-{group}.npz", {"cell_ids": encoded_ids, "states": states, **embeddings})

    def states(self, group: int) -> StoredStates:
        """Read a group's cell states."""
        arrays = self._load(f"states-{group}.npz")
        cell_ids = pd.Index(np.strings.decode(arrays.pop("cell_ids")), object)
        states = arrays.pop("states")
        return StoredStates(cell_ids, states, embeddings=arrays)

    def _save(self, file_name: str, arrays: dict[str, Array]) -> None:
        """Write arrays to a file that only its owner can read."""
        self._folder.mkdir(OWNER_ONLY, exist_ok=True)
        path = self._folder / file_name
        path.touch(0o600)
        np.savez(path, allow_pickle=False, **arrays)

    def _load(self, file_name: str, keys: list[str] | None = None) -> dict[str, Array]:
        """Read the arrays with these keys, or all of them."""
        path = self._folder / file_name
        try:
            with np.load(path, allow_pickle=False) as file:
                return {key: file[key] for key in keys or file}
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path}: is missing or damaged, and this step needs the individual-level data"
            ) from error
