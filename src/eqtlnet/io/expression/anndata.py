"""Reads AnnData and MuData, as objects in memory or as stores in HDF5 or Zarr.

A store is read element by element, so that its matrix is never loaded whole. An element's *key* is
its path inside the store, such as ``layers/counts``. The keys of a MuData's modality all start with
a prefix, such as ``mod/rna/``.
"""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import ExpressionLike
from eqtlnet.io.expression.base import CellAnnotations, Expression
from eqtlnet.io.expression.blocks import Block, matrix_blocks, open_store
from eqtlnet.io.tables.columns import as_ids

_EXPRESSION_MODALITIES = ("rna", "gex", "gene expression")
_OBJECT_SOURCE = "expression"  # what messages call an object, which has no file name
_N_LISTED_CHOICES = 9


def is_anndata_store(path: Path) -> bool:
    """Tell whether a path is an AnnData or MuData store, by its suffix or by Zarr's marker file."""
    is_zarr = any((path / name).exists() for name in (".zgroup", "zarr.json"))
    return is_zarr or path.suffix.lower() in (".h5ad", ".h5mu", ".zarr")


def read_element(path: Path, key: str) -> Any:
    """Read one element of a store, such as ``obs`` or ``obsm/X_pca``."""
    from anndata.io import read_elem

    with open_store(path) as store:
        return read_elem(store[key])


def read_annotations(data: ExpressionLike) -> CellAnnotations:
    """Read the ``obs`` and list the ``obsm`` of an AnnData store or object."""
    if isinstance(data, str | Path):
        return _read_store_annotations(Path(data).expanduser(), prefix="")
    adata: Any = data
    embeddings = {name: partial(adata.obsm.get, name) for name in adata.obsm}
    return CellAnnotations(_OBJECT_SOURCE, adata.obs, embeddings)


def open_anndata_object(adata: Any, layer: str | None) -> Expression:
    """Open a layer of an AnnData or MuData object. The default is ``X``."""
    if not hasattr(adata, "obs"):
        raise InputError("expression: must be a path, an AnnData object or a data frame")
    cells = adata.obs
    if hasattr(adata, "mod"):
        modality, layer = _choose_modality(adata.mod, layer, _OBJECT_SOURCE)
        adata = adata.mod[modality]
        cells = _add_shared_columns(adata.obs, cells)
    matrices = {"X": adata.X, "raw": getattr(adata.raw, "X", None)}
    matrices |= {name: adata.layers[name] for name in adata.layers if name is not None}
    readers = {
        name: partial(matrix_blocks, matrix, _OBJECT_SOURCE)
        for name, matrix in matrices.items()
        if matrix is not None
    }
    layer = _choose_layer(layer, readers, _OBJECT_SOURCE)
    # The attribute raw has genes of its own, but a layer that is merely named "raw" does not.
    is_raw = layer == "raw" and layer not in adata.layers
    blocks = readers.pop(layer)
    return Expression(
        source=_OBJECT_SOURCE,
        cells=cells,
        gene_ids=as_ids(adata.raw.var_names if is_raw else adata.var_names),
        blocks=blocks,
        layers=readers,
        embeddings=read_annotations(adata).embeddings,
    )


def open_anndata_store(path: Path, layer: str | None) -> Expression:
    """Open a layer of an .h5ad file, an .h5mu file or a Zarr folder. The default is ``X``."""
    source = str(path)
    with open_store(path) as store:
        prefix = ""
        if "mod" in store:
            modality, layer = _choose_modality(list(store["mod"]), layer, source)
            prefix = f"mod/{modality}/"
        matrix_keys = _find_matrices(store, prefix)
        layer = _choose_layer(layer, matrix_keys, source)
        shape = _stored_shape(store[matrix_keys[layer]])
    annotations = _read_store_annotations(path, prefix)
    is_raw = matrix_keys[layer] == f"{prefix}raw/X"
    genes = read_element(path, f"{prefix}raw/var" if is_raw else f"{prefix}var")
    cells = annotations.cells
    if not isinstance(genes, pd.DataFrame) or shape != (len(cells), len(genes)):
        raise InputError(f"{path}: its obs, var and matrix do not fit; save it again with anndata")
    if prefix:
        cells = _add_shared_columns(cells, _read_store_annotations(path, prefix="").cells)
    readers = {name: partial(_stored_blocks, path, key) for name, key in matrix_keys.items()}
    blocks = readers.pop(layer)
    return Expression(
        source=source,
        cells=cells,
        gene_ids=as_ids(genes.index),
        blocks=blocks,
        paths=[path],
        layers=readers,
        embeddings=annotations.embeddings,
    )


