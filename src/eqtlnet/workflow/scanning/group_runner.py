"""Takes a study's groups in turn: skips or prepares each, and runs an analysis on it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.expression.moments import varies_within_donors
from eqtlnet.models.protocol import MIN_DF, MIN_DONORS
from eqtlnet.results.record import GroupRecord
from eqtlnet.study.design import max_design_width
from eqtlnet.study.population.relatedness import Relatedness
from eqtlnet.study.population.structure import StructureAdjuster
from eqtlnet.study.study import Group, Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.groups import GroupOutcome, PreparedGroup
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

# Analyses one group, and reports each fraction of that work as it is done.
GroupWork: TypeAlias = Callable[[PreparedGroup, Advance], object]


class GroupRunner:
    """Prepares a study's groups one at a time, and runs an analysis on each.

    With ``is_batch_random``, batches are left out of the designs, to get random intercepts.
    """

    def __init__(
        self,
        inputs: OpenedInputs,
        study: Study,
        panel: GenotypePanel,
        *,
        is_batch_random: bool,
        job: Job,
    ) -> None:
        self._inputs = inputs
        self._study = study
        self._is_batch_random = is_batch_random
        self._job = job
        relatedness = Relatedness(
            panel.genotypes, panel.donor_columns, panel.chromosome_numbers, job.workers
        )
        self._structure_adjuster = StructureAdjuster(
            relatedness,
            n_genotype_pcs=job.settings.genotype_pcs,
            kinship_rule=inputs.kinship_rule,
            supplied_kinship=study.metadata.kinship,
        )

    def run(
        self, step: str, work: GroupWork, *, normalise_states: bool = False
    ) -> list[GroupOutcome]:
        """Do the work on each group that can be analysed, and return the outcomes of all groups.

        ``step`` names the progress bar. With ``normalise_states``, the normalisation takes the
        cell states as covariates too. Each outcome is checkpointed, so a resumed run does not
        repeat a finished group. The study is refused if every group is skipped.
        """
        job = self._job
        groups = self._study.groups
        for group in groups:
            job.memory.require(self._working_bytes(group), f"the cells of {group.name!r}")

        with job.progress.step(step, sum(len(group.rows) for group in groups)) as advance:

            def analyse(number: int, group: Group) -> GroupOutcome:
                """Analyse one group, whose weight in the progress bar is its number of cells."""
                n_cells = len(group.rows)
                outcome = self._initial_outcome(number, group)
                prepared = self._prepare(outcome, group, normalise_states)
                if prepared is None:
                    advance(n_cells)
                else:
                    work(prepared, lambda fraction: advance(fraction * n_cells))
                return outcome

            outcomes = [
                job.workers.run_once(f"group {number}", partial(analyse, number, group))
                for number, group in enumerate(groups)
            ]
        self._require_analysed_group(outcomes)
        return outcomes

    def _working_bytes(self, group: Group) -> int:
        """Return a rough estimate of the memory that fitting a group takes, beside its counts.

        It counts float64 arrays: cells × covariates, genes × donors, and donors × donors.
        """
        metadata = self._study.metadata
        n_covariates = max_design_width(metadata.cell_covariates, metadata.donor_covariates) + 4
        n_genes = int((group.quality.gene_status == "ok").sum())
        n_donors = len(metadata.donor_ids)
        n_cell_values = len(group.rows) * (5 * n_covariates + 12)
        n_donor_values = 4 * n_genes * n_donors + 8 * n_donors**2
        return 8 * (n_cell_values + n_donor_values)

    def _initial_outcome(self, number: int, group: Group) -> GroupOutcome:
        """Return a group's outcome as it stands after quality control."""
        quality = group.quality
        donors = self._study.donor_indices(group)
        n_donors_before = len(np.unique(self._study.metadata.donor_index[group.rows]))
        n_donors_removed = n_donors_before - len(donors)
        record: GroupRecord = {
            "name": group.name,
            "skipped": None,
            "n_donors": len(donors),
            "n_rows": int(quality.is_cell_kept.sum()),
            "removed": {
                "cells": dict(quality.n_cells_removed),
                "donors": {"few_cells": n_donors_removed} if n_donors_removed else {},
            },
        }
        position_status = self._inputs.genes["status"].to_numpy()
        status = np.where(quality.gene_status == "ok", position_status, quality.gene_status)
        return GroupOutcome(number, status, record, donors)

    def _prepare(
        self, outcome: GroupOutcome, group: Group, normalise_states: bool
    ) -> PreparedGroup | None:
        """Return the group ready for a model, or else note why it is skipped and return None."""
        n_donors = len(outcome.donors)
        if n_donors < MIN_DONORS:
            outcome.skip(f"it has {n_donors} donors, and a scan needs {MIN_DONORS}")
            return None
        if not (outcome.gene_status == "ok").any():
            outcome.skip_for_lack_of_genes()
            return None

        cells, design = self._study.model_input(
            group, is_batch_random=self._is_batch_random, workers=self._job.workers
        )
        if normalise_states:
            cells = replace(cells, covariates=design.matrix)
        donor_design = _donor_level_columns(design.matrix, cells.donor)
        n_covariates = self._count_donor_covariates(donor_design)
        residual_df = n_donors - n_covariates - 2  # the intercept and the variant take one each
        if residual_df < MIN_DF:
            outcome.skip(
                f"{n_covariates} donor-level covariates are too many for {n_donors} donors"
            )
            return None

        structure = self._structure_adjuster.adjust_group(outcome.donors, donor_design)
        outcome.record["ancestry"] = structure.record
        outcome.record["redundant_covariates"] = design.dropped_names
        return PreparedGroup(
            outcome=outcome,
            group=group,
            study=self._study,
            cells=cells,
            design=design,
            donor_design=donor_design,
            structure=structure,
            is_batch_random=self._is_batch_random,
            job=self._job,
        )

    def _count_donor_covariates(self, donor_design: Floats) -> int:
        """Count the design's columns but for the intercept, and the requested factors and PCs."""
        settings = self._job.settings
        n_pcs = 0 if settings.genotype_pcs == "auto" else settings.genotype_pcs
        return donor_design.shape[1] - 1 + settings.factors + n_pcs

    def _require_analysed_group(self, outcomes: list[GroupOutcome]) -> None:
        """Refuse a study whose groups were all skipped, and say why the largest was."""
        if not all(outcome.record["skipped"] for outcome in outcomes):
            return
        largest = max(outcomes, key=lambda outcome: len(outcome.donors))
        scope = f" in any group; in {largest.name!r}," if len(outcomes) > 1 else ":"
        raise InputError(
            f"{self._inputs.expression.source}: nothing can be tested{scope} "
            f"{largest.record['skipped']}"
        )


def _donor_level_columns(design: Floats, donor_index: Indices) -> Floats:
    """Return the columns of a design (cells, k) that are constant within donors, by donor."""
    _, first_cells = np.unique(donor_index, return_index=True)
    is_donor_level = ~varies_within_donors(design, donor_index)
    return design[first_cells][:, is_donor_level]
