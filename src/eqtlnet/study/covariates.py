"""Finds the covariates, batch and states of every cell, wherever the user keeps them."""

from dataclasses import dataclass

import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, as_ids
from eqtlnet.io.covariates import read_covariates, typed_covariate
from eqtlnet.io.expression import Expression, ExpressionLike
from eqtlnet.io.states import find_states
from eqtlnet.options import flag
from eqtlnet.settings import Settings
from eqtlnet.study.sieve import Sieve


@dataclass(frozen=True)
class StateRequest:
    """The states as the user named them, and a file that may hold some."""

    names: str | list[str]
    file: "ExpressionLike | None" = None


@dataclass(frozen=True)
class Joined:
    """``batch`` and ``states`` name columns of ``by_cell``, in which the states come first."""

    by_cell: pd.DataFrame
    by_donor: pd.DataFrame
    batch: str | None
    states: list[str]


def listed_names(listed: str | list[str] | None, known: pd.Index) -> list[str]:
    if not isinstance(listed, str):
        return list(dict.fromkeys(listed or []))
    names = [listed] if listed in known else [name.strip() for name in listed.split(",")]
    return list(dict.fromkeys(filter(None, names)))


def cell_columns(expression: Expression, option: str, listed: str | list[str] | None) -> list[str]:
    known = expression.cells.columns
    names = listed_names(listed, known)
    for name in names:
        if name not in known:
            raise InputError(
                f"{expression.source}: has no cell column {name!r} for {flag(option)}; "
                f"its cell columns are: {examples(known, 12)}"
            )
    return names


def join_covariates(
    expression: Expression,
    sieve: Sieve,
    table: TableLike | None,
    *,
    states: StateRequest | None,
    settings: Settings,
) -> Joined:
    """Return covariates by cell and by donor, and leave out the cells that lack any."""
    cells = expression.cells.reset_index(drop=True)
    source = expression.source
    batch = settings.batch
    labels = listed_names(settings.categorical, cells.columns) + ([batch] if batch else [])
    by_cell, by_donor = pd.DataFrame(index=cells.index), pd.DataFrame(index=sieve.ids)
    adjusted = cell_columns(expression, "adjust", settings.adjust)
    if settings.adjust is None:
        adjusted = [k for k in expression.covariates if k not in (settings.depth, settings.donor)]
    for name in adjusted:
        by_cell[name] = typed_covariate(cells[name], name in labels, source)
    if table is not None:
        rows = as_ids(expression.cells.index)
        named = listed_names(states.names, cells.columns) if states else []
        given = read_covariates(table, {"donor": sieve.ids, "sample": rows}, labels, named=named)
        if given.level == "donor":
            by_donor = given.table.reindex(sieve.ids)
            sieve.drop(~sieve.ids.isin(given.table.index)[sieve.donor], "no_covariates")
        else:
            sieve.drop(rows.duplicated(keep=False), "ambiguous_barcode")
            own = given.table.reindex(rows).set_axis(cells.index)
            own = own.rename(columns={name: f"{name} (table)" for name in by_cell})
            by_cell = pd.concat([by_cell, own], axis=1)
            sieve.drop(~rows.isin(given.table.index), "no_covariates")
        source = given.source

    def by_name(name: str) -> pd.Series | None:
        if name in by_donor:
            return by_donor[name].iloc[sieve.donor].set_axis(cells.index)
        if name in cells:
            return typed_covariate(cells[name], name in labels, expression.source)
        return by_cell.get(name)

    roles = pd.DataFrame(index=cells.index)
    if states is not None:
        names = listed_names(states.names, cells.columns)
        roles = find_states(names, by_name, expression, file=states.file, labels=labels)
    state_names = list(roles.columns)
    if batch:
        if batch in roles:
            raise InputError(f"{batch!r} cannot be both --batch and a state")
        column = by_name(batch)
        roles[batch] = cell_columns(expression, "batch", batch) if column is None else column
    by_cell = pd.concat([roles, by_cell.drop(columns=roles.columns, errors="ignore")], axis=1)
    by_donor = by_donor.drop(columns=roles.columns, errors="ignore")
    if unknown := [name for name in labels if name not in {*by_cell.columns, *by_donor.columns}]:
        raise InputError(f"--categorical names {examples(unknown)}, which is not a covariate")
    gaps = {name: by_cell[name].isna().to_numpy() for name in by_cell}
    gaps |= {name: by_donor[name].isna().to_numpy()[sieve.donor] for name in by_donor}
    for name, gap in gaps.items():
        # A state such as a pseudotime often exists for one lineage only.
        if 2 * (gap & sieve.keep).sum() > sieve.keep.sum() and name not in state_names:
            where = expression.source if name in cells.columns and name in by_cell else source
            raise InputError(f"{where}: covariate {name!r} is missing for most rows")
    for name, gap in gaps.items():
        sieve.drop(gap, "missing_state" if name in state_names else "missing_covariate")
    return Joined(by_cell, by_donor, batch or None, state_names)
