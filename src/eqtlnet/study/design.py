"""Turns named covariates into the columns of a design matrix."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.expression.moments import origin_and_unit
from eqtlnet.stats.basis import independent_columns

MOST_LEVELS = 500


@dataclass(frozen=True)
class Column:
    """A column holds ``(value - origin) / unit``, for the covariate ``source`` or a level of it."""

    source: str
    name: str
    origin: float
    unit: float


@dataclass(frozen=True)
class Design:
    """``matrix`` (cells, 1 + len(columns)) starts with the intercept and has full rank."""

    matrix: Floats
    columns: list[Column]
    dropped: list[Column]

    @property
    def redundant(self) -> list[str]:
        """The names of the columns that were constant, or that others explained."""
        return [column.name for column in self.dropped]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def places(self, sources: Collection[str | None]) -> Indices:
        """Return the columns of the matrix that come from these covariates."""
        return 1 + np.flatnonzero([column.source in sources for column in self.columns])

    def unexplained_share(self, values: Floats) -> float:
        """Return the share of a column's variance that the design leaves; 0 if it is constant."""
        if np.ptp(values) == 0:
            return 0
        coefficients = np.linalg.solve(self.matrix.T @ self.matrix, values @ self.matrix)
        return float((values - self.matrix @ coefficients).var() / values.var())

    def extended(self, added: list[tuple[str, str, Array]]) -> "Design":
        """Append those of some columns that are not redundant; each has a source and a name."""
        if not added:
            return self
        matrix = np.empty((len(self.matrix), self.matrix.shape[1] + len(added)))
        matrix[:, : -len(added)], columns = self.matrix, list(self.columns)
        for source, name, values in added:
            origin, unit = origin_and_unit(values)
            columns.append(Column(source, name, origin, unit))
            matrix[:, len(columns)] = (values - origin) / unit
        keep = independent_columns(matrix.T @ matrix)
        return Design(
            matrix if keep.all() else np.ascontiguousarray(matrix[:, keep]),
            list(compress(columns, keep[1:])),
            self.dropped + list(compress(columns, ~keep[1:])),
        )


def require_few_levels(*tables: pd.DataFrame) -> None:
    for table in tables:
        for name in table.select_dtypes("category"):
            levels = table[name].nunique()
            if levels > min(MOST_LEVELS, 0.9 * len(table)):
                raise InputError(
                    f"covariate {name!r} is not numeric and has {levels:,} different values in "
                    f"{len(table):,} rows; remove it, or write it as numbers"
                )


def count_columns(*tables: pd.DataFrame) -> int:
    """Return the most columns that these covariates can take."""
    return 1 + sum(
        len(column.cat.categories) if column.dtype == "category" else 1
        for table in tables
        for _, column in table.items()
    )


def build_design(by_cell: pd.DataFrame, by_donor: pd.DataFrame, donor: Indices) -> Design:
    """Encode categories, standardise, and drop each column that earlier ones explain."""
    columns, constant = [], []
    for table, rows in ((by_cell, slice(None)), (by_donor, donor)):
        for name, column in table.items():
            if column.nunique() < 2:
                constant.append(Column(name, str(name), 0, 1))
            elif column.dtype == "category":
                levels = column.cat.remove_unused_categories().cat
                for code, level in list(enumerate(levels.categories))[1:]:
                    columns.append(
                        (name, f"{name}={level}", (levels.codes.to_numpy() == code)[rows])
                    )
            else:
                columns.append((name, name, column.to_numpy()[rows]))
    return Design(np.ones((len(donor), 1)), [], constant).extended(columns)