def _find_matrices(store: Any, prefix: str) -> dict[str, str]:
    """Return the key of each matrix in a store, by the name that ``--layer`` takes for it."""
    keys = {"X": f"{prefix}X", "raw": f"{prefix}raw/X"}
    keys |= {name: f"{prefix}layers/{name}" for name in _list_group(store, f"{prefix}layers")}
    return {name: key for name, key in keys.items() if key in store}


def _stored_shape(matrix: Any) -> tuple[int, ...]:
    """Return a stored matrix's shape. A sparse one is a group, with its shape in ``attrs``."""
    return tuple(matrix.attrs.get("shape", getattr(matrix, "shape", ())))


def _stored_blocks(path: Path, key: str) -> Iterator[Block]:
    """Stream one matrix of a store, which stays open meanwhile."""
    with open_store(path) as store:
        yield from matrix_blocks(store[key], str(path))


def _read_store_annotations(path: Path, prefix: str) -> CellAnnotations:
    """Read the ``obs`` and list the ``obsm`` that a store has under ``prefix``."""
    with open_store(path) as store:
        names = _list_group(store, f"{prefix}obsm")
    cells = read_element(path, f"{prefix}obs")
    if not isinstance(cells, pd.DataFrame):
        raise InputError(f"{path}: its obs is not a table; save it again with anndata")
    embeddings = {name: partial(read_element, path, f"{prefix}obsm/{name}") for name in names}
    return CellAnnotations(str(path), cells, embeddings)


def _list_group(store: Any, key: str) -> list[str]:
    return list(store[key]) if key in store else []


def _choose_layer(layer: str | None, layers: Collection[str], source: str) -> str:
    """Return the layer that was asked for, or ``X``, after checking that it exists."""
    name = layer or "X"
    if name not in layers:
        choices = quote_examples(layers, _N_LISTED_CHOICES)
        raise InputError(f"{source}: has no {name!r}; --layer can be {choices}")
    return name


def _choose_modality(
    modalities: Collection[str], layer: str | None, source: str
) -> tuple[str, str | None]:
    """Return the modality of a MuData to read, and the layer within that modality.

    ``layer`` may name the modality, as in ``prot:X``. Otherwise the modality is the only one, or
    the one with a usual name for gene expression.
    """
    named_modality, _, named_layer = (layer or "").partition(":")
    if named_modality in modalities:
        return named_modality, named_layer or None
    candidates = list(modalities)
    if len(candidates) > 1:
        candidates = [name for name in candidates if name.lower() in _EXPRESSION_MODALITIES]
    if len(candidates) != 1:
        choices = quote_examples(modalities, _N_LISTED_CHOICES)
        raise InputError(f"{source}: name one of its modalities in --layer: {choices}")
    return candidates[0], layer


def _add_shared_columns(modality_obs: pd.DataFrame, shared_obs: pd.DataFrame) -> pd.DataFrame:
    """Add to a modality's ``obs`` the further columns that MuData keeps for all modalities."""
    if not shared_obs.index.equals(modality_obs.index):
        is_repeated = shared_obs.index.duplicated(keep=False)
        shared_obs = shared_obs[~is_repeated].reindex(modality_obs.index)
    columns = {name: shared_obs[name].array for name in shared_obs if name not in modality_obs}
    return modality_obs.assign(**columns)
