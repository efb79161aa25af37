"""Joins cells, donors and covariates by id, before any value of expression is read."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, are_row_numbers, as_ids, find_column, respelt
from eqtlnet.io.covariates import read_kinship
from eqtlnet.io.expression import Expression
from eqtlnet.io.genotypes.source import GenotypeFile
from eqtlnet.settings import Settings
from eqtlnet.study.covariates import StateRequest, cell_columns, join_covariates
from eqtlnet.study.design import require_few_levels
from eqtlnet.study.droplets import are_not_singlets
from eqtlnet.study.sieve import Sieve

FEWEST_DONORS = 20
WHOLE_STUDY = "all"


@dataclass(frozen=True)
class Roster:
    """Which donor and group each row of the expression belongs to.

    Attributes
    ----------
    donors
        Sorted ids of those who are in every input.
    donor, group
        Per cell: its place in ``donors`` and ``group_names``. A cell left out has group -1.
    cell_covariates, donor_covariates
        A row per cell, and per donor.
    batch, states
        The names of the cell covariates that have these roles.
    has_one_x
        Per donor, once genotypes that tell the sexes apart have been read.
    removed
        Counts of the cells and donors left out, by reason.
    examples_removed
        Some of those donors' ids. They are for the screen, and are never stored.
    """

    donors: pd.Index
    donor: Indices
    group: Indices
    group_names: list[str]
    cell_covariates: pd.DataFrame
    donor_covariates: pd.DataFrame
    batch: str | None
    states: list[str]
    depth: Floats | None
    kinship: Floats | None
    removed: dict[str, dict[str, int]]
    examples_removed: dict[str, str]
    has_one_x: Mask | None = None

    @property
    def one_row_per_donor(self) -> bool:
        kept = self.group >= 0
        units = self.group[kept].astype(np.int64) * len(self.donors) + self.donor[kept]
        return len(units) <= len(self.donors) * len(self.group_names) and pd.Index(units).is_unique

    def keep_donors(self, is_kept: Mask, reason: str, source: str) -> "Roster":
        """Leave out the other donors and their cells, and count them under ``reason``."""
        if is_kept.sum() < FEWEST_DONORS:
            raise InputError(
                f"{source}: {(~is_kept).sum()} of {len(is_kept)} donors have "
                f"{reason.replace('_', ' ')}, and a scan needs {FEWEST_DONORS}"
            )
        is_lost = (self.group >= 0) & ~is_kept[self.donor]
        counts = {"cells": int(is_lost.sum()), "donors": int((~is_kept).sum())}
        return replace(
            self,
            donors=self.donors[is_kept],
            donor=(np.cumsum(is_kept) - 1)[self.donor].astype(np.int32),
            group=np.where(is_lost, -1, self.group),
            donor_covariates=self.donor_covariates[is_kept],
            kinship=None if self.kinship is None else self.kinship[np.ix_(is_kept, is_kept)],
            removed={kind: self.removed[kind] | {reason: n} for kind, n in counts.items()},
        )


def build_roster(
    expression: Expression,
    genotypes: GenotypeFile,
    *,
    covariates: TableLike | None,
    kinship: TableLike | None,
    states: StateRequest | None,
    settings: Settings,
) -> Roster:
    cells = expression.cells
    if len(cells) == 0 or len(expression.gene_ids) == 0:
        raise InputError(f"{expression.source}: has no cells, samples or genes")
    donor, ids = pd.factorize(donor_ids(expression, genotypes.samples, settings), sort=True)
    if not ids.isin(genotypes.samples).any():
        ids = respelt(ids, genotypes.samples)
        ids, donor = ids.sort_values(), np.argsort(ids.argsort())[donor]
    _require_overlap(ids, genotypes, expression.source)
    sieve = Sieve(ids, donor, np.ones(len(cells), bool))
    sieve.drop(np.isin(np.arange(len(cells)), expression.ambiguous_rows), "ambiguous_barcode")
    roles = [settings.donor, *cell_columns(expression, "by", settings.by)]
    sieve.drop(are_not_singlets(cells, ignored=roles), "not_a_singlet")
    sieve.drop((ids == "")[donor], "no_donor")
    sieve.drop(~ids.isin(genotypes.samples)[donor], "no_genotypes")
    group, group_names = _groups(expression, settings)
    sieve.drop(group < 0, "no_group")
    joined = join_covariates(expression, sieve, covariates, states=states, settings=settings)
    depth = _depth(expression, sieve, settings)
    matrix = None
    if kinship is not None:
        covered, matrix = read_kinship(kinship, ids[sieve.present()])
        sieve.drop(~ids.isin(covered)[donor], "no_kinship")
    present = sieve.present()
    if present.sum() < FEWEST_DONORS:
        losses = "".join(
            f"; {n} had {why.replace('_', ' ')}" for why, n in sieve.removed["donors"].items()
        )
        raise InputError(
            f"{expression.source}: only {present.sum()} donors are in all inputs, and a scan needs "
            f"{FEWEST_DONORS}{losses}"
        )
    by_cell, by_donor = joined.by_cell, joined.by_donor[present]
    require_few_levels(by_cell[sieve.keep], by_donor)
    return Roster(
        donors=ids[present],
        donor=(np.cumsum(present) - 1)[donor].astype(np.int32),
        group=np.where(sieve.keep, group, -1),
        group_names=group_names,
        cell_covariates=by_cell,
        donor_covariates=by_donor,
        batch=joined.batch,
        states=joined.states,
        depth=depth,
        kinship=matrix,
        removed=sieve.removed,
        examples_removed=sieve.examples,
    )


def donor_ids(expression: Expression, genotyped: pd.Index, settings: Settings) -> pd.Index:
    cells = expression.cells
    if settings.donor == Settings.donor and settings.donor not in cells.columns:
        row_ids = as_ids(cells.index)
        if expression.is_table:
            return row_ids
        if row_ids.is_unique and row_ids.isin(genotyped).mean() > 0.5:
            return _row_ids_or_column(expression, row_ids, genotyped)
        if cells.columns.empty:
            raise InputError(f"{expression.source}: names no donors; give them in --samples")
    names = cell_columns(expression, "donor", settings.donor)
    if len(names) != 1:
        raise InputError("--donor must name one cell column")
    return as_ids(cells[names[0]])


def _row_ids_or_column(expression: Expression, row_ids: pd.Index, genotyped: pd.Index) -> pd.Index:
    """Return the donors of rows whose own names are genotyped, as row numbers can be by chance."""
    columns = {name: as_ids(column) for name, column in expression.cells.items()}
    rivals = {
        name: ids
        for name, ids in columns.items()
        if not ids.equals(row_ids) and ids.unique().isin(genotyped).sum() > len(ids) / 2
    }
    if not are_row_numbers(row_ids) or any(ids.equals(row_ids) for ids in columns.values()):
        return row_ids
    named = [name for name in rivals if find_column([name], "sample_id") is not None]
    if len(named) == 1:
        return rivals[named[0]]
    if rivals or not row_ids.isin(genotyped).all():
        raise InputError(
            f"{expression.source}: its rows are numbered and not named; say which cell column has "
            f"the donors with --donor (it has {examples(rivals or columns, 12)})"
        )
    return row_ids


def _require_overlap(ids: pd.Index, genotypes: GenotypeFile, source: str) -> None:
    if ids.isin(genotypes.samples).any():
        return
    joined = any(sample.partition("_")[2] in ids for sample in genotypes.samples if "_" in sample)
    raise InputError(
        f"no donor id in {source} ({examples(ids)}) is in {genotypes.source} "
        f"({examples(genotypes.samples)})"
        + ("; those look like FID_IID" if joined else "")
        + "; a table that pairs the ids can be given as --samples"
    )


def _groups(expression: Expression, settings: Settings) -> tuple[Indices, list[str]]:
    labels = [
        as_ids(expression.cells[name]) for name in cell_columns(expression, "by", settings.by)
    ]
    if not labels:
        return np.zeros(len(expression.cells), np.int32), [WHOLE_STUDY]
    joined = labels[0]
    for more in labels[1:]:
        joined = joined + " | " + more
    known = np.all([each != "" for each in labels], axis=0)
    group, names = pd.factorize(joined.where(known), sort=True)
    if len(names) * FEWEST_DONORS > len(joined):
        raise InputError(
            f"{expression.source}: --by {settings.by} makes {len(names):,} groups of "
            f"{len(joined):,} rows, and a group needs {FEWEST_DONORS} donors"
        )
    return group.astype(np.int32), list(names)


def _depth(expression: Expression, sieve: Sieve, settings: Settings) -> Floats | None:
    is_total = settings.depth == "total" and "total" not in expression.cells
    if settings.depth in (None, "none") or is_total:
        return None
    name = cell_columns(expression, "depth", settings.depth)[0]
    depth = pd.to_numeric(expression.cells[name].astype(object), errors="coerce").to_numpy(float)
    usable = np.isfinite(depth) & (depth > 0)
    if 2 * usable.sum() < len(depth) or (depth < 0).any():
        raise InputError(f"{expression.source}: --depth column {name!r} must hold positive numbers")
    sieve.drop(~usable, "no_depth")
    return depth
