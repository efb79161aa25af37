"""Turns named covariates into the columns of a design matrix."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.expression.moments import standardised
from eqtlnet.stats.basis import independent_columns

MOST_LEVELS = 500


@dataclass(frozen=True)
class Design:
    """``matrix`` (cells, 1 + len(names)) starts with the intercept and has full rank."""

    matrix: Floats
    names: list[str]
    redundant: list[str]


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
    columns: list[Floats] = [np.ones(len(donor))]
    names, redundant = [], []
    for table, rows in ((by_cell, slice(None)), (by_donor, donor)):
        for name, column in table.items():
            if column.nunique() < 2:
                redundant.append(str(name))
            elif column.dtype == "category":
                levels = column.cat.remove_unused_categories().cat
                for code, level in list(enumerate(levels.categories))[1:]:
                    names.append(f"{name}={level}")
                    columns.append((levels.codes.to_numpy() == code)[rows])
            else:
                names.append(str(name))
                columns.append(standardised(column.to_numpy()[rows]))
    matrix = np.column_stack(columns)
    keep = independent_columns(matrix.T @ matrix)
    redundant += [name for name, kept in zip(names, keep[1:], strict=True) if not kept]
    names = [name for name, kept in zip(names, keep[1:], strict=True) if kept]
    return Design(matrix if keep.all() else np.ascontiguousarray(matrix[:, keep]), names, redundant)
