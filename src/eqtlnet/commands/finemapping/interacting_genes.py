"""Which genes have an eQTL that depends on a state, for comparing them with the others."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.settings import REPORTED_FDR


class InteractingGenes:
    def __init__(self, interacting: str | Path | Results, scan: Results) -> None:
        results = Results.coerce(interacting)
        results.require(FolderKind.INTERACT, "--interacting")
        self._genes, self._scan = results.genes.dropna(subset="qvalue"), scan
        names = set(self._genes["group"])
        if len(names) > 1 and not names & set(scan.analysed_groups.values()):
            raise InputError(f"{results.path}: has other groups than {scan.path}")
        if not self._genes["gene_id"].isin(scan.genes["gene_id"]).any():
            raise InputError(f"{results.path}: tested none of the genes of {scan.path}")

    def labels_and_levels(self, group: int, gene_ids: pd.Series) -> tuple[Floats, Floats]:
        """Return 1 for a gene that interacts, 0 for another tested one, else NaN; and its level.

        Interactions are found mostly in highly expressed genes, so comparisons match on that.
        """
        name, genes, scan = self._scan.analysed_groups[group], self._genes, self._scan
        own = genes if genes["group"].nunique() == 1 else genes[genes["group"] == name]
        found = (own.set_index("gene_id")["qvalue"] <= REPORTED_FDR).astype(float)
        fit = IndividualData(scan.path).fit(group)
        levels = pd.Series(
            fit.model.levels, scan.genes["gene_id"][scan.genes["group"] == name].iloc[fit.genes]
        )
        return found.reindex(gene_ids).to_numpy(), np.asarray(levels.reindex(gene_ids))
