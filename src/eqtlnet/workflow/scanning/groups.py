"""A group as a model takes it: its cells, covariates, genotype PCs and hidden factors.

`GroupRunner` takes the groups in turn. It hands each to the analysis as a `PreparedGroup`, which
holds the cells, and afterwards keeps only the group's small `GroupOutcome`.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.factors import hidden_factors
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.expression.normalise import GroupCells, Normaliser
from eqtlnet.models.glmm.blocks import GeneBlockRunner
from eqtlnet.models.glmm.units import Units
from eqtlnet.results.record import GroupRecord
from eqtlnet.study.design import Design, RawColumn
from eqtlnet.study.population.structure import StructureAdjustment
from eqtlnet.study.study import Group, Study
from eqtlnet.workflow.job import Job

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
