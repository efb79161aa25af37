"""Joins cells, donors and covariates by id, before any value of expression is read."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, as_ids
from eqtlnet.io.covariates import read_covariates, read_kinship, typed_covariate
from eqtlnet.io.expression import Expression
from eqtlnet.io.genotypes.source import GenotypeFile
from eqtlnet.settings import Settings, flag
from eqtlnet.study.design import require_few_levels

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
    depth: Floats | None
    kinship: Floats | None
    removed: dict[str, dict[str, int]]
    examples_removed: dict[str, str]

    @property
    def one_row_per_donor(self) -> bool:
        kept = self.group >= 0
        units = self.group[kept].astype(np.int64) * len(self.donors) + self.donor[kept]
        return len(units) <= len(self.donors) * len(self.group_names) and pd.Index(units).is_unique


@dataclass
class _Sieve:
    """Leaves out cells, and counts them under the first reason that applies."""

    ids: pd.Index
    donor: Indices
    keep: Mask
    removed: dict[str, dict[str, int]] = field(default_factory=lambda: {"cells": {}, "donors": {}})
    examples: dict[str, str] = field(default_factory=dict)

    def present(self) -> Mask:
        return np.bincount(self.donor[self.keep], minlength=len(self.ids)) > 0

    def drop(self, cells: Mask, reason: str) -> None:
        before, count = self.present(), int((self.keep & cells).sum())
        self.keep = self.keep & ~cells
        lost = self.ids[before & ~self.present() & (self.ids != "")]
        if count:
            self.removed["cells"][reason] = count
        if len(lost):
            self.removed["donors"][reason], self.examples[reason] = len(lost), examples(lost)


def build_roster(
    expression: Expression,
    genotypes: GenotypeFile,
    *,
    covariates: TableLike | None,
    kinship: TableLike | None,
    settings: Settings,
) -> Roster:
    cells = expression.cells
    if len(cells) == 0 or len(expression.gene_ids) == 0:
        raise InputError(f"{expression.source}: has no cells, samples or genes")
    donor, ids = pd.factorize(_donor_ids(expression, genotypes.samples, settings), sort=True)
    _require_overlap(ids, genotypes, expression.source)
    sieve = _Sieve(ids, donor, np.ones(len(cells), bool))
    sieve.drop((ids == "")[donor], "no_donor")
    sieve.drop(~ids.isin(genotypes.samples)[donor], "no_genotypes")
    group, group_names = _groups(expression, settings)
    sieve.drop(group < 0, "no_group")
    by_cell, by_donor = _covariates(expression, ids, covariates, sieve, settings)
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
    by_cell, by_donor = by_cell.reset_index(drop=True), by_donor[present]
    require_few_levels(by_cell[sieve.keep], by_donor)
    return Roster(
        donors=ids[present],
        donor=(np.cumsum(present) - 1)[donor].astype(np.int32),
        group=np.where(sieve.keep, group, -1),
        group_names=group_names,
        cell_covariates=by_cell,
        donor_covariates=by_donor,
        depth=depth,
        kinship=matrix,
        removed=sieve.removed,
        examples_removed=sieve.examples,
    )


def _names(listed: str | list[str] | None, known: pd.Index) -> list[str]:
    if not isinstance(listed, str):
        return list(dict.fromkeys(listed or []))
    names = [listed] if listed in known else [name.strip() for name in listed.split(",")]
    return list(dict.fromkeys(filter(None, names)))


def _columns(expression: Expression, option: str, listed: str | None) -> list[str]:
    known = expression.cells.columns
    names = _names(listed, known)
    for name in names:
        if name not in known:
            raise InputError(
                f"{expression.source}: has no cell column {name!r} for {flag(option)}; "
                f"its cell columns are: {examples(known, 12)}"
            )
    return names


def _donor_ids(expression: Expression, genotyped: pd.Index, settings: Settings) -> pd.Index:
    cells = expression.cells
    if settings.donor == Settings.donor and settings.donor not in cells.columns:
        own = as_ids(cells.index)
        if expression.samples_are_donors or (own.is_unique and own.isin(genotyped).mean() > 0.5):
            return own
    names = _columns(expression, "donor", settings.donor)
    if len(names) != 1:
        raise InputError("--donor must name one cell column")
    return as_ids(cells[names[0]])


def _require_overlap(ids: pd.Index, genotypes: GenotypeFile, source: str) -> None:
    if ids.isin(genotypes.samples).any():
        return
    joined = any(sample.partition("_")[2] in ids for sample in genotypes.samples if "_" in sample)
    raise InputError(
        f"no donor id in {source} ({examples(ids)}) is in {genotypes.source} "
        f"({examples(genotypes.samples)})"
        + ("; those look like FID_IID, so export them with the IID alone" if joined else "")
    )


def _groups(expression: Expression, settings: Settings) -> tuple[Indices, list[str]]:
    labels = [as_ids(expression.cells[name]) for name in _columns(expression, "by", settings.by)]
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


def _covariates(
    expression: Expression,
    ids: pd.Index,
    table: TableLike | None,
    sieve: _Sieve,
    settings: Settings,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return covariates by cell and by donor, and leave out the cells that lack any."""
    cells, source = expression.cells.reset_index(drop=True), expression.source
    labels = _names(settings.categorical, cells.columns)
    by_cell, by_donor = pd.DataFrame(index=cells.index), pd.DataFrame(index=ids)
    for name in _columns(expression, "adjust", settings.adjust):
        by_cell[name] = typed_covariate(cells[name], name in labels, source)
    if table is not None:
        rows = as_ids(expression.cells.index)
        given = read_covariates(table, {"donor": ids, "sample": rows}, labels)
        if given.level == "donor":
            by_donor = given.table.reindex(ids)
            sieve.drop(~ids.isin(given.table.index)[sieve.donor], "no_covariates")
        else:
            by_cell = by_cell.join(
                given.table.reindex(rows).set_axis(cells.index), rsuffix=" (table)"
            )
            sieve.drop(~rows.isin(given.table.index), "no_covariates")
        source = given.source
    if unknown := [name for name in labels if name not in {*by_cell.columns, *by_donor.columns}]:
        raise InputError(f"--categorical names {examples(unknown)}, which is not a covariate")
    gaps = {name: by_cell[name].isna().to_numpy() for name in by_cell}
    gaps |= {name: by_donor[name].isna().to_numpy()[sieve.donor] for name in by_donor}
    for name, gap in gaps.items():
        if 2 * (gap & sieve.keep).sum() > sieve.keep.sum():
            where = expression.source if name in cells.columns and name in by_cell else source
            raise InputError(f"{where}: covariate {name!r} is missing for most rows")
    if gaps:
        sieve.drop(np.any(list(gaps.values()), axis=0), "missing_covariate")
    return by_cell, by_donor


def _depth(expression: Expression, sieve: _Sieve, settings: Settings) -> Floats | None:
    if settings.depth in (None, "none"):
        return None
    name = _columns(expression, "depth", settings.depth)[0]
    depth = pd.to_numeric(expression.cells[name].astype(object), errors="coerce").to_numpy(float)
    usable = np.isfinite(depth) & (depth > 0)
    if 2 * usable.sum() < len(depth) or (depth < 0).any():
        raise InputError(f"{expression.source}: --depth column {name!r} must hold positive numbers")
    sieve.drop(~usable, "no_depth")
    return depth
