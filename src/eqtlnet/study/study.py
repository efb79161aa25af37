"""Assembles the `Study`: everything that is known once the inputs are joined and filtered."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.depth import MIN_GENES_FOR_DEPTH, corrected_depth
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.normalise import GroupCells
from eqtlnet.expression.normalisr import LibraryStats
from eqtlnet.expression.totals import cell_totals, gene_sums
from eqtlnet.expression.value_scale import ValueScale
from eqtlnet.io.expression import Expression
from eqtlnet.models.protocol import Model
from eqtlnet.options import flag
from eqtlnet.settings import Settings
from eqtlnet.study.anonymity import anonymise_design
from eqtlnet.study.design import Design, build_design
from eqtlnet.study.joining.metadata import StudyMetadata
from eqtlnet.study.measurements.loading import LoadedCells
from eqtlnet.study.measurements.model_choice import COUNTER_SUMMARY_ROWS, ModelChoice, choose_model
from eqtlnet.study.measurements.quality_control import (
    CELL_FILTER_SETTINGS,
    RARELY_DETECTED_STATUSES,
    FilterRules,
    QualityControl,
)

# The names of the two covariates that a study may add to the user's.
DEPTH_COVARIATE = "depth"
SEX_COVARIATE = "sex from X"
# Each is added only if the user's covariates leave this fraction of its variance unexplained. A
# recorded sex that is wrong in one donor of twenty leaves a fifth, and so still counts as sex. The
# limit for depth was chosen by judgement, not tuned.
_MIN_UNEXPLAINED_DEPTH = 0.02
_MIN_UNEXPLAINED_SEX = 0.25
# If fewer genes pass the filters, as in a group of few cells, size factors also use the rarely
# detected genes. The margin over the bare minimum was chosen by judgement, not tuned.
_MIN_FILTERED_GENES_FOR_DEPTH = 3 * MIN_GENES_FOR_DEPTH
# A table with more rows per donor and group holds cells, not replicates. Chosen by judgement.
_MAX_SAMPLES_PER_DONOR = 10


@dataclass(frozen=True)
class Group:
    """Cells that are analysed together, such as those of one cell type."""

    name: str
    rows: Indices  # its rows in the expression file, before quality control
    matrix: CellMatrix  # (those rows, all genes)
    quality: QualityControl  # which of those rows and genes pass

    @property
    def filtered_rows(self) -> Indices:
        """The rows in the expression file of the cells that pass quality control."""
        return self.rows[self.quality.is_cell_kept]


@dataclass(frozen=True)
class Study:
    """The donors, groups and cells to analyse. A model gets a group's arrays, and sees no id."""

    metadata: StudyMetadata
    groups: list[Group]
    filter_rules: FilterRules
    model_choice: ModelChoice
    source: str  # names the expression in messages

    @property
    def model(self) -> Model:
        return self.model_choice.model

    @property
    def normalization(self) -> str:
        return self.model_choice.normalization

    def donor_indices(self, group: Group) -> Indices:
        """Return the ascending indices of the study's donors who have cells left in the group."""
        return np.unique(self.metadata.donor_index[group.filtered_rows])

    def batch_indices(self, group: Group) -> Indices | None:
        """Return each filtered cell's batch, numbered from 0, or None unless there are several."""
        if self.metadata.batch_name is None:
            return None
        codes = self.metadata.cell_covariates[self.metadata.batch_name].cat.codes.to_numpy()
        _, batch_index = np.unique(codes[group.filtered_rows], return_inverse=True)
        return batch_index if batch_index.any() else None

    def model_input(
        self, group: Group, *, is_batch_random: bool, workers: Workers
    ) -> tuple[GroupCells, Design]:
        """Return the group's filtered cells as a model takes them, and their design.

        A batch that will get a random intercept is left out of the design.
        """
        quality = group.quality
        donors = self.donor_indices(group)
        donor_index = np.searchsorted(donors, self.metadata.donor_index[group.filtered_rows])
        donor_index = donor_index.astype(np.int32)
        design = self._covariate_design(group, donors, donor_index, is_batch_random)
        if self.model_choice.has_depth_covariate:
            design = self._add_depth_covariate(design, group, workers)
        covariates = design.matrix
        if self.metadata.state_names:
            # The states' effects are what is to be modelled, so normalisation must not remove them.
            covariates = np.delete(
                covariates, design.column_indices(self.metadata.state_names), axis=1
            )

        is_gene_kept = quality.gene_status == "ok"
        cell_matrix = group.matrix.keep_cells(quality.is_cell_kept)
        matrix = cell_matrix.keep_genes(is_gene_kept)
        all_genes = cell_matrix.keep_genes(quality.gene_status != "counter_summary")
        depth, library = self._sequencing_depth(group, matrix, donor_index, workers)
        n_cells_detecting = quality.n_cells_detecting[is_gene_kept]
        cells = GroupCells(
            matrix, all_genes, donor_index, covariates, depth, library, n_cells_detecting
        )
        return cells, design

    def _covariate_design(
        self, group: Group, donors: Indices, donor_index: Indices, is_batch_random: bool
    ) -> Design:
        """Return the design of the user's covariates, and of inferred sex unless they hold it."""
        metadata = self.metadata
        by_cell = metadata.cell_covariates.iloc[group.filtered_rows]
        if is_batch_random and metadata.batch_name:
            by_cell = by_cell.drop(columns=metadata.batch_name)
        design = build_design(by_cell, metadata.donor_covariates.iloc[donors], donor_index)
        design = anonymise_design(design, metadata.donor_ids)
        if metadata.has_one_x is not None:
            sex = metadata.has_one_x[donors][donor_index].astype(float)
            if design.unexplained_fraction(sex) > _MIN_UNEXPLAINED_SEX:
                design = design.with_columns([(SEX_COVARIATE, SEX_COVARIATE, sex)])
        return design

    def _add_depth_covariate(self, design: Design, group: Group, workers: Workers) -> Design:
        """Add the log of the supplied library sizes, or else each row's sum over complete genes."""
        if self.metadata.depth is not None:
            log_depth = np.log(self.metadata.depth[group.filtered_rows])
            return design.with_columns([(DEPTH_COVARIATE, DEPTH_COVARIATE, log_depth)])
        quality = group.quality
        matrix = group.matrix.keep_cells(quality.is_cell_kept).keep_genes(
            quality.gene_status == "ok"
        )
        # With all rows under one donor, a gene's only sum is NaN if any of its values is missing.
        single_donor = np.zeros(matrix.shape[0], np.int32)
        gene_totals = gene_sums(matrix, single_donor, workers=workers).by_donor[:, 0]
        _, row_sums = cell_totals(matrix.keep_genes(np.isfinite(gene_totals)), workers)
        # Where the covariates hold depth already, what is left of the sum is true expression.
        if design.unexplained_fraction(row_sums) < _MIN_UNEXPLAINED_DEPTH:
            return design
        return design.with_columns([(DEPTH_COVARIATE, DEPTH_COVARIATE, row_sums)])

    def _sequencing_depth(
        self, group: Group, matrix: CellMatrix, donor_index: Indices, workers: Workers
    ) -> tuple[Floats | None, LibraryStats]:
        """Return the filtered cells' depth, if values are divided by it, and Normalisr's measures.

        ``matrix`` holds the cells and genes that pass quality control.
        """
        if not self.model_choice.divides_by_depth or self.filter_rules.settings.depth == "none":
            return None, LibraryStats(None, None)
        if self.metadata.depth is not None:
            depth = self.metadata.depth[group.filtered_rows]
            return depth, LibraryStats(depth, None)
        quality = group.quality
        n_reads = quality.n_reads[quality.is_cell_kept]
        n_detected_genes = quality.n_detected_genes[quality.is_cell_kept]
        if self._uses_row_totals:
            return quality.library_size[quality.is_cell_kept], LibraryStats(
                n_reads, n_detected_genes
            )
        row_totals = n_reads
        if matrix.shape[1] < _MIN_FILTERED_GENES_FOR_DEPTH:
            is_expressed = np.isin(quality.gene_status, ["ok", *RARELY_DETECTED_STATUSES])
            matrix = group.matrix.keep_cells(quality.is_cell_kept).keep_genes(is_expressed)
            row_totals = quality.library_size[quality.is_cell_kept]
        if matrix.shape[1] < MIN_GENES_FOR_DEPTH:
            raise InputError(
                f"{self.source}: depth cannot be told from expression in {matrix.shape[1]} genes "
                f"of {group.name!r}; give all genes, a column of library sizes in --depth, or "
                "--depth none for corrected counts"
            )
        depth = corrected_depth(matrix, donor_index, row_totals, workers)
        return depth, LibraryStats(n_reads, n_detected_genes, depth_correction=depth / n_reads)

    @property
    def _uses_row_totals(self) -> bool:
        """Whether depth is each row's total, rather than the default size factors.

        Published methods start from the totals, and TMM and VST apply their own correction.
        """
        settings = self.filter_rules.settings
        is_published = getattr(settings, "method", "slopes") != "slopes"
        return is_published or settings.depth == "total" or settings.normalize in ("tmm", "vst")


