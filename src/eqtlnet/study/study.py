"""The study: everything that is known once the inputs are joined and filtered."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.depth import FEWEST_GENES, corrected_depth
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.normalise import Cells
from eqtlnet.expression.normalisr import Library
from eqtlnet.expression.scale import Scale
from eqtlnet.expression.totals import cell_totals, gene_sums
from eqtlnet.io.expression import Expression
from eqtlnet.options import flag
from eqtlnet.settings import Settings
from eqtlnet.study.anonymity import without_ids
from eqtlnet.study.cells import LoadedCells
from eqtlnet.study.design import Design, build_design
from eqtlnet.study.quality import CELL_FILTERS, RARELY_DETECTED, QualityControl, Rules
from eqtlnet.study.roster import Roster
from eqtlnet.study.values import COUNTER_SUMMARIES, Treatment, choose_treatment

DEPTH = "depth"
SEX = "sex from X"
# The shares of their variance that the given covariates must leave, for these to be added. A given
# sex that is wrong in one donor of twenty leaves a fifth.
_LEAST_NEW_DEPTH = 0.02
_LEAST_NEW_SEX = 0.25
_ENOUGH_GENES = 3 * FEWEST_GENES
_MOST_SAMPLES_EACH = 10  # a table with more for each donor is one of cells


@dataclass(frozen=True)
class Group:
    """Cells that are analysed together. ``rows`` are its rows of the expression, before filters."""

    name: str
    rows: Indices
    matrix: CellMatrix
    quality: QualityControl


@dataclass(frozen=True)
class Study:
    """Donors, groups and their cells. A model takes a group's ``cells``, and never sees an id."""

    roster: Roster
    groups: list[Group]
    rules: Rules
    treatment: Treatment
    source: str

    @property
    def model(self) -> str:
        return self.treatment.model

    @property
    def normalization(self) -> str:
        return self.treatment.normalization

    def donors(self, group: Group) -> Indices:
        """Return the places in the roster of the donors that the filters left."""
        return np.unique(self.roster.donor[group.rows[group.quality.cells]])

    def batches(self, group: Group) -> Indices | None:
        """Number the kept cells' batches, if there are several."""
        if self.roster.batch is None:
            return None
        codes = self.roster.cell_covariates[self.roster.batch].cat.codes.to_numpy()
        batch = np.unique(codes[group.rows[group.quality.cells]], return_inverse=True)[1]
        return batch if batch.any() else None

    def cells(self, group: Group, *, random_batch: bool, workers: Workers) -> tuple[Cells, Design]:
        """Return the group's kept cells as a model takes them, and their design."""
        roster, quality = self.roster, group.quality
        kept, genes = quality.cells, quality.status == "ok"
        rows, donors = group.rows[kept], self.donors(group)
        donor = np.searchsorted(donors, roster.donor[rows]).astype(np.int32)
        by_cell = roster.cell_covariates.iloc[rows]
        if random_batch and roster.batch:
            by_cell = by_cell.drop(columns=roster.batch)
        design = build_design(by_cell, roster.donor_covariates.iloc[donors], donor)
        design = without_ids(design, roster.donors)
        if roster.has_one_x is not None:
            sex = roster.has_one_x[donors][donor].astype(float)
            if design.unexplained_share(sex) > _LEAST_NEW_SEX:
                design = design.extended([(SEX, SEX, sex)])
        if self.treatment.depth_is_covariate:
            design = self._with_depth(design, group, workers)
        covariates = design.matrix
        if roster.states:  # their effects are what is to be modelled, so they are not removed
            covariates = np.delete(covariates, design.places(roster.states), axis=1)
        unfiltered = group.matrix.keep_cells(kept)
        matrix = unfiltered.keep_genes(genes)
        unfiltered = unfiltered.keep_genes(quality.status != "counter_summary")
        depth, library = self._depth(group, matrix, donor, workers)
        detecting = quality.cells_detecting[genes]
        return Cells(matrix, unfiltered, donor, covariates, depth, library, detecting), design

    def _depth(
        self, group: Group, matrix: CellMatrix, donor: Indices, workers: Workers
    ) -> tuple[Floats | None, Library]:
        """Return the kept cells' depth, and what Normalisr takes for it."""
        quality = group.quality
        kept = quality.cells
        if not self.treatment.divides_by_depth or self.rules.settings.depth == "none":
            return None, Library(None, None)
        if self.roster.depth is not None:
            depth = self.roster.depth[group.rows[kept]]
            return depth, Library(depth, None)
        reads, detected = quality.reads[kept], quality.detected[kept]
        if self._takes_totals:
            return quality.library[kept], Library(reads, detected)
        totals = reads
        if matrix.shape[1] < _ENOUGH_GENES:  # in a group of few cells, the filters leave few genes
            is_measured = np.isin(quality.status, ["ok", *RARELY_DETECTED])
            matrix = group.matrix.keep_cells(kept).keep_genes(is_measured)
            totals = quality.library[kept]
        if matrix.shape[1] < FEWEST_GENES:
            raise InputError(
                f"{self.source}: depth cannot be told from expression in {matrix.shape[1]} genes "
                f"of {group.name!r}; give all genes, a column of library sizes in --depth, or "
                "--depth none for corrected counts"
            )
        depth = corrected_depth(matrix, donor, totals, workers)
        return depth, Library(reads, detected, correction=depth / reads)

    @property
    def _takes_totals(self) -> bool:
        """Published methods start from the rows' totals; TMM and VST then correct them."""
        settings = self.rules.settings
        is_published = getattr(settings, "method", "slopes") != "slopes"
        return is_published or settings.depth == "total" or settings.normalize in ("tmm", "vst")

    def _with_depth(self, design: Design, group: Group, workers: Workers) -> Design:
        """Add the log of the given library sizes, or else the sum of the genes with no gaps."""
        kept = group.quality.cells
        if self.roster.depth is not None:
            return design.extended([(DEPTH, DEPTH, np.log(self.roster.depth[group.rows[kept]]))])
        matrix = group.matrix.keep_cells(kept).keep_genes(group.quality.status == "ok")
        sums = gene_sums(matrix, np.zeros(matrix.shape[0], np.int32), workers=workers).by_donor
        level = cell_totals(matrix.keep_genes(np.isfinite(sums[:, 0])), workers)[1]
        # Where the covariates hold depth already, what is left of the sum is the genes' own.
        if design.unexplained_share(level) < _LEAST_NEW_DEPTH:
            return design
        return design.extended([(DEPTH, DEPTH, level)])


