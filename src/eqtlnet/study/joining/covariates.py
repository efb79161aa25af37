"""Collects the covariates, batch and cell states of every cell.

They may be cell columns of the expression, columns of a table by donor or by sample, or, for
states, in a file of their own.
"""

from dataclasses import dataclass

import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import ExpressionLike, TableLike
from eqtlnet.io.covariates import parse_covariate, read_covariates
from eqtlnet.io.expression import Expression
from eqtlnet.io.states import find_states
from eqtlnet.io.tables.columns import as_ids
from eqtlnet.options import flag
from eqtlnet.settings import Settings
from eqtlnet.study.joining.exclusions import ExclusionLog


@dataclass(frozen=True)
class StateRequest:
    """The cell states as the user named them, and a file that may hold some of them."""

    names: str | list[str]
    file: ExpressionLike | None = None


@dataclass(frozen=True)
class JoinedCovariates:
    """The covariates of all cells and donors in the expression, the excluded ones too."""

    by_cell: pd.DataFrame  # a row per cell: the states, then the batch, then the other covariates
    by_donor: pd.DataFrame  # a row per donor
    batch_name: str | None  # a column of by_cell
    state_names: list[str]  # columns of by_cell


def parse_names(value: str | list[str] | None, known_names: pd.Index) -> list[str]:
    """Return the distinct names in an option's value, in order.

    Text is split at commas, unless the whole of it is one of the ``known_names``.
    """
    if not isinstance(value, str):
        return list(dict.fromkeys(value or []))
    names = [value] if value in known_names else [name.strip() for name in value.split(",")]
    return list(dict.fromkeys(name for name in names if name))


def require_cell_columns(
    expression: Expression, option: str, value: str | list[str] | None
) -> list[str]:
    """Return the names in an option's value, and refuse any that is not a cell column."""
    columns = expression.cells.columns
    names = parse_names(value, columns)
    for name in names:
        if name not in columns:
            raise InputError(
                f"{expression.source}: has no cell column {name!r} for {flag(option)}; "
                f"its cell columns are: {quote_examples(columns, 12)}"
            )
    return names


def join_covariates(
    expression: Expression,
    exclusions: ExclusionLog,
    table: TableLike | None,
    *,
    states: StateRequest | None,
    settings: Settings,
) -> JoinedCovariates:
    """Return the covariates by cell and by donor, and exclude the cells that lack any of them."""
    collector = _CovariateCollector(expression, exclusions, settings)
    collector.add_cell_columns()
    if table is not None:
        collector.add_table(table, states)
    state_names = collector.add_states_and_batch(states)
    collector.require_known_categorical()
    collector.exclude_missing(state_names)
    return JoinedCovariates(
        collector.by_cell, collector.by_donor, settings.batch or None, state_names
    )


