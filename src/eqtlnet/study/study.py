"""The study: everything that is known once the inputs are joined and filtered."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError, examples
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.matrix import CellMatrix
from eqtlnet.expression.normalise import Cells
from eqtlnet.expression.normalisr import Library
from eqtlnet.io.expression import Expression
from eqtlnet.settings import Settings, flag
from eqtlnet.study.cells import LoadedCells
from eqtlnet.study.design import Design, build_design
from eqtlnet.study.quality import CELL_FILTERS, QualityControl, Rules
from eqtlnet.study.roster import Roster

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
    model: str
    normalization: str  # for a count model, that of the hidden factors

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

    def cells(self, group: Group, *, random_batch: bool) -> tuple[Cells, Design]:
        roster, quality = self.roster, group.quality
        kept, genes = quality.cells, quality.status == "ok"
        rows, donors = group.rows[kept], self.donors(group)
        donor = np.searchsorted(donors, roster.donor[rows]).astype(np.int32)
        by_cell = roster.cell_covariates.iloc[rows]
        if random_batch and roster.batch:
            by_cell = by_cell.drop(columns=roster.batch)
        design = build_design(by_cell, roster.donor_covariates.iloc[donors], donor)
        covariates = design.matrix
        if roster.states:  # their effects are what is to be modelled, so they are not removed
            covariates = np.delete(covariates, design.places(roster.states), axis=1)
        if roster.depth is not None:
            depth, library = roster.depth[rows], Library(roster.depth[rows], None)
        elif self.rules.needs_reads:
            depth = quality.library[kept]
            library = Library(quality.reads[kept], quality.detected[kept])
        else:
            depth, library = None, Library(None, None)
        unfiltered = group.matrix.keep_cells(kept)
        matrix, detecting = unfiltered.keep_genes(genes), quality.cells_detecting[genes]
        return Cells(matrix, unfiltered, donor, covariates, depth, library, detecting), design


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
    model = _model(expression, loaded, settings)
    method = _normalization(expression, loaded, are_cells, settings)
    divides = method != "none" and (loaded.are_counts or method != "rank")
    rules = Rules(settings, are_cells, loaded.are_counts, divides and settings.depth is None)
    groups = []
    for number, (name, rows) in enumerate(zip(roster.group_names, loaded.rows, strict=True)):
        status: Array = np.full(len(expression.gene_ids), "ok", object)
        # A sample can be left out of one gene's test. A cell cannot: genes share covariate sums.
        if is_repeated or method == "normalisr" or model != "linear" or roster.states:
            status[loaded.has_missing[number]] = "missing_values"
        status[loaded.has_infinite[number]] = "infinite_values"
        matrix = loaded.matrices[number]
        quality = QualityControl(matrix, roster.donor[rows], status, rules=rules, workers=workers)
        groups.append(Group(name, rows, matrix, quality))
    _require_most_cells(groups, expression.source, settings)
    return Study(roster, groups, rules, model, method)


def _model(expression: Expression, loaded: LoadedCells, settings: Settings) -> str:
    if getattr(settings, "method", None) == "airqtl":
        return "linear"
    if settings.model == "auto":
        return "count" if loaded.are_counts and settings.normalize == "auto" else "linear"
    if settings.model != "linear" and not loaded.are_counts:
        raise not_counts(expression, f"--model {settings.model}")
    return settings.model


def not_counts(expression: Expression, option: str) -> InputError:
    layers = expression.layers_of_counts()
    hint = f"counts are in --layer {examples(layers, 9)}" if layers else "it holds no other counts"
    return InputError(
        f"{expression.source}: {option} needs raw counts, but has values that are negative or not "
        f"whole; {hint}"
    )


def _normalization(
    expression: Expression, loaded: LoadedCells, are_cells: bool, settings: Settings
) -> str:
    method, corrected = settings.normalize, settings.depth == "none"
    if method == "auto":
        if not loaded.are_counts:
            return "none"
        if are_cells and getattr(settings, "method", None) == "nathan":
            return "log1p"
        return "normalisr" if are_cells else "log1p" if corrected else "tmm"
    if method in ("normalisr", "tmm", "vst") and not loaded.are_counts:
        raise not_counts(expression, f"--normalize {method}")
    if method == "log1p" and loaded.has_negative:
        raise InputError(f"{expression.source}: has negative values, so log1p cannot apply")
    if method in ("tmm", "vst") and (are_cells or corrected):
        raise InputError(
            f"--normalize {method} is for samples, not cells, and not with --depth none"
        )
    return method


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