def build_study(
    expression: Expression,
    roster: Roster,
    loaded: LoadedCells,
    *,
    settings: Settings,
    workers: Workers,
) -> Study:
    """Choose the model and normalisation, and run quality control in every group."""
    is_repeated = not roster.one_row_per_donor
    rows_each = (roster.group >= 0).sum() / len(roster.donors) / len(roster.group_names)
    are_cells = is_repeated and not (expression.is_table and rows_each <= _MOST_SAMPLES_EACH)
    treatment = choose_treatment(
        expression,
        loaded,
        are_cells=are_cells,
        has_library_sizes=roster.depth is not None,
        settings=settings,
        workers=workers,
    )
    needs_reads = treatment.divides_by_depth and roster.depth is None and settings.depth != "none"
    rules = Rules(settings, are_cells, treatment.scale is Scale.COUNTS, needs_reads)
    is_normalisr = treatment.normalization == "normalisr"
    groups = []
    for number, (name, rows) in enumerate(zip(roster.group_names, loaded.rows, strict=True)):
        status: Array = np.full(len(expression.gene_ids), "ok", object)
        # A sample can be left out of one gene's test. A cell cannot: genes share covariate sums.
        if is_repeated or is_normalisr or treatment.model != "linear" or roster.states:
            status[loaded.has_missing[number]] = "missing_values"
        status[loaded.has_infinite[number]] = "infinite_values"
        status[expression.gene_ids.isin(COUNTER_SUMMARIES)] = "counter_summary"
        matrix = loaded.matrices[number]
        depth = None if roster.depth is None else roster.depth[rows]
        quality = QualityControl(
            matrix, roster.donor[rows], status, depth=depth, rules=rules, workers=workers
        )
        groups.append(Group(name, rows, matrix, quality))
    _require_most_cells(groups, expression.source, settings)
    return Study(roster, groups, rules, treatment, expression.source)


def _require_most_cells(groups: list[Group], source: str, settings: Settings) -> None:
    removed: Counter[str] = sum((group.quality.removed for group in groups), Counter())
    total = sum(len(group.rows) for group in groups)
    if 2 * removed.total() <= total:
        return
    reason, count = removed.most_common(1)[0]
    if reason not in CELL_FILTERS:
        raise InputError(
            f"{source}: {count:,} of {total:,} rows have no reads; give library sizes in --depth, "
            "or --depth none for corrected counts"
        )
    setting = CELL_FILTERS[reason]
    raise InputError(
        f"{source}: quality control would remove {removed.total():,} of {total:,} cells, "
        f"{count:,} of them by {flag(setting)} {getattr(settings, setting)}; lower that, or use "
        "--no-qc"
    )
