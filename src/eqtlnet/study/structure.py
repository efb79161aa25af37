"""Decides which genotype PCs and which kinship matrix go into a group's model."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.ancestry import find_ancestry, genotype_pcs
from eqtlnet.study.relatedness import Relatedness


@dataclass(frozen=True)
class Adjustment:
    """PCs (donors, k), a kinship matrix or None, and what ``run.json`` says of them."""

    pcs: Floats
    kinship: Floats | None
    record: dict[str, Any]


@dataclass(frozen=True)
class StructureRule:
    relatedness: Relatedness
    genotype_pcs: int | Literal["auto"]
    kinship_rule: str
    given_kinship: Floats | None

    def adjustment(self, donors: Indices, covariates: Floats) -> Adjustment:
        """Adjust for what the donors' own ``covariates`` leave."""
        among, estimate = np.ix_(donors, donors), self.kinship_rule == "estimate"
        pcs, record = covariates[:, :0], {}
        if self.genotype_pcs != "auto":
            decision = f"{self.genotype_pcs} genotype PCs, as asked"
            if self.genotype_pcs:
                pcs = genotype_pcs(self.relatedness.sampled[among], covariates, self.genotype_pcs)
        elif (unlinked := self.relatedness.unlinked) is None:
            decision = "not judged, as that needs common variants too far apart for LD"
        else:
            found = find_ancestry(unlinked.among(donors), covariates)
            record = {"pvalue": found.pvalue, "pvalue_after_pcs": found.pvalue_after}
            pcs, count = found.pcs, found.pcs.shape[1]
            decision = (
                f"found, and removed by {count} genotype PCs" if count else "no structure found"
            )
            if found.remains:
                decision = f"structure that {count} genotype PCs do not remove, as with relatives"
            if found.remains and self.kinship_rule != "none":
                # Relatives would take a PC per family. Kinship fits them, beside the strong PCs.
                pcs, estimate = pcs[:, : found.n_strong], self.kinship_rule != "given"
        kinship = self.relatedness.kinship if estimate else self.given_kinship
        if kinship is not None:
            decision += f"; {'estimated' if estimate else 'the given'} kinship is in the model"
        used = {"decision": decision, "genotype_pcs": pcs.shape[1], "kinship": kinship is not None}
        return Adjustment(pcs, None if kinship is None else kinship[among], used | record)