class _CovariateCollector:
    """Fills the tables ``by_cell`` and ``by_donor``, in the steps of `join_covariates`."""

    def __init__(
        self, expression: Expression, exclusions: ExclusionLog, settings: Settings
    ) -> None:
        self._expression = expression
        self._exclusions = exclusions
        self._settings = settings
        self._cells = expression.cells.reset_index(drop=True)
        self._table_source = expression.source  # for messages; a table of covariates replaces it
        self._categorical = parse_names(settings.categorical, self._cells.columns)
        if settings.batch:
            self._categorical.append(settings.batch)
        self.by_cell = pd.DataFrame(index=self._cells.index)
        self.by_donor = pd.DataFrame(index=exclusions.donor_ids)

    def add_cell_columns(self) -> None:
        """Add the columns in ``--adjust``, or else the covariates that the expression declares."""
        settings = self._settings
        if settings.adjust is None:
            reserved = (settings.depth, settings.donor)
            names = [name for name in self._expression.covariates if name not in reserved]
        else:
            names = require_cell_columns(self._expression, "adjust", settings.adjust)
        for name in names:
            self.by_cell[name] = self._typed_cell_column(name)

    def add_table(self, table: TableLike, states: StateRequest | None) -> None:
        """Add every column of ``--covariates``, and exclude the cells that it does not cover."""
        donor_ids = self._exclusions.donor_ids
        row_ids = as_ids(self._expression.cells.index)
        state_names = parse_names(states.names, self._cells.columns) if states else []
        covariates = read_covariates(
            table,
            {"donor": donor_ids, "sample": row_ids},
            self._categorical,
            requested_names=state_names,
        )
        self._table_source = covariates.source
        if covariates.level == "donor":
            self.by_donor = covariates.table.reindex(donor_ids)
            is_covered = donor_ids.isin(covariates.table.index)
            self._exclusions.exclude_donors(~is_covered, "no_covariates")
        else:
            self._add_table_by_sample(covariates.table, row_ids)

    def _add_table_by_sample(self, table: pd.DataFrame, row_ids: pd.Index) -> None:
        """Join on the rows' ids. A column whose name is in use gets the suffix "(table)"."""
        self._exclusions.exclude_cells(row_ids.duplicated(keep=False), "ambiguous_barcode")
        aligned = table.reindex(row_ids).set_axis(self._cells.index)
        aligned = aligned.rename(columns={name: f"{name} (table)" for name in self.by_cell})
        self.by_cell = pd.concat([self.by_cell, aligned], axis=1)
        self._exclusions.exclude_cells(~row_ids.isin(table.index), "no_covariates")

    def add_states_and_batch(self, states: StateRequest | None) -> list[str]:
        """Make the states and the batch the first cell covariates, and return the states' names."""
        leading = self._state_columns(states)
        state_names = list(leading.columns)
        batch = self._settings.batch
        if batch:
            if batch in leading:
                raise InputError(f"{batch!r} cannot be both --batch and a state")
            column = self._find_column(batch)
            if column is None:
                names = require_cell_columns(self._expression, "batch", batch)
                raise InputError(
                    f"--batch takes one column's exact name, not {batch!r}; give it one of "
                    f"{quote_examples(names)}, and any others in --adjust"
                )
            leading[batch] = column
        trailing = self.by_cell.drop(columns=leading.columns, errors="ignore")
        self.by_cell = pd.concat([leading, trailing], axis=1)
        self.by_donor = self.by_donor.drop(columns=leading.columns, errors="ignore")
        return state_names

    def require_known_categorical(self) -> None:
        """Refuse a name in ``--categorical`` that is not a covariate."""
        covariate_names = {*self.by_cell.columns, *self.by_donor.columns}
        unknown = [name for name in self._categorical if name not in covariate_names]
        if unknown:
            raise InputError(
                f"--categorical names {quote_examples(unknown)}, which is not a covariate"
            )

    def exclude_missing(self, state_names: list[str]) -> None:
        """Exclude the cells with a missing value, and refuse a covariate that most cells lack."""
        exclusions = self._exclusions
        missing_by_name = {name: self.by_cell[name].isna().to_numpy() for name in self.by_cell}
        for name in self.by_donor:
            missing_by_name[name] = self.by_donor[name].isna().to_numpy()[exclusions.donor_index]
        n_cells = exclusions.is_cell_kept.sum()
        for name, is_missing in missing_by_name.items():
            n_missing = (is_missing & exclusions.is_cell_kept).sum()
            # A state such as a pseudotime often exists for one lineage only.
            if 2 * n_missing > n_cells and name not in state_names:
                is_cell_column = name in self._cells.columns and name in self.by_cell
                source = self._expression.source if is_cell_column else self._table_source
                raise InputError(f"{source}: covariate {name!r} is missing for most rows")
        for name, is_missing in missing_by_name.items():
            reason = "missing_state" if name in state_names else "missing_covariate"
            exclusions.exclude_cells(is_missing, reason)

    def _state_columns(self, states: StateRequest | None) -> pd.DataFrame:
        """Return the requested states, (cells, states)."""
        if states is None:
            return pd.DataFrame(index=self._cells.index)
        names = parse_names(states.names, self._cells.columns)
        return find_states(
            names,
            self._find_column,
            self._expression,
            file=states.file,
            categorical=self._categorical,
        )

    def _find_column(self, name: str) -> pd.Series | None:
        """Return a value per cell, from the table by donor, the cells, or the table by sample."""
        if name in self.by_donor:
            values = self.by_donor[name].iloc[self._exclusions.donor_index]
            return values.set_axis(self._cells.index)
        if name in self._cells:
            return self._typed_cell_column(name)
        return self.by_cell.get(name)

    def _typed_cell_column(self, name: str) -> pd.Series:
        """Return a cell column of the expression as numbers or as categories."""
        is_categorical = name in self._categorical
        return parse_covariate(self._cells[name], is_categorical, self._expression.source)
