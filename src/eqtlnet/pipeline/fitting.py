"""From a group's cells to its stored null model."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.expression.factors import hidden_factors
from eqtlnet.expression.moments import DonorMoments, varies_within_donors
from eqtlnet.expression.normalise import Normaliser
from eqtlnet.models.fit import FEWEST_DF, LinearFit
from eqtlnet.pipeline.inputs import Genome, Inputs
from eqtlnet.pipeline.job import Job
from eqtlnet.results.individual import GroupFit, IndividualData
from eqtlnet.study.design import count_columns
from eqtlnet.study.relatedness import Relatedness
from eqtlnet.study.roster import FEWEST_DONORS
from eqtlnet.study.structure import StructureRule
from eqtlnet.study.study import Group, Study

_BATCH_RATIO = 3


@dataclass
class FittedGroup:
    """What stays in memory of a group: each input gene's status, and its part of ``run.json``."""

    number: int
    status: Array
    record: dict[str, Any]
    donors: Indices
    scores_nbytes: int = 0
    columns: dict[str, Array] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.record["name"]

    def skip(self, reason: str) -> "FittedGroup":
        self.record["skipped"] = reason
        self.status[self.status == "ok"] = "group_skipped"
        return self


class GroupFitter:
    def __init__(
        self, inputs: Inputs, study: Study, genome: Genome, *, store: IndividualData, job: Job
    ) -> None:
        self._inputs, self._study, self._genome, self._store = inputs, study, genome, store
        self._job, self._settings = job, job.settings
        self._structure = StructureRule(
            Relatedness(genome.genotypes, genome.columns, genome.chromosome_numbers, job.workers),
            genotype_pcs=job.settings.genotype_pcs,
            kinship_rule=inputs.kinship_rule,
            given_kinship=inputs.roster.kinship,
        )

    def fit_all(self) -> list[FittedGroup]:
        groups = self._study.groups
        for group in groups:
            self._job.memory.require(self._working_bytes(group), f"the cells of {group.name!r}")
        fitted, n_rows = [], sum(len(group.rows) for group in groups)
        with self._job.progress.step("Fitting genes", n_rows) as advance:
            for number, group in enumerate(groups):
                fitted.append(self._fit(number, group))
                advance(len(group.rows))
        if all(group.record["skipped"] for group in fitted):
            largest = max(fitted, key=lambda group: len(group.donors))
            which = f" in any group; in {largest.name!r}," if len(fitted) > 1 else ":"
            raise InputError(
                f"{self._inputs.expression.source}: nothing can be tested{which} "
                f"{largest.record['skipped']}"
            )
        return fitted

    def _working_bytes(self, group: Group) -> int:
        roster = self._study.roster
        width = count_columns(roster.cell_covariates, roster.donor_covariates) + 4
        n_genes, n_donors = int((group.quality.status == "ok").sum()), len(roster.donors)
        return 8 * (len(group.rows) * (5 * width + 12) + 4 * n_genes * n_donors + 8 * n_donors**2)

    def _fit(self, number: int, group: Group) -> FittedGroup:
        fitted = self._describe(number, group)
        donors, status, settings = fitted.donors, fitted.status, self._settings
        if len(donors) < FEWEST_DONORS:
            return fitted.skip(f"it has {len(donors)} donors, and a scan needs {FEWEST_DONORS}")
        if not (status == "ok").any():
            return fitted.skip(_why_no_genes(status))
        cells, design = self._study.cells(group)
        a_cell = np.unique(cells.donor, return_index=True)[1]
        own = design.matrix[a_cell][:, ~varies_within_donors(design.matrix, cells.donor)]
        asked = settings.factors + (0 if settings.genotype_pcs == "auto" else settings.genotype_pcs)
        if len(donors) - own.shape[1] - asked - 1 < FEWEST_DF:
            return fitted.skip(
                f"{own.shape[1] - 1 + asked} donor-level covariates are too many for "
                f"{len(donors)} donors"
            )
        structure = self._structure.adjustment(donors, own)
        pcs, fitted.record["ancestry"] = structure.pcs, structure.record
        moments = Normaliser(
            cells,
            self._study.normalization,
            memory=self._job.memory.working // 2,
            workers=self._job.workers,
        ).moments()
        factors: Floats = np.empty((len(donors), 0))
        if settings.factors:
            factors = hidden_factors(moments, np.hstack([own, pcs]), settings.factors)
        fitted.record["redundant_covariates"] = design.redundant
        fitted.record["covariates"] = [
            *design.names,
            *(f"genotype PC {k + 1}" for k in range(pcs.shape[1])),
            *(f"factor {k + 1}" for k in range(factors.shape[1])),
        ]
        # Genes that cannot be placed still counted towards library sizes and factors.
        measured = np.flatnonzero(group.quality.status == "ok")
        moments = moments.select(np.flatnonzero(status[measured] == "ok"))
        moments = moments.with_donor_covariates(np.hstack([pcs, factors]))
        return self._estimate(fitted, moments, structure.kinship)

    def _describe(self, number: int, group: Group) -> FittedGroup:
        study, quality = self._study, group.quality
        donors, placed = study.donors(group), self._inputs.genes["status"].to_numpy()
        lost = len(np.unique(study.roster.donor[group.rows])) - len(donors)
        record = {
            "name": group.name,
            "skipped": None,
            "n_donors": len(donors),
            "n_rows": int(quality.cells.sum()),
            "removed": {
                "cells": dict(quality.removed),
                "donors": {"few_cells": lost} if lost else {},
            },
        }
        return FittedGroup(
            number, np.where(quality.status == "ok", placed, quality.status), record, donors
        )

    def _estimate(
        self, fitted: FittedGroup, moments: DonorMoments, kinship: Floats | None
    ) -> FittedGroup:
        genes = np.flatnonzero(fitted.status == "ok")
        model, fitted.status[genes] = LinearFit.estimate(
            moments, kinship, fewest_donors=FEWEST_DONORS, workers=self._job.workers
        )
        fitted.columns["n_donors"] = np.full(len(fitted.status), len(fitted.donors))
        fitted.columns["n_donors"][genes] = (~np.isnan(moments.means)).sum(axis=1)
        genes = np.flatnonzero(fitted.status == "ok")
        if len(genes) == 0:
            return fitted.skip(_why_no_genes(fitted.status))
        donor_ids = self._study.roster.donors[fitted.donors].to_numpy()
        self._store.save_fit(
            fitted.number, GroupFit(donor_ids, genes, self._genome.tss[genes], model)
        )
        fitted.scores_nbytes = model.scores_nbytes
        fitted.columns["variance_ratio"] = np.full(len(fitted.status), np.nan)
        fitted.columns["variance_ratio"][genes] = model.ratio
        if self._study.rules.are_cells:
            fitted.columns["batch_suspect"] = fitted.columns["variance_ratio"] > _BATCH_RATIO
        return fitted


def _why_no_genes(status: Array) -> str:
    reason, count = Counter(status).most_common(1)[0]
    hint = "; see --min-gene-cells and --no-qc" if reason.startswith("detected") else ""
    return f"no gene is left ({count:,} have the status {reason}{hint})"
