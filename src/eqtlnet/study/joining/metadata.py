"""Joins cells, donors and covariates by id, before any value of expression is read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.covariates import read_kinship
from eqtlnet.io.expression import Expression
from eqtlnet.io.genotypes.base import GenotypeFile
from eqtlnet.io.tables.columns import are_row_numbers, as_ids, find_column, match_letter_case
from eqtlnet.models.protocol import MIN_DONORS
from eqtlnet.settings import SINGLE_GROUP_NAME, Settings
from eqtlnet.study.design import require_few_levels
from eqtlnet.study.joining.covariates import StateRequest, join_covariates, require_cell_columns
from eqtlnet.study.joining.droplets import find_non_singlets
from eqtlnet.study.joining.exclusions import ExclusionLog


@dataclass(frozen=True)
class StudyMetadata:
    """The donor, group and covariates of each row of the expression.

    A row is called a cell even where it is a bulk sample. Arrays by cell cover every row of the
    file, the excluded ones too. Arrays by donor cover only the donors who are in every input.
    """

    donor_ids: pd.Index  # (donors,) their ids, sorted
    donor_index: Indices  # (cells,) an index into the donors; meaningless for an excluded cell
    group_index: Indices  # (cells,) an index into the group names, or -1 for an excluded cell
    group_names: list[str]
    cell_covariates: pd.DataFrame  # a row per cell
    donor_covariates: pd.DataFrame  # a row per donor
    batch_name: str | None  # the cell covariate that is the batch
    state_names: list[str]  # the cell covariates that are cell states
    depth: Floats | None  # (cells,) the column that --depth names
    kinship: Floats | None  # (donors, donors), if the user supplied it
    n_removed: dict[str, dict[str, int]]  # the number of excluded "cells" and "donors", by reason
    removed_donor_examples: dict[
        str, str
    ]  # a few excluded donors' ids by reason; shown, never stored
    has_one_x: Mask | None = None  # (donors,) once genotypes that show the sexes have been read

    @property
    def has_one_row_per_donor(self) -> bool:
        """Whether no donor has two rows in the same group."""
        is_kept = self.group_index >= 0
        n_donors = len(self.donor_ids)
        if is_kept.sum() > n_donors * len(self.group_names):
            return False
        pair_codes = (
            self.group_index[is_kept].astype(np.int64) * n_donors + self.donor_index[is_kept]
        )
        return pd.Index(pair_codes).is_unique

    def keep_donors(self, is_kept: Mask, reason: str, source: str) -> "StudyMetadata":
        """Exclude the unmarked donors and their cells, and count them under ``reason``."""
        n_donors_removed = int((~is_kept).sum())
        if is_kept.sum() < MIN_DONORS:
            raise InputError(
                f"{source}: {n_donors_removed} of {len(is_kept)} donors have "
                f"{reason.replace('_', ' ')}, and a scan needs {MIN_DONORS}"
            )
        is_cell_removed = (self.group_index >= 0) & ~is_kept[self.donor_index]
        n_removed = {
            "cells": self.n_removed["cells"] | {reason: int(is_cell_removed.sum())},
            "donors": self.n_removed["donors"] | {reason: n_donors_removed},
        }
        return replace(
            self,
            donor_ids=self.donor_ids[is_kept],
            donor_index=_renumber_donors(self.donor_index, is_kept),
            group_index=np.where(is_cell_removed, -1, self.group_index),
            donor_covariates=self.donor_covariates[is_kept],
            kinship=None if self.kinship is None else self.kinship[np.ix_(is_kept, is_kept)],
            n_removed=n_removed,
        )


def join_metadata(
    expression: Expression,
    genotypes: GenotypeFile,
    *,
    covariates: TableLike | None,
    kinship: TableLike | None,
    states: StateRequest | None,
    settings: Settings,
) -> StudyMetadata:
    """Join the inputs by id, and exclude the cells and donors that any of them lacks."""
    if len(expression.cells) == 0 or len(expression.gene_ids) == 0:
        raise InputError(f"{expression.source}: has no cells, samples or genes")
    exclusions = _assign_donors(expression, genotypes, settings)
    group_index, group_names = _assign_groups(expression, settings)
    exclusions.exclude_cells(group_index < 0, "no_group")
    joined = join_covariates(expression, exclusions, covariates, states=states, settings=settings)
    depth = _read_depth(expression, exclusions, settings)
    kinship_matrix = None if kinship is None else _join_kinship(kinship, exclusions)
    _require_enough_donors(exclusions, expression.source)

    is_donor_kept = exclusions.donor_has_cells()
    donor_covariates = joined.by_donor[is_donor_kept]
    require_few_levels(joined.by_cell[exclusions.is_cell_kept], donor_covariates)
    return StudyMetadata(
        donor_ids=exclusions.donor_ids[is_donor_kept],
        donor_index=_renumber_donors(exclusions.donor_index, is_donor_kept),
        group_index=np.where(exclusions.is_cell_kept, group_index, -1),
        group_names=group_names,
        cell_covariates=joined.by_cell,
        donor_covariates=donor_covariates,
        batch_name=joined.batch_name,
        state_names=joined.state_names,
        depth=depth,
        kinship=kinship_matrix,
        n_removed=exclusions.n_removed,
        removed_donor_examples=exclusions.donor_examples,
    )


def donor_id_per_row(
    expression: Expression, genotyped_ids: pd.Index, settings: Settings
) -> pd.Index:
    """Return the donor id of each row: the column ``--donor``, or else the row's own name."""
    cells = expression.cells
    is_default_column = settings.donor == Settings.donor
    if is_default_column and settings.donor not in cells.columns:
        row_ids = as_ids(cells.index)
        if expression.is_table:
            return row_ids
        if row_ids.is_unique and row_ids.isin(genotyped_ids).mean() > 0.5:
            return _row_ids_or_column(expression, row_ids, genotyped_ids)
        if cells.columns.empty:
            raise InputError(f"{expression.source}: names no donors; give them in --samples")
    names = require_cell_columns(expression, "donor", settings.donor)
    if len(names) != 1:
        raise InputError("--donor must name one cell column")
    return as_ids(cells[names[0]])


