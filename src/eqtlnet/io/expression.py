"""Expression in any format, opened as labels plus a stream of sparse blocks."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError, examples
from eqtlnet.io.blocks import Block, blocks_of
from eqtlnet.io.columns import as_ids, find_column, frame_numbers, read_frame, require_unique
from eqtlnet.io.genes import bed_genes
from eqtlnet.io.text import TextTable, existing_file, numeric_matrix

if TYPE_CHECKING:
    from anndata import AnnData

ExpressionLike: TypeAlias = "str | Path | AnnData | pd.DataFrame"
_MAPS = ("X_umap", "X_tsne", "X_draw_graph_fa", "spatial")
_UNSUPPORTED = (".h5", ".h5mu", ".loom", ".mtx", ".parquet", ".rds", ".xls", ".xlsx", ".zarr")


@dataclass(frozen=True)
class Annotations:
    """The obs of an AnnData, and what reads each entry of its obsm."""

    source: str
    cells: pd.DataFrame
    embeddings: Mapping[str, Callable[[], Any]]


@dataclass(frozen=True)
class Expression:
    """An opened cells × genes matrix.

    Attributes
    ----------
    cells
        A row per cell or sample, indexed by its id.
    samples_are_donors
        Whether those ids are the donors', as in a table with no cell columns.
    positions
        The genes' positions, where the file has them.
    layers
        Other matrices that the file holds, for messages.
    embeddings
        What reads each entry of obsm.
    """

    source: str
    cells: pd.DataFrame
    gene_ids: pd.Index
    blocks: Callable[[], Iterator[Block]]
    samples_are_donors: bool = False
    positions: pd.DataFrame | None = None
    layers: Mapping[str, Callable[[], Iterator[Block]]] = field(default_factory=dict)
    embeddings: Mapping[str, Callable[[], Any]] = field(default_factory=dict)

    @cached_property
    def maps(self) -> dict[str, Array]:
        """The embeddings on which cells are usually plotted."""
        return {n: np.asarray(self.embeddings[n]()) for n in _MAPS if n in self.embeddings}

    def layers_of_counts(self) -> list[str]:
        """Name the other layers that start with whole numbers, none of them negative."""
        starts = {name: next(blocks(), None) for name, blocks in self.layers.items()}
        values = {name: block.values.data for name, block in starts.items() if block is not None}
        return [name for name, v in values.items() if ((v >= 0) & (v == v.round())).all()]


def open_expression(expression: ExpressionLike, layer: str | None, donors: pd.Index) -> Expression:
    """Open a file or object. ``donors`` tell which way round a table is."""
    if not isinstance(expression, str | Path | pd.DataFrame):
        return _from_anndata(expression, layer)
    if not isinstance(expression, pd.DataFrame):
        path = existing_file(expression)
        if path.suffix.lower() == ".h5ad":
            return _from_h5ad(path, layer)
        if path.suffix.lower() in _UNSUPPORTED:
            raise InputError(
                f"{path}: expression must be an .h5ad, a phenotype BED or a text table"
            )
    if layer is not None:
        raise InputError("--layer applies to .h5ad files only")
    return _from_table(expression, donors)


def read_annotations(data: ExpressionLike) -> Annotations:
    """Read what an .h5ad file or AnnData object says of its cells."""
    if not isinstance(data, str | Path):
        anndata: Any = data
        embeddings = {name: partial(anndata.obsm.get, name) for name in anndata.obsm}
        return Annotations("expression", anndata.obs, embeddings)
    path = existing_file(data)
    with _opened(path) as file:
        names = list(file.get("obsm", ()))
    embeddings = {name: partial(read_element, path, f"obsm/{name}") for name in names}
    return Annotations(str(path), read_element(path, "obs"), embeddings)


def read_element(path: Path, place: str) -> Any:
    from anndata.io import read_elem

    with _opened(path) as file:
        return read_elem(file[place])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: is not a whole .h5ad file ({cause})") from error


def _choose_layer(layer: str | None, layers: Collection[str], source: str) -> str:
    if (layer or "X") not in layers:
        raise InputError(f"{source}: has no {layer or 'X'!r}; --layer can be {examples(layers, 9)}")
    return layer or "X"


def _from_anndata(data: Any, layer: str | None) -> Expression:
    if not hasattr(data, "obs"):
        raise InputError("expression: must be a path, an AnnData object or a data frame")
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
    return Expression("expression", data.obs, genes, blocks, layers=layers, embeddings=embeddings)


def _from_h5ad(path: Path, layer: str | None) -> Expression:
    def blocks(place: str) -> Iterator[Block]:
        with _opened(path) as file:
            yield from blocks_of(file[place], str(path))

    held = read_annotations(path)
    with _opened(path) as file:
        places = {"X": "X", "raw": "raw/X"} | {n: f"layers/{n}" for n in file.get("layers", ())}
        layers = {name: partial(blocks, place) for name, place in places.items() if place in file}
        layer = _choose_layer(layer, layers, str(path))
        matrix = file[places[layer]]
        shape = tuple(matrix.attrs.get("shape", getattr(matrix, "shape", ())))
    genes = read_element(path, "raw/var" if places[layer] == "raw/X" else "var")
    if not isinstance(held.cells, pd.DataFrame) or shape != (len(held.cells), len(genes)):
        raise InputError(f"{path}: its obs, var and matrix do not fit; save it again with anndata")
    own = layers.pop(layer)
    return Expression(
        str(path), held.cells, as_ids(genes.index), own, layers=layers, embeddings=held.embeddings
    )


def _from_table(table: str | Path | pd.DataFrame, donors: pd.Index) -> Expression:
    """Read a phenotype BED, or gene ids followed by a column per sample."""
    if isinstance(table, pd.DataFrame):
        source, frame = read_frame(table, "expression")
        columns = frame.columns
        places, numeric = _label_columns(columns, frame.head().to_numpy())
        labels, values = frame.iloc[:, places], frame_numbers(frame.iloc[:, numeric], source)
    else:
        text = TextTable(table)
        source, columns = str(text.path), pd.Index(text.columns, dtype=object)
        places, numeric = _label_columns(columns, text.first_rows)
        rows = text.read(numeric)
        labels, values = rows.select(places).to_pandas(), numeric_matrix(rows.select(numeric))
    is_bed = len(places) >= 4
    genes, samples = as_ids(labels.iloc[:, 3 if is_bed else 0]), columns[numeric]
    if not is_bed and genes.isin(donors).sum() > samples.isin(donors).sum():
        genes, samples, values = samples, genes, values.T
    require_unique(samples, "sample", source)
    return Expression(
        source,
        pd.DataFrame(index=samples),
        genes,
        lambda: blocks_of(values.T, source),
        samples_are_donors=True,
        positions=bed_genes(labels, source) if is_bed else None,
    )


def _label_columns(columns: pd.Index, first_rows: Any) -> tuple[list[int], list[int]]:
    """Return the places of the labels, with a plain table's gene ids first, and of the values."""
    if find_column(columns[:1], "chrom") == 0 or columns[0].lower().startswith("#chr"):
        # QTLtools adds a group and a strand to FastQTL's four columns.
        has_strand = all(len(row) > 6 and row[5] in ("+", "-", ".") for row in first_rows)
        labels = list(range(min(len(columns), 6 if has_strand else 4)))
    else:
        labels = [find_column(columns, "gene_id") or 0]
        labels += [0] * (columns[0] == "" and labels[0] > 0)  # row numbers
        if (name := find_column(columns[1:], "gene_name")) is not None:
            labels.append(name + 1)
    return labels, [place for place in range(len(columns)) if place not in labels]