def build_study(
    expression: Expression,
    metadata: StudyMetadata,
    loaded: LoadedCells,
    *,
    settings: Settings,
    workers: Workers,
) -> Study:
    """Choose the model and normalisation, and run quality control in every group."""
    has_repeated_donors = not metadata.has_one_row_per_donor
    is_single_cell = has_repeated_donors and not _is_table_of_samples(expression, metadata)
    has_library_sizes = metadata.depth is not None
    choice = choose_model(
        expression,
        loaded,
        is_single_cell=is_single_cell,
        has_library_sizes=has_library_sizes,
        settings=settings,
        workers=workers,
    )
    needs_reads = choice.divides_by_depth and not has_library_sizes and settings.depth != "none"
    has_counts = choice.scale is ValueScale.COUNTS
    rules = FilterRules(settings, is_single_cell, has_counts, needs_reads)
    # A sample can be left out of one gene's test. A cell cannot: genes share covariate sums.
    needs_complete_genes = (
        has_repeated_donors
        or choice.normalization == "normalisr"
        or choice.model.takes_counts
        or bool(metadata.state_names)
    )
    groups = []
    for index, (name, rows) in enumerate(zip(metadata.group_names, loaded.rows, strict=True)):
        gene_status = _initial_gene_status(expression, loaded, index, needs_complete_genes)
        matrix = loaded.matrices[index]
        depth = None if metadata.depth is None else metadata.depth[rows]
        quality = QualityControl(
            matrix,
            metadata.donor_index[rows],
            gene_status,
            depth=depth,
            rules=rules,
            workers=workers,
        )
        groups.append(Group(name, rows, matrix, quality))
    _require_most_cells_pass(groups, expression.source, settings)
    return Study(metadata, groups, rules, choice, expression.source)


