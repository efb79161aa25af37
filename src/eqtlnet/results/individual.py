"""The individual-level part of the results: what rebuilds each group's donor scores."""

from dataclasses import dataclass
from pathlib import Path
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
    """A group's null model, with the labels of its axes.

    ``genes`` are the fitted genes' places among the input genes, and ``tss`` their loci.
    """

    donor_ids: Array
    genes: Indices
    tss: Indices
    model: StoredFit


class IndividualData:
    """Groups are numbered as in ``run.json``. Files are plain arrays, never pickles."""

    def __init__(self, results: Path) -> None:
        self._folder = results / INDIVIDUAL

    def save_fit(self, group: int, fit: GroupFit) -> None:
        labels = {"donor_ids": fit.donor_ids.astype(str), "genes": fit.genes, "tss": fit.tss}
        self._save(f"fit-{group}", labels | fit.model.to_arrays())

    def fit(self, group: int) -> GroupFit:
        arrays = self._load(f"fit-{group}")
        model = fit_from_arrays(arrays)
        return GroupFit(arrays["donor_ids"], arrays["genes"], arrays["tss"], model)

    def donor_ids(self, group: int) -> Array:
        return self._load(f"fit-{group}", "donor_ids")["donor_ids"]

    def fitted_genes(self, group: int) -> Indices:
        return self._load(f"fit-{group}", "genes")["genes"]

    def has_lead_dosages(self, group: int) -> bool:
        return (self._folder / f"leads-{group}.npz").exists()

    def save_lead_dosages(self, group: int, dosages: Array) -> None:
        self._save(f"leads-{group}", {"dosages": dosages})

    def lead_dosages(self, group: int) -> Array:
        """Return (fitted genes, donors); a missing call, or a gene with no lead, is negative."""
        return self._load(f"leads-{group}")["dosages"]

    def save_genotypes(self, labels: pd.DataFrame, donors: pd.Index, dosages: Array) -> None:
        """Keep genotypes that came as an object, since no file has them for later steps."""
        arrays = {n: labels[n].to_numpy(int if n == "pos" else str) for n in labels}
        self._save("genotypes", arrays | {"donors": donors.to_numpy(str), "dosages": dosages})

    def genotypes(self) -> pd.DataFrame:
        arrays = self._load("genotypes")
        dosages = pd.DataFrame(arrays.pop("dosages"), columns=arrays.pop("donors"))
        return pd.concat([pd.DataFrame(arrays), dosages], axis=1)

    def save_states(
        self, group: int, ids: pd.Index, states: Floats, maps: dict[str, Array]
    ) -> None:
        """Keep the cells' states (cells, states), and the embeddings to plot them on."""
        encoded = np.array([str(each).encode() for each in ids], bytes)
        self._save(f"states-{group}", {"cell_ids": encoded, "states": states, **maps})

    def states(self, group: int) -> tuple[pd.Index, Floats, dict[str, Array]]:
        arrays = self._load(f"states-{group}")
        return (
            pd.Index(np.strings.decode(arrays.pop("cell_ids")), object),
            arrays.pop("states"),
            arrays,
        )

    def _save(self, name: str, arrays: dict[str, Array]) -> None:
        self._folder.mkdir(OWNER_ONLY, exist_ok=True)
        path = self._folder / f"{name}.npz"
        path.touch(0o600)
        np.savez(path, allow_pickle=False, **arrays)

    def _load(self, name: str, *only: str) -> dict[str, Array]:
        path = self._folder / f"{name}.npz"
        try:
            with np.load(path, allow_pickle=False) as file:
                return {key: file[key] for key in only or file}
        except (OSError, ValueError, EOFError, BadZipFile) as error:
            raise InputError(
                f"{path}: is missing or damaged, and this step needs the individual-level data"
            ) from error