def _row_ids_or_column(
    expression: Expression, row_ids: pd.Index, genotyped_ids: pd.Index
) -> pd.Index:
    """Return the donor ids of rows whose own names are mostly genotyped ids.

    Mere row numbers can match numeric ids by chance, so they give way to a column of donors.
    """
    columns = {name: as_ids(column) for name, column in expression.cells.items()}
    if not are_row_numbers(row_ids) or any(ids.equals(row_ids) for ids in columns.values()):
        return row_ids
    candidates = {
        name: ids
        for name, ids in columns.items()
        if ids.unique().isin(genotyped_ids).sum() > len(ids) / 2
    }
    named_as_ids = [name for name in candidates if find_column([name], "sample_id") is not None]
    if len(named_as_ids) == 1:
        return candidates[named_as_ids[0]]
    if candidates or not row_ids.isin(genotyped_ids).all():
        raise InputError(
            f"{expression.source}: its rows are numbered and not named; say which cell column has "
            f"the donors with --donor (it has {quote_examples(candidates or columns, 12)})"
        )
    return row_ids


def _assign_donors(
    expression: Expression, genotypes: GenotypeFile, settings: Settings
) -> ExclusionLog:
    """Number the donors, and start a log that excludes cells without one genotyped donor."""
    donor_index, ids = pd.factorize(
        donor_id_per_row(expression, genotypes.samples, settings), sort=True
    )
    if not ids.isin(genotypes.samples).any():
        # Letter case is ignored only if nothing matches with it. Respelling can change the order.
        ids = match_letter_case(ids, genotypes.samples)
        donor_index = np.argsort(ids.argsort())[donor_index]
        ids = ids.sort_values()
    _require_shared_donors(ids, genotypes, expression.source)

    exclusions = ExclusionLog(ids, donor_index)
    is_ambiguous = np.isin(np.arange(len(expression.cells)), expression.ambiguous_rows)
    exclusions.exclude_cells(is_ambiguous, "ambiguous_barcode")
    label_columns = [settings.donor, *require_cell_columns(expression, "by", settings.by)]
    is_non_singlet = find_non_singlets(expression.cells, ignored_columns=label_columns)
    exclusions.exclude_cells(is_non_singlet, "not_a_singlet")
    exclusions.exclude_donors(ids == "", "no_donor")
    exclusions.exclude_donors(~ids.isin(genotypes.samples), "no_genotypes")
    return exclusions


