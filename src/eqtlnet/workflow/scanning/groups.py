"""Prepares each group for a model: its cells, covariates, genotype PCs and hidden factors.

`GroupRunner` takes the groups in turn. It hands each to the analysis as a `PreparedGroup`, which
holds the cells, and afterwards keeps only the group's small `GroupOutcome`.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeAlias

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
from eqtlnet.study.design import Design, RawColumn, max_design_width
from eqtlnet.study.population.relatedness import Relatedness
from eqtlnet.study.population.structure import StructureAdjuster, StructureAdjustment
from eqtlnet.study.study import Group, Study
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.inputs import GenotypePanel, OpenedInputs

# The names of the covariates that are added to the user's.
GENOTYPE_PC = "genotype PC"
_HIDDEN_FACTOR = "factor"
_LOG_DEPTH = "ln depth"


class InferredCovariate(NamedTuple):
    """A donor-level covariate that is estimated from the data."""

    kind: str  # "genotype PC" or "factor"
    name: str  # the kind and a number from 1
    values: Floats  # (donors,)

    def for_cells(self, donor_index: Indices) -> RawColumn:
        """Return the covariate as a column for a design, given each cell's donor."""
        return self.kind, self.name, self.values[donor_index]


@dataclass
class GroupOutcome:
    """What is kept of a group once its cells are released. The analysis fills it in as it goes.

    Attributes
    ----------
    number
        The group's index among the study's groups.
    gene_status
        (input genes,): "ok", or why the gene is not tested in this group.
    record
        The group's part of ``run.json``.
    donors
        The indices of the group's donors among the study's.
    scores_nbytes
        The memory that its donor scores will take in a scan.
    gene_columns
        Its columns of ``genes.parquet``, each with a value per input gene.
    part_files
        The names of the parts of tables that `interact` has written for it.
    """

    number: int
    gene_status: Array
    record: GroupRecord
    donors: Indices
    scores_nbytes: int = 0
    gene_columns: dict[str, Array] = field(default_factory=dict)
    part_files: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.record["name"]

    def skip(self, reason: str) -> None:
        """Mark the group, and its remaining genes, as not analysed."""
        self.record["skipped"] = reason
        self.gene_status[self.gene_status == "ok"] = "group_skipped"

    def skip_for_lack_of_genes(self) -> None:
        """Skip the group, and give the commonest status of its genes as the reason."""
        status, n_genes = Counter(self.gene_status).most_common(1)[0]
        hint = "; see --min-gene-cells and --no-qc" if status.startswith("detected") else ""
        self.skip(f"no gene is left ({n_genes:,} have the status {status}{hint})")

    def set_columns(self, genes: Indices, columns: dict[str, Floats]) -> None:
        """Store some input genes' values of each column. Genes that are never set have NaN."""
        for name, values in columns.items():
            if name not in self.gene_columns:
                self.gene_columns[name] = np.full(len(self.gene_status), np.nan)
            self.gene_columns[name][genes] = values


