"""Encodes named covariates as the standardised columns of a design matrix."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.expression.moments import centre_and_scale
from eqtlnet.stats.linalg.basis import independent_columns

# A categorical covariate with more levels than this, in all or per row, is probably an id or
# misread numbers, and each level would cost a dense column. Chosen by judgement, not tuned.
_MAX_LEVELS = 500
_MAX_LEVELS_PER_ROW = 0.9

# A column before it is standardised: its covariate's name, its own name, and a value per cell.
RawColumn: TypeAlias = tuple[str, str, Array]


@dataclass(frozen=True)
class DesignColumn:
    """Describes a column of a design matrix, which holds ``(value - origin) / unit``."""

    source: str  # the name of the covariate
    name: str  # the same, or "covariate=level" for the indicator of a level
    origin: float
    unit: float


@dataclass(frozen=True)
class Design:
    """A design matrix of full rank, and what its columns mean."""

    matrix: Floats  # (cells, 1 + len(columns)), with the intercept first
    columns: list[DesignColumn]  # all but the intercept
    dropped: list[DesignColumn]  # constant, or explained by earlier columns

    @property
    def dropped_names(self) -> list[str]:
        """The names of the dropped columns."""
        return [column.name for column in self.dropped]

    @property
    def names(self) -> list[str]:
        """The names of the matrix's columns, without the intercept."""
        return [column.name for column in self.columns]

    def column_indices(self, covariates: Collection[str | None]) -> Indices:
        """Return the indices of the matrix's columns that encode the named covariates."""
        return 1 + np.flatnonzero([column.source in covariates for column in self.columns])

    def unexplained_fraction(self, values: Floats) -> float:
        """Return 1 - R² of the least-squares fit of ``values``, or 0 if they are constant."""
        if np.ptp(values) == 0:
            return 0
        coefficients = np.linalg.solve(self.matrix.T @ self.matrix, values @ self.matrix)
        residuals = values - self.matrix @ coefficients
        return float(residuals.var() / values.var())

    def with_columns(self, new_columns: Sequence[RawColumn]) -> "Design":
        """Standardise and append columns, and drop each one that earlier columns explain."""
        if not new_columns:
            return self
        n_cells, old_width = self.matrix.shape
        matrix = np.empty((n_cells, old_width + len(new_columns)))
        matrix[:, :old_width] = self.matrix
        columns = list(self.columns)
        for covariate, name, values in new_columns:
            origin, unit = centre_and_scale(values)
            columns.append(DesignColumn(covariate, name, origin, unit))
            matrix[:, len(columns)] = (values - origin) / unit
        is_independent = independent_columns(matrix.T @ matrix)
        if not is_independent.all():
            matrix = np.ascontiguousarray(matrix[:, is_independent])
        is_kept = is_independent[1:]  # the intercept has no entry in `columns`
        return Design(
            matrix,
            columns=list(compress(columns, is_kept)),
            dropped=self.dropped + list(compress(columns, ~is_kept)),
        )


def require_few_levels(*tables: pd.DataFrame) -> None:
    """Refuse a categorical covariate that has too many levels to be meant as one."""
    for table in tables:
        for name in table.select_dtypes("category"):
            n_levels = table[name].nunique()
            if n_levels > min(_MAX_LEVELS, _MAX_LEVELS_PER_ROW * len(table)):
                raise InputError(
                    f"covariate {name!r} is not numeric and has {n_levels:,} different values in "
                    f"{len(table):,} rows; remove it, or write it as numbers"
                )


def max_design_width(*tables: pd.DataFrame) -> int:
    """Return an upper bound on the width of these covariates' design, with its intercept."""
    return 1 + sum(
        len(column.cat.categories) if column.dtype == "category" else 1
        for table in tables
        for _, column in table.items()
    )


def build_design(by_cell: pd.DataFrame, by_donor: pd.DataFrame, donor_index: Indices) -> Design:
    """Return the design of the cell and donor covariates, with a row per cell.

    ``donor_index`` gives each cell's row in ``by_donor``.
    """
    raw_columns = []
    constant_columns = []
    for table, cell_rows in ((by_cell, slice(None)), (by_donor, donor_index)):
        for name, covariate in table.items():
            if covariate.nunique() < 2:
                constant_columns.append(DesignColumn(name, str(name), origin=0, unit=1))
            else:
                raw_columns += _encode(name, covariate, cell_rows)
    intercept_only = Design(np.ones((len(donor_index), 1)), columns=[], dropped=constant_columns)
    return intercept_only.with_columns(raw_columns)


def _encode(name: str, covariate: pd.Series, cell_rows: Indices | slice) -> list[RawColumn]:
    """Return one column for numbers, or an indicator for each level but the first."""
    if covariate.dtype != "category":
        return [(name, name, covariate.to_numpy()[cell_rows])]
    levels = covariate.cat.remove_unused_categories().cat
    codes = levels.codes.to_numpy()
    return [
        (name, f"{name}={level}", (codes == code)[cell_rows])
        for code, level in enumerate(levels.categories[1:], start=1)
    ]
