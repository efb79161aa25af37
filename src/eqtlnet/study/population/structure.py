"""Decides which genotype PCs and which kinship matrix adjust a group for population structure."""

from dataclasses import dataclass, field
from typing import Literal, TypedDict

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.ancestry import find_ancestry, genotype_pcs
from eqtlnet.study.population.relatedness import Relatedness


class _AncestryTest(TypedDict, total=False):
    """The p-values of the ancestry test, if it was run."""

    pvalue: float
    pvalue_after_pcs: float


class AncestryRecord(_AncestryTest):
    """How a group was adjusted for ancestry and relatedness, as ``run.json`` says it."""

    decision: str
    genotype_pcs: int
    kinship: bool


@dataclass(frozen=True)
class StructureAdjustment:
    """What a group's model gains to account for ancestry and relatives."""

    pcs: Floats  # (donors, PCs), possibly with no columns
    kinship: Floats | None  # (donors, donors)
    record: AncestryRecord


@dataclass(frozen=True)
class _PcChoice:
    """The genotype PCs of a group, and how they were chosen."""

    pcs: Floats  # (donors, PCs)
    decision: str  # in words, for the user
    pvalues: _AncestryTest = field(default_factory=_AncestryTest)
    needs_kinship: bool = False  # structure remains, and is left to a kinship matrix


@dataclass(frozen=True)
class StructureAdjuster:
    """Applies ``--genotype-pcs`` and ``--kinship`` to each group of a study."""

    relatedness: Relatedness
    n_genotype_pcs: int | Literal["auto"]  # the number of PCs
    kinship_rule: str  # "auto", "estimate", "none", or "given" for a matrix from the user
    supplied_kinship: Floats | None  # that matrix, over all of the study's donors

    def adjust_group(self, donors: Indices, covariates: Floats) -> StructureAdjustment:
        """Adjust for the structure that the donor-level covariates leave unexplained.

        ``donors`` are the group's indices among the study's donors. ``covariates`` has a row for
        each of them, and includes the intercept.
        """
        if self.n_genotype_pcs == "auto":
            choice = self._automatic_pcs(donors, covariates)
        else:
            choice = self._fixed_pcs(donors, covariates, self.n_genotype_pcs)
        is_estimated = self.kinship_rule == "estimate" or (
            choice.needs_kinship and self.kinship_rule != "given"
        )
        kinship = self.relatedness.kinship if is_estimated else self.supplied_kinship
        decision = choice.decision
        if kinship is not None:
            kinship = kinship[np.ix_(donors, donors)]
            origin = "estimated" if is_estimated else "the given"
            decision += f"; {origin} kinship is in the model"
        record: AncestryRecord = {
            "decision": decision,
            "genotype_pcs": choice.pcs.shape[1],
            "kinship": kinship is not None,
            **choice.pvalues,
        }
        return StructureAdjustment(choice.pcs, kinship, record)

    def _fixed_pcs(self, donors: Indices, covariates: Floats, n_pcs: int) -> _PcChoice:
        """Take the number of PCs that the user asked for."""
        decision = f"{n_pcs} genotype PCs, as asked"
        if n_pcs == 0:
            return _PcChoice(covariates[:, :0], decision)
        grm = self.relatedness.sampled_grm[np.ix_(donors, donors)]
        return _PcChoice(genotype_pcs(grm, covariates, n_pcs), decision)

    def _automatic_pcs(self, donors: Indices, covariates: Floats) -> _PcChoice:
        """Take as many PCs as are needed to leave unlinked variants uncorrelated."""
        unlinked_sets = self.relatedness.unlinked_sets
        if unlinked_sets is None:
            decision = "not judged, as that needs common variants too far apart for LD"
            return _PcChoice(covariates[:, :0], decision)
        ancestry = find_ancestry(unlinked_sets.take(donors), covariates)
        pvalues: _AncestryTest = {
            "pvalue": ancestry.pvalue,
            "pvalue_after_pcs": ancestry.pvalue_after_pcs,
        }
        n_pcs = ancestry.pcs.shape[1]
        if ancestry.has_residual_structure:
            decision = f"structure that {n_pcs} genotype PCs do not remove, as with relatives"
        elif n_pcs:
            decision = f"found, and removed by {n_pcs} genotype PCs"
        else:
            decision = "no structure found"
        if ancestry.has_residual_structure and self.kinship_rule != "none":
            # Relatives would take a PC per family. Kinship fits them, beside the strong PCs.
            strong_pcs = ancestry.pcs[:, : ancestry.n_strong]
            return _PcChoice(strong_pcs, decision, pvalues, needs_kinship=True)
        return _PcChoice(ancestry.pcs, decision, pvalues)
