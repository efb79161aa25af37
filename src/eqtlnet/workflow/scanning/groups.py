"""Makes each group ready for a model: its cells, covariates, ancestry and factors."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.factors import hidden_factors
from eqtlnet.expression.moments import DonorMoments, varies_within_donors
from eqtlnet.expression.normalise import GroupCells, Normaliser
from eqtlnet.models.glmm.blocks import GeneBlockRunner
from eqtlnet.models.glmm.units import Units
from eqtlnet.models.protocol import MIN_DF, MIN_DONORS
from eqtlnet.results.record import GroupRecord
from eqtlnet.study.design import Design, max_design_width
from eqtlnet.study.population.relatedness import Relatedness
from eqtlnet.study.population.structure import StructureAdjuster, StructureAdjustment
from eqtlnet.study.study import Group, Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

ANCESTRY, FACTOR, DEPTH = "genotype PC", "factor", "ln depth"


@dataclass
class GroupOutcome:
    """What stays in memory of a group: each input gene's status, and its part of ``run.json``."""

    number: int
    status: Array
    record: GroupRecord
    donors: Indices
    scores_nbytes: int = 0
    columns: dict[str, Array] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)  # of tables' parts, from `interact`

    @property
    def name(self) -> str:
        return self.record["name"]

    def skip(self, reason: str) -> None:
        self.record["skipped"] = reason
        self.status[self.status == "ok"] = "group_skipped"

    def skip_for_lack_of_genes(self) -> None:
        reason, count = Counter(self.status).most_common(1)[0]
        hint = "; see --min-gene-cells and --no-qc" if reason.startswith("detected") else ""
        self.skip(f"no gene is left ({count:,} have the status {reason}{hint})")

    def set_columns(self, genes: Indices, columns: dict[str, Floats]) -> None:
        for name, values in columns.items():
            self.columns.setdefault(name, np.full(len(self.status), np.nan))[genes] = values


