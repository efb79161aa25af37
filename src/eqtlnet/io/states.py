"""Cell states: columns and embeddings of the expression, or of a file of their own."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import as_ids, require_unique
from eqtlnet.io.covariates import read_covariates, typed_covariate
from eqtlnet.io.expression import Annotations, Expression, ExpressionLike, read_annotations

JOINT = "joint"


def find_states(
    names: list[str],
    column: Callable[[str], pd.Series | None],
    expression: Expression,
    *,
    file: "ExpressionLike | None",
    labels: list[str],
) -> pd.DataFrame:
    """Return a row per cell. A name is looked up in the ``file``, as a ``column``, then in obsm."""
    if not names:
        raise InputError("--state must name at least one column or embedding")
    cells, found = as_ids(expression.cells.index), []
    own = Annotations(expression.source, expression.cells, expression.embeddings)
    other = None if file is None else _annotations(file, cells, labels)
    for name in names:
        table = None if other is None else _look_up(name, other, labels)
        if table is not None:
            # A barcode that two pools share does not say whose state is given.
            table = table.reindex(cells.where(~cells.duplicated(keep=False), ""))
        elif (values := column(name)) is not None:
            table = values.to_frame(name)
        elif (table := _look_up(name, own, labels)) is None:
            searched = other or own
            raise InputError(
                f"{searched.source}: has no cell column or embedding {name!r} for --state; it has "
                f"{examples([*searched.embeddings, *searched.cells.columns], 12)}"
            )
        found.append(table.reset_index(drop=True))
    states = pd.concat(found, axis=1)
    if JOINT in states:
        raise InputError(f"a state cannot be named {JOINT!r}, which is the name of the joint test")
    return states.loc[:, ~states.columns.duplicated()]


def _annotations(file: ExpressionLike, cells: pd.Index, labels: list[str]) -> Annotations:
    is_path = isinstance(file, str | Path)
    if isinstance(file, pd.DataFrame) or (is_path and Path(str(file)).suffix.lower() != ".h5ad"):
        table = read_covariates(file, {"cell": cells}, labels, role="states")
        return Annotations(table.source, table.table, {})
    found = read_annotations(file)
    ids = as_ids(found.cells.index)
    require_unique(ids, "cell", found.source)
    if not ids.isin(cells).any():
        raise InputError(
            f"{found.source}: its cells ({examples(ids)}) are not the expression's "
            f"({examples(cells)})"
        )
    return Annotations(found.source, found.cells.set_axis(ids), found.embeddings)


def _look_up(name: str, held: Annotations, labels: list[str]) -> pd.DataFrame | None:
    """Return a column; an embedding; its first columns, as X_pca:5; or one, as X_pca_3."""
    if name in held.cells:
        return typed_covariate(held.cells[name], name in labels, held.source).to_frame(name)
    parts = re.fullmatch(r"(.+)([:_])([1-9][0-9]{0,5})", name)
    key, sign, count = parts.groups() if parts and name not in held.embeddings else (name, "", "0")
    if key not in held.embeddings:
        return None
    values = np.asarray(held.embeddings[key]())
    if values.ndim != 2 or values.dtype.kind not in "biuf" or np.isinf(values).any():
        raise InputError(f"{held.source}: the embedding {key!r} is not a dense matrix of numbers")
    if int(count) > values.shape[1]:
        raise InputError(f"{held.source}: the embedding {key!r} has {values.shape[1]} columns")
    columns = range(int(count) - 1 if sign == "_" else 0, int(count) or values.shape[1])
    named = {f"{key}_{k + 1}": values[:, k].astype(float) for k in columns}
    return pd.DataFrame(named, held.cells.index)
