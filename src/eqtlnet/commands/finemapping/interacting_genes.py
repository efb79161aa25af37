"""Tells which genes have an eQTL that depends on a cell state, to compare them with the others."""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats
from eqtlnet.commands.declaration import ResultsLike
from eqtlnet.errors import InputError
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.record import FolderKind
from eqtlnet.results.results import Results
from eqtlnet.settings import REPORTED_FDR
from eqtlnet.stats.enrichment import InteractionLabels


class InteractingGenes:
    """The results of `interact`, as labels for the genes of another scan.

    Results with a single group label all of the scan's groups. Otherwise groups match by name.
    """

    def __init__(self, interacting: ResultsLike, scan: Results) -> None:
        results = Results.coerce(interacting)
        results.require(FolderKind.INTERACT, "--interacting")
        self._tested_genes = results.genes.dropna(subset="qvalue")
        self._scan = scan
        group_names = set(self._tested_genes["group"])
        if len(group_names) > 1 and group_names.isdisjoint(scan.analysed_groups.values()):
            raise InputError(f"{results.path}: has other groups than {scan.path}")
        if not self._tested_genes["gene_id"].isin(scan.genes["gene_id"]).any():
            raise InputError(f"{results.path}: tested none of the genes of {scan.path}")

    def labels(self, group_number: int, gene_ids: pd.Series) -> InteractionLabels:
        """Label some genes of one of the scan's groups, in the order of ``gene_ids``."""
        genes = self._tested_genes
        if genes["group"].nunique() > 1:
            genes = genes[genes["group"] == self._scan.analysed_groups[group_number]]
        qvalues = genes.set_index("gene_id")["qvalue"].reindex(gene_ids)
        return InteractionLabels(
            is_tested=qvalues.notna().to_numpy(),
            is_interacting=(qvalues <= REPORTED_FDR).to_numpy(),
            expression_level=self._expression_levels(group_number, gene_ids),
        )

    def _expression_levels(self, group_number: int, gene_ids: pd.Series) -> Floats:
        """Return the genes' expression in the scan's own model; NaN for one that it did not fit."""
        genes = self._scan.genes
        is_in_group = genes["group"] == self._scan.analysed_groups[group_number]
        fit = IndividualData(self._scan.path).fit(group_number)
        fitted_ids = genes["gene_id"][is_in_group].iloc[fit.genes]
        return np.asarray(pd.Series(fit.model.levels, fitted_ids).reindex(gene_ids))