@dataclass(frozen=True)
class PreparedGroup:
    """A group with enough donors and genes. ``outcome`` is where its outcome goes."""

    outcome: GroupOutcome
    group: Group
    study: Study
    cells: GroupCells
    design: Design
    donor_design: Floats  # the donors' own columns of the design
    structure: StructureAdjustment
    is_batch_random: bool
    job: Job

    @cached_property
    def measured_genes(self) -> Indices:
        """The input genes that are the columns of the cells' matrix."""
        return np.flatnonzero(self.group.quality.gene_status == "ok")

    @cached_property
    def genes_to_fit(self) -> Indices:
        """The columns to fit. Genes that cannot be placed still count towards depth and factors."""
        return np.flatnonzero(self.outcome.status[self.measured_genes] == "ok")

    @cached_property
    def normaliser(self) -> Normaliser:
        return self._normaliser(self.study.normalization)

    @cached_property
    def moments(self) -> DonorMoments:
        return self.normaliser.moments()

    @cached_property
    def donor_covariates(self) -> list[tuple[str, str, Floats]]:
        """Genotype PCs and hidden factors: each one's kind, name and values."""
        found, count = {ANCESTRY: self.structure.pcs}, self.job.settings.factors
        if count:
            found[FACTOR] = hidden_factors(
                self.moments, np.hstack([self.donor_design, *found.values()]), count
            )
        return [
            (kind, f"{kind} {k + 1}", column)
            for kind, columns in found.items()
            for k, column in enumerate(columns.T)
        ]

    @property
    def kinship(self) -> Floats | None:
        return self.structure.kinship

    @property
    def workers(self) -> Workers:
        return self.job.workers

    def adjusted_moments(self) -> DonorMoments:
        """Return the moments of the genes to fit, with genotype PCs and factors as covariates.

        The covariates' names, and how many donors have each gene, are noted for the results.
        """
        moments = self.moments.select(self.genes_to_fit)
        added = self.donor_covariates
        if added:
            moments = moments.with_donor_covariates(
                np.column_stack([values for *_, values in added])
            )
        self.outcome.record["covariates"] = self.design.names + [name for _, name, _ in added]
        n_donors = np.full(len(self.outcome.status), len(self.outcome.donors))
        n_donors[self.measured_genes[self.genes_to_fit]] = (~np.isnan(moments.means)).sum(axis=1)
        self.outcome.columns["n_donors"] = n_donors
        return moments

    def gene_blocks(self) -> GeneBlockRunner:
        """Return the genes under the study's mixed model, with depth and random batches."""
        blocks, _ = self.mixed_model(
            self.design, self.study.batch_indices(self.group), with_depth=True
        )
        return blocks

    def mixed_model(
        self, design: Design, batch: Indices | None, *, with_depth: bool
    ) -> tuple[GeneBlockRunner, Design]:
        """Return the genes under the study's model, and the design with all that it gains."""
        cells, model, workers = self.cells, self.study.model, self.job.workers
        added, offset = [], np.zeros(len(cells.donor))
        if with_depth and (depth := cells.depth) is not None:
            added.append((DEPTH, DEPTH, np.log(depth)))
            # With a free coefficient beside it, the offset only brings the first guess close.
            if model.takes_counts:
                offset += np.log(depth / depth.mean())
        added += [(kind, name, values[cells.donor]) for kind, name, values in self.donor_covariates]
        design = design.with_columns(added)
        self.outcome.record["covariates"] = design.names
        units = Units.from_design(design.matrix, cells.donor, batch=batch, offset=offset)
        normaliser = self._normaliser("none") if model.takes_counts else self.normaliser
        memory = self.job.memory.working // 4
        return GeneBlockRunner(
            cells, units, model.family, normaliser, memory, workers, self.outcome.number
        ), design

    def _normaliser(self, method: str) -> Normaliser:
        job = self.job
        return Normaliser(self.cells, method, memory=job.memory.working // 2, workers=job.workers)


class GroupRunner:
    """With ``random_batch``, batches are left out of the design."""

    def __init__(
        self,
        inputs: OpenedInputs,
        study: Study,
        genome: GenotypePanel,
        *,
        is_batch_random: bool,
        job: Job,
    ) -> None:
        self._inputs, self._study, self._job = inputs, study, job
        self._random_batch = is_batch_random
        self._structure = StructureAdjuster(
            Relatedness(
                genome.genotypes, genome.donor_columns, genome.chromosome_numbers, job.workers
            ),
            n_genotype_pcs=job.settings.genotype_pcs,
            kinship_rule=inputs.kinship_rule,
            supplied_kinship=study.metadata.kinship,
        )

    def run(
        self,
        step: str,
        work: Callable[[PreparedGroup, Advance], object],
        *,
        normalise_states: bool = False,
    ) -> list[GroupOutcome]:
        """Do the work on each group that is not skipped. It reports shares of the group as done."""
        groups = self._study.groups
        for group in groups:
            self._job.memory.require(self._working_bytes(group), f"the cells of {group.name!r}")
        fitted = [self._describe(number, group) for number, group in enumerate(groups)]
        with self._job.progress.step(step, sum(len(group.rows) for group in groups)) as advance:

            def done(own: GroupOutcome, group: Group) -> GroupOutcome:
                size = len(group.rows)
                if ready := self._ready(own, group, normalise_states):
                    work(ready, lambda share: advance(share * size))
                else:
                    advance(size)
                return own

            fitted = [
                self._job.workers.once(f"group {own.number}", partial(done, own, group))
                for own, group in zip(fitted, groups, strict=True)
            ]
        if all(group.record["skipped"] for group in fitted):
            largest = max(fitted, key=lambda group: len(group.donors))
            which = f" in any group; in {largest.name!r}," if len(fitted) > 1 else ":"
            raise InputError(
                f"{self._inputs.expression.source}: nothing can be tested{which} "
                f"{largest.record['skipped']}"
            )
        return fitted

    def _working_bytes(self, group: Group) -> int:
        roster = self._study.metadata
        width = max_design_width(roster.cell_covariates, roster.donor_covariates) + 4
        n_genes, n_donors = int((group.quality.gene_status == "ok").sum()), len(roster.donor_ids)
        return 8 * (len(group.rows) * (5 * width + 12) + 4 * n_genes * n_donors + 8 * n_donors**2)

    def _ready(
        self, fitted: GroupOutcome, group: Group, normalise_states: bool
    ) -> PreparedGroup | None:
        donors, settings = fitted.donors, self._job.settings
        if len(donors) < MIN_DONORS:
            fitted.skip(f"it has {len(donors)} donors, and a scan needs {MIN_DONORS}")
        elif not (fitted.status == "ok").any():
            fitted.skip_for_lack_of_genes()
        if fitted.record["skipped"]:
            return None
        cells, design = self._study.model_input(
            group, is_batch_random=self._random_batch, workers=self._job.workers
        )
        if normalise_states:
            cells = replace(cells, covariates=design.matrix)
        a_cell = np.unique(cells.donor, return_index=True)[1]
        own = design.matrix[a_cell][:, ~varies_within_donors(design.matrix, cells.donor)]
        asked = settings.factors + (0 if settings.genotype_pcs == "auto" else settings.genotype_pcs)
        if len(donors) - own.shape[1] - asked - 1 < MIN_DF:
            count = own.shape[1] - 1 + asked
            fitted.skip(f"{count} donor-level covariates are too many for {len(donors)} donors")
            return None
        structure = self._structure.adjust_group(donors, own)
        fitted.record |= {
            "ancestry": structure.record,
            "redundant_covariates": design.dropped_names,
        }
        return PreparedGroup(
            fitted, group, self._study, cells, design, own, structure, self._random_batch, self._job
        )

    def _describe(self, number: int, group: Group) -> GroupOutcome:
        study, quality = self._study, group.quality
        donors, placed = study.donor_indices(group), self._inputs.genes["status"].to_numpy()
        lost = len(np.unique(study.metadata.donor_index[group.rows])) - len(donors)
        record: GroupRecord = {
            "name": group.name,
            "skipped": None,
            "n_donors": len(donors),
            "n_rows": int(quality.is_cell_kept.sum()),
            "removed": {
                "cells": dict(quality.n_cells_removed),
                "donors": {"few_cells": lost} if lost else {},
            },
        }
        return GroupOutcome(
            number,
            np.where(quality.gene_status == "ok", placed, quality.gene_status),
            record,
            donors,
        )
