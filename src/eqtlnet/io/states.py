"""Finds the cell states that ``--state`` names, in the expression or in a file of their own."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import ExpressionLike
from eqtlnet.io.covariates import parse_covariate, read_covariates
from eqtlnet.io.expression import CellAnnotations, Expression, read_annotations
from eqtlnet.io.tables.columns import as_ids, require_unique

# What the results call the test of all states together, in place of a state's name.
JOINT_TEST = "joint"
# An embedding's key, and then :5 for its first five columns or _3 for its third.
_EMBEDDING_PART_PATTERN = r"(.+)([:_])([1-9][0-9]{0,5})"


def find_states(
    names: list[str],
    find_cell_column: Callable[[str], pd.Series | None],
    expression: Expression,
    *,
    file: ExpressionLike | None,
    categorical: list[str],
) -> pd.DataFrame:
    """Return the named states, with a row for each of the expression's cells.

    A name is looked for in the ``file`` of states, then by ``find_cell_column``, and last in the
    expression's own columns and embeddings. An embedding gives several columns. The states named in
    ``categorical`` are categorical, even if they look like numbers.
    """
    if not names:
        raise InputError("--state must name at least one column or embedding")
    cell_ids = as_ids(expression.cells.index)
    in_expression = CellAnnotations(expression.source, expression.cells, expression.embeddings)
    in_file = None if file is None else _read_state_file(file, cell_ids, categorical)

    def find_state(name: str) -> pd.DataFrame:
        """Return the columns for one name, from the first place that has it."""
        if in_file is not None:
            table = _look_up_state(name, in_file, categorical)
            if table is not None:
                # A barcode that two pools share does not say whose state is given.
                return table.reindex(cell_ids.where(~cell_ids.duplicated(keep=False), ""))
        column = find_cell_column(name)
        if column is not None:
            return column.to_frame(name)
        table = _look_up_state(name, in_expression, categorical)
        if table is not None:
            return table
        annotations = in_expression if in_file is None else in_file
        raise InputError(
            f"{annotations.source}: has no cell column or embedding {name!r} for --state; it has "
            f"{quote_examples([*annotations.embeddings, *annotations.cells.columns], 12)}"
        )

    states = pd.concat([find_state(name).reset_index(drop=True) for name in names], axis=1)
    if JOINT_TEST in states:
        raise InputError(
            f"a state cannot be named {JOINT_TEST!r}, which is the name of the joint test"
        )
    return states.loc[:, ~states.columns.duplicated()]


def _read_state_file(
    file: ExpressionLike, cell_ids: pd.Index, categorical: list[str]
) -> CellAnnotations:
    """Read states from a table by cell, or from an AnnData's columns and embeddings."""
    is_table_file = isinstance(file, str | Path) and Path(file).suffix.lower() != ".h5ad"
    if is_table_file or isinstance(file, pd.DataFrame):
        covariates = read_covariates(file, {"cell": cell_ids}, categorical, role="states")
        return CellAnnotations(covariates.source, covariates.table, {})
    annotations = read_annotations(file)
    file_ids = as_ids(annotations.cells.index)
    require_unique(file_ids, "cell", annotations.source)
    if not file_ids.isin(cell_ids).any():
        raise InputError(
            f"{annotations.source}: its cells ({quote_examples(file_ids)}) are not the "
            "expression's "
            f"({quote_examples(cell_ids)})"
        )
    cells = annotations.cells.set_axis(file_ids)
    return CellAnnotations(annotations.source, cells, annotations.embeddings)


def _look_up_state(
    name: str, annotations: CellAnnotations, categorical: list[str]
) -> pd.DataFrame | None:
    """Return the columns that a name stands for, or None if it is not among the annotations.

    It may name a cell column; a whole embedding, as X_pca; the first columns of one, as X_pca:5; or
    a single column, as X_pca_3.
    """
    if name in annotations.cells:
        column = parse_covariate(annotations.cells[name], name in categorical, annotations.source)
        return column.to_frame(name)
    if name in annotations.embeddings:
        return _embedding_columns(annotations, name)
    match = re.fullmatch(_EMBEDDING_PART_PATTERN, name)
    if match is None or match[1] not in annotations.embeddings:
        return None
    key, separator, number = match.groups()
    last = int(number)
    first = last if separator == "_" else 1
    return _embedding_columns(annotations, key, first, last)


def _embedding_columns(
    annotations: CellAnnotations, key: str, first: int = 1, last: int | None = None
) -> pd.DataFrame:
    """Read an embedding's columns from ``first`` to ``last``, inclusive and counted from 1."""
    source = annotations.source
    values = np.asarray(annotations.embeddings[key]())
    if values.ndim != 2 or values.dtype.kind not in "biuf" or np.isinf(values).any():
        raise InputError(f"{source}: the embedding {key!r} is not a dense matrix of numbers")
    n_columns = values.shape[1]
    if last is None:
        last = n_columns
    if last > n_columns:
        raise InputError(f"{source}: the embedding {key!r} has {n_columns} columns")
    columns = {f"{key}_{k}": values[:, k - 1].astype(float) for k in range(first, last + 1)}
    return pd.DataFrame(columns, annotations.cells.index)