def _require_shared_donors(ids: pd.Index, genotypes: GenotypeFile, source: str) -> None:
    """Refuse an expression file none of whose donor ids is genotyped."""
    if ids.isin(genotypes.samples).any():
        return
    has_family_prefix = any(
        sample.partition("_")[2] in ids for sample in genotypes.samples if "_" in sample
    )
    hint = "; those look like FID_IID" if has_family_prefix else ""
    raise InputError(
        f"no donor id in {source} ({quote_examples(ids)}) is in {genotypes.source} "
        f"({quote_examples(genotypes.samples)}){hint}; a table that pairs the ids can be given as "
        "--samples"
    )


def _assign_groups(expression: Expression, settings: Settings) -> tuple[Indices, list[str]]:
    """Return each cell's group index, -1 if a column of ``--by`` is empty, and the group names."""
    column_names = require_cell_columns(expression, "by", settings.by)
    if not column_names:
        return np.zeros(len(expression.cells), np.int32), [SINGLE_GROUP_NAME]
    columns = [as_ids(expression.cells[name]) for name in column_names]
    labels = columns[0]
    for column in columns[1:]:
        labels = labels + " | " + column
    is_labelled = np.all([column != "" for column in columns], axis=0)
    group_index, group_names = pd.factorize(labels.where(is_labelled), sort=True)
    if len(group_names) * MIN_DONORS > len(labels):
        raise InputError(
            f"{expression.source}: --by {settings.by} makes {len(group_names):,} groups of "
            f"{len(labels):,} rows, and a group needs {MIN_DONORS} donors"
        )
    return group_index.astype(np.int32), list(group_names)


def _read_depth(
    expression: Expression, exclusions: ExclusionLog, settings: Settings
) -> Floats | None:
    """Return the column that ``--depth`` names, if any, and exclude the cells without a depth."""
    uses_row_totals = settings.depth == "total" and "total" not in expression.cells
    if settings.depth in (None, "none") or uses_row_totals:
        return None
    name = require_cell_columns(expression, "depth", settings.depth)[0]
    depth = pd.to_numeric(expression.cells[name].astype(object), errors="coerce").to_numpy(float)
    is_usable = np.isfinite(depth) & (depth > 0)
    if 2 * is_usable.sum() < len(depth) or (depth < 0).any():
        raise InputError(f"{expression.source}: --depth column {name!r} must hold positive numbers")
    exclusions.exclude_cells(~is_usable, "no_depth")
    return depth


def _join_kinship(table: TableLike, exclusions: ExclusionLog) -> Floats:
    """Exclude the donors that a kinship table lacks, and return the matrix of those who remain."""
    ids = exclusions.donor_ids
    covered_ids, matrix = read_kinship(table, ids[exclusions.donor_has_cells()])
    exclusions.exclude_donors(~ids.isin(covered_ids), "no_kinship")
    return matrix


def _require_enough_donors(exclusions: ExclusionLog, source: str) -> None:
    """Refuse a study that has too few donors left, and say why the others were excluded."""
    n_donors = exclusions.donor_has_cells().sum()
    if n_donors >= MIN_DONORS:
        return
    losses = "".join(
        f"; {count} had {reason.replace('_', ' ')}"
        for reason, count in exclusions.n_removed["donors"].items()
    )
    raise InputError(
        f"{source}: only {n_donors} donors are in all inputs, and a scan needs {MIN_DONORS}{losses}"
    )


def _renumber_donors(donor_index: Indices, is_donor_kept: Mask) -> Indices:
    """Return each cell's index among the kept donors."""
    new_index = np.cumsum(is_donor_kept) - 1
    return new_index[donor_index].astype(np.int32)