def _is_table_of_samples(expression: Expression, metadata: StudyMetadata) -> bool:
    """Tell whether the expression is a table with few enough rows per donor to be replicates."""
    n_rows = (metadata.group_index >= 0).sum()
    rows_per_donor = n_rows / len(metadata.donor_ids) / len(metadata.group_names)
    return expression.is_table and bool(rows_per_donor <= _MAX_SAMPLES_PER_DONOR)


def _initial_gene_status(
    expression: Expression, loaded: LoadedCells, group_index: int, needs_complete_genes: bool
) -> Array:
    """Return "ok" for each gene, or the reason why a group cannot use it whatever the filters."""
    status = np.full(len(expression.gene_ids), "ok", object)
    if needs_complete_genes:
        status[loaded.flags.has_missing[group_index]] = "missing_values"
    status[loaded.flags.has_infinite[group_index]] = "infinite_values"
    status[expression.gene_ids.isin(COUNTER_SUMMARY_ROWS)] = "counter_summary"
    return status


def _require_most_cells_pass(groups: list[Group], source: str, settings: Settings) -> None:
    """Stop if quality control removes over half of the cells, and name the filter most to blame."""
    n_removed: Counter[str] = sum((group.quality.n_cells_removed for group in groups), Counter())
    n_cells = sum(len(group.rows) for group in groups)
    if 2 * n_removed.total() <= n_cells:
        return
    reason, count = n_removed.most_common(1)[0]
    if reason not in CELL_FILTER_SETTINGS:
        raise InputError(
            f"{source}: {count:,} of {n_cells:,} rows have no reads; give library sizes in "
            "--depth, or --depth none for corrected counts"
        )
    setting = CELL_FILTER_SETTINGS[reason]
    raise InputError(
        f"{source}: quality control would remove {n_removed.total():,} of {n_cells:,} cells, "
        f"{count:,} of them by {flag(setting)} {getattr(settings, setting)}; lower that, or use "
        "--no-qc"
    )
