"""Opens expression, choosing the reader by the object's type or the file's name."""

from pathlib import Path

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.input_types import ExpressionLike
from eqtlnet.io.airqtl import find_airqtl_folder
from eqtlnet.io.expression.airqtl import open_airqtl
from eqtlnet.io.expression.anndata import is_anndata_store, open_anndata_object, open_anndata_store
from eqtlnet.io.expression.base import Expression
from eqtlnet.io.expression.table import open_table
from eqtlnet.io.expression.tenx import open_tenx_hdf5, open_tenx_matrix_market
from eqtlnet.io.text_files import existing_file

# Known formats that have no reader. They get a clear message, in place of a failure as a table.
_UNSUPPORTED_SUFFIXES = (".loom", ".rds", ".rdata", ".h5seurat", ".qs")


def open_expression(
    expression: ExpressionLike, layer: str | None, known_samples: pd.Index
) -> Expression:
    """Open a file, a folder, an AnnData or MuData object, or a data frame.

    Parameters
    ----------
    expression
        The input, as the user gave it.
    layer
        The matrix to read from an AnnData or MuData, or None for ``X``.
    known_samples
        Sample ids from the other inputs, which tell whether a table has its samples in rows or in
        columns. If there are none, the samples are taken to be the columns.
    """
    if isinstance(expression, pd.DataFrame):
        matrix = open_table(expression, known_samples)
    elif isinstance(expression, str | Path):
        path = Path(expression).expanduser()
        if is_anndata_store(path):
            return open_anndata_store(path, layer)
        matrix = _open_single_matrix(path, known_samples)
    else:
        return open_anndata_object(expression, layer)
    if layer is not None:
        raise InputError(f"{matrix.source}: has no layers, so --layer cannot apply")
    return matrix


def _open_single_matrix(path: Path, known_samples: pd.Index) -> Expression:
    """Open a file or folder in a format that has no layers. One of no known format is a table."""
    folder = find_airqtl_folder(path)
    if folder is not None:
        return open_airqtl(folder)
    if path.is_dir() or ".mtx" in path.suffixes[-2:]:
        return open_tenx_matrix_market(path)
    suffix = existing_file(path).suffix.lower()
    if suffix == ".h5":
        return open_tenx_hdf5(path)
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{path}: this format is not read; save the expression as .h5ad")
    return open_table(path, known_samples)
