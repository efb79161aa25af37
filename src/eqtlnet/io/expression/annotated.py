"""AnnData and MuData, as objects, in HDF5 or in Zarr."""

from collections.abc import Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import as_ids
from eqtlnet.io.expression.blocks import Block, blocks_of, opened_store
from eqtlnet.io.expression.record import Annotations, Expression, ExpressionLike

_EXPRESSION_MODALITIES = "rna", "gex", "gene expression"


def is_annotated(path: Path) -> bool:
    is_zarr = any((path / name).exists() for name in (".zgroup", "zarr.json"))
    return is_zarr or path.suffix.lower() in (".h5ad", ".h5mu", ".zarr")


def read_element(path: Path, place: str) -> Any:
    from anndata.io import read_elem

    with opened_store(path) as store:
        return read_elem(store[place])


def read_annotations(data: ExpressionLike) -> Annotations:
    """Read what a file or object says of its cells."""
    if not isinstance(data, str | Path):
        anndata: Any = data
        embeddings = {name: partial(anndata.obsm.get, name) for name in anndata.obsm}
        return Annotations("expression", anndata.obs, embeddings)
    return _annotations(Path(data).expanduser(), "")


def from_object(data: Any, layer: str | None) -> Expression:
    if not hasattr(data, "obs"):
        raise InputError("expression: must be a path, an AnnData object or a data frame")
    cells = data.obs
    if hasattr(data, "mod"):
        modality, layer = _modality(data.mod, layer, "expression")
        data = data.mod[modality]
        cells = _with_shared(data.obs, cells)
    matrices = {"X": data.X, "raw": getattr(data.raw, "X", None)}
    matrices |= {name: data.layers[name] for name in data.layers if name is not None}
    layers = {
        name: partial(blocks_of, matrix, "expression")
        for name, matrix in matrices.items()
        if matrix is not None
    }
    layer = _choose_layer(layer, layers, "expression")
    holder = data.raw if layer == "raw" and layer not in data.layers else data
    genes, embeddings = as_ids(holder.var_names), read_annotations(data).embeddings
    blocks = layers.pop(layer)
    return Expression("expression", cells, genes, blocks, layers=layers, embeddings=embeddings)


def from_store(path: Path, layer: str | None) -> Expression:
    def blocks(place: str) -> Iterator[Block]:
        with opened_store(path) as store:
            yield from blocks_of(store[root + place], str(path))

    with opened_store(path) as store:
        root = ""
        if "mod" in store:
            modality, layer = _modality(list(store["mod"]), layer, str(path))
            root = f"mod/{modality}/"
        places = {"X": "X", "raw": "raw/X"}
        places |= {name: f"layers/{name}" for name in _names(store, f"{root}layers")}
        layers = {n: partial(blocks, place) for n, place in places.items() if root + place in store}
        layer = _choose_layer(layer, layers, str(path))
        matrix = store[root + places[layer]]
        shape = tuple(matrix.attrs.get("shape", getattr(matrix, "shape", ())))
    held = _annotations(path, root)
    genes = read_element(path, root + ("raw/var" if places[layer] == "raw/X" else "var"))
    if not isinstance(genes, pd.DataFrame) or shape != (len(held.cells), len(genes)):
        raise InputError(f"{path}: its obs, var and matrix do not fit; save it again with anndata")
    cells = _with_shared(held.cells, _annotations(path, "").cells) if root else held.cells
    own, ids = layers.pop(layer), as_ids(genes.index)
    return Expression(str(path), cells, ids, own, [path], layers=layers, embeddings=held.embeddings)


def _annotations(path: Path, root: str) -> Annotations:
    with opened_store(path) as store:
        names = _names(store, f"{root}obsm")
    cells = read_element(path, f"{root}obs")
    if not isinstance(cells, pd.DataFrame):
        raise InputError(f"{path}: its obs is not a table; save it again with anndata")
    embeddings = {name: partial(read_element, path, f"{root}obsm/{name}") for name in names}
    return Annotations(str(path), cells, embeddings)


def _names(store: Any, place: str) -> list[str]:
    return list(store[place]) if place in store else []


def _choose_layer(layer: str | None, layers: Collection[str], source: str) -> str:
    if (layer or "X") not in layers:
        raise InputError(f"{source}: has no {layer or 'X'!r}; --layer can be {examples(layers, 9)}")
    return layer or "X"


def _modality(names: Collection[str], layer: str | None, source: str) -> tuple[str, str | None]:
    """``layer`` may name one, as in prot:X."""
    named, _, rest = (layer or "").partition(":")
    if named in names:
        return named, rest or None
    found = [name for name in names if name.lower() in _EXPRESSION_MODALITIES or len(names) == 1]
    if len(found) != 1:
        raise InputError(f"{source}: name one of its modalities in --layer: {examples(names, 9)}")
    return found[0], layer


def _with_shared(own: pd.DataFrame, shared: pd.DataFrame) -> pd.DataFrame:
    """Add the columns that MuData keeps for all modalities."""
    if not shared.index.equals(own.index):
        shared = shared[~shared.index.duplicated(keep=False)].reindex(own.index)
    return own.assign(**{name: shared[name].array for name in shared if name not in own})