@dataclass(frozen=True)
class PreparedGroup:
    """A group that has enough donors and genes, with all that a model needs to fit it."""

    outcome: GroupOutcome  # where the analysis notes what it finds
    group: Group
    study: Study
    cells: GroupCells
    design: Design  # by cell, without genotype PCs and hidden factors
    donor_design: Floats  # (donors, k): the design's columns that are constant within donors
    structure: StructureAdjustment  # the genotype PCs, and any kinship
    is_batch_random: bool  # whether batches get random intercepts, and so are not in the design
    job: Job

    @cached_property
    def measured_genes(self) -> Indices:
        """The input genes that pass quality control, which are the columns of the cells' matrix."""
        return np.flatnonzero(self.group.quality.gene_status == "ok")

    @cached_property
    def genes_to_fit(self) -> Indices:
        """The columns of the cells' matrix to fit.

        A gene with no position is not fitted, but still counts towards depth and hidden factors.
        """
        return np.flatnonzero(self.outcome.gene_status[self.measured_genes] == "ok")

    @cached_property
    def normaliser(self) -> Normaliser:
        """The study's normalisation, applied to this group's cells."""
        return self._make_normaliser(self.study.normalization)

    @cached_property
    def moments(self) -> DonorMoments:
        """The moments by donor of the normalised expression of all measured genes."""
        return self.normaliser.moments()

    @cached_property
    def inferred_covariates(self) -> list[InferredCovariate]:
        """The genotype PCs, and then the hidden factors, which are estimated given those PCs."""
        pcs = self.structure.pcs
        covariates = _numbered_covariates(GENOTYPE_PC, pcs)
        n_factors = self.job.settings.factors
        if n_factors:
            factors = hidden_factors(self.moments, np.hstack([self.donor_design, pcs]), n_factors)
            covariates += _numbered_covariates(_HIDDEN_FACTOR, factors)
        return covariates

    @property
    def kinship(self) -> Floats | None:
        return self.structure.kinship

    @property
    def workers(self) -> Workers:
        return self.job.workers

    def adjusted_moments(self) -> DonorMoments:
        """Return the moments of the genes to fit, with genotype PCs and factors as covariates.

        The covariates' names, and the number of donors who have each gene, go into the outcome.
        """
        moments = self.moments.select(self.genes_to_fit)
        inferred = self.inferred_covariates
        if inferred:
            values = np.column_stack([covariate.values for covariate in inferred])
            moments = moments.with_donor_covariates(values)

        outcome = self.outcome
        inferred_names = [covariate.name for covariate in inferred]
        outcome.record["covariates"] = self.design.names + inferred_names
        n_donors = np.full(len(outcome.gene_status), len(outcome.donors))
        n_donors[self.measured_genes[self.genes_to_fit]] = (~np.isnan(moments.means)).sum(axis=1)
        outcome.gene_columns["n_donors"] = n_donors
        return moments

    def gene_blocks(self) -> GeneBlockRunner:
        """Return the genes under the study's mixed model, with depth and random batch effects."""
        batch = self.study.batch_indices(self.group)
        blocks, _ = self.mixed_model(self.design, batch, with_depth=True)
        return blocks

    def mixed_model(
        self, design: Design, batch: Indices | None, *, with_depth: bool
    ) -> tuple[GeneBlockRunner, Design]:
        """Set up the study's mixed model on a design. The covariates' names go into the outcome.

        ``batch`` (cells,) numbers the batches that get random intercepts. ``with_depth`` adds log
        depth as a covariate, if the cells have depths.

        Returns
        -------
        blocks
            Fits the genes, a block at a time.
        design
            The design with log depth, genotype PCs and hidden factors added.
        """
        cells = self.cells
        model = self.study.model
        new_columns: list[RawColumn] = []
        offset = np.zeros(len(cells.donor))
        if with_depth and cells.depth is not None:
            new_columns.append((_LOG_DEPTH, _LOG_DEPTH, np.log(cells.depth)))
            # With a free coefficient beside it, the offset only brings the first guess close.
            if model.takes_counts:
                offset += np.log(cells.depth / cells.depth.mean())
        new_columns += [covariate.for_cells(cells.donor) for covariate in self.inferred_covariates]
        design = design.with_columns(new_columns)
        self.outcome.record["covariates"] = design.names

        units = Units.from_design(design.matrix, cells.donor, batch=batch, offset=offset)
        normaliser = self._make_normaliser("none") if model.takes_counts else self.normaliser
        memory = self.job.memory.working // 4
        blocks = GeneBlockRunner(
            cells, units, model.family, normaliser, memory, self.workers, self.outcome.number
        )
        return blocks, design

    def _make_normaliser(self, method: str) -> Normaliser:
        """Return a normaliser that may use half of the working memory."""
        memory = self.job.memory.working // 2
        return Normaliser(self.cells, method, memory=memory, workers=self.workers)


def _numbered_covariates(kind: str, matrix: Floats) -> list[InferredCovariate]:
    """Return the columns of a matrix (donors, k) as covariates named "kind 1", "kind 2"..."""
    return [
        InferredCovariate(kind, f"{kind} {number}", values)
        for number, values in enumerate(matrix.T, 1)
    ]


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
