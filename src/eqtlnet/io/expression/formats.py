"""Chooses the reader of expression by its name."""

from pathlib import Path

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.airqtl import airqtl_folder
from eqtlnet.io.expression import annotated, tenx
from eqtlnet.io.expression.airqtl import from_airqtl
from eqtlnet.io.expression.record import Expression, ExpressionLike
from eqtlnet.io.expression.table import from_table
from eqtlnet.io.text import existing_file

_TO_CONVERT = ".loom", ".rds", ".rdata", ".h5seurat", ".qs"


def open_expression(expression: ExpressionLike, layer: str | None, known: pd.Index) -> Expression:
    """Open a file, folder or object. ``known`` ids of samples tell which way round a table is."""
    if isinstance(expression, pd.DataFrame):
        found = from_table(expression, known)
    elif not isinstance(expression, str | Path):
        return annotated.from_object(expression, layer)
    elif annotated.is_annotated(path := Path(expression).expanduser()):
        return annotated.from_store(path, layer)
    else:
        found = _without_layers(path, known)
    if layer is not None:
        raise InputError(f"{found.source}: has no layers, so --layer cannot apply")
    return found


def _without_layers(path: Path, known: pd.Index) -> Expression:
    if folder := airqtl_folder(path):
        return from_airqtl(folder)
    if path.is_dir() or ".mtx" in path.suffixes[-2:]:
        return tenx.from_matrix_market(path)
    if existing_file(path).suffix.lower() == ".h5":
        return tenx.from_hdf5(path)
    if path.suffix.lower() in _TO_CONVERT:
        raise InputError(f"{path}: this format is not read; save the expression as .h5ad")
    return from_table(path, known)
