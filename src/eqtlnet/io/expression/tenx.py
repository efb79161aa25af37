"""Cell Ranger's matrices. They name no donor, so they go with ``--samples``."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.columns import as_ids
from eqtlnet.io.expression.blocks import Block, compressed_blocks, opened_store
from eqtlnet.io.expression.market import market_blocks
from eqtlnet.io.expression.record import Expression
from eqtlnet.io.text import existing_file, text_lines

_GENES = "Gene Expression"


def from_hdf5(path: Path) -> Expression:
    with opened_store(path) as file:
        # Before version 3, the matrix was named after its genome.
        names = [name for name in file if "barcodes" in file[name]]
        if len(names) != 1:
            raise InputError(f"{path}: is not one matrix of Cell Ranger's")
        group, is_old = file[names[0]], "features" not in file[names[0]]
        barcodes, ids = (
            group[k].asstr()[:] for k in ("barcodes", "genes" if is_old else "features/id")
        )
        kinds = [_GENES] * len(ids) if is_old else group["features/feature_type"].asstr()[:]
        if (
            not group["shape"][:].tolist()
            == [len(ids), len(barcodes)]
            == [len(kinds), len(barcodes)]
        ):
            raise InputError(f"{path}: its barcodes, features and matrix do not fit")

    def blocks() -> Iterator[Block]:
        with opened_store(path) as file:
            starts, indices, data = (file[names[0]][k] for k in ("indptr", "indices", "data"))
            yield from compressed_blocks(
                starts, indices, data, (len(barcodes), len(ids)), True, str(path)
            )

    return _genes_alone([path], list(barcodes), list(zip(ids, kinds, strict=True)), blocks)


def from_matrix_market(path: Path) -> Expression:
    """``path`` is the folder or the matrix. The files' names may share a prefix, as in GEO."""
    if path.is_dir():
        found = [each for end in ("", ".gz") for each in path.glob(f"*matrix.mtx{end}")]
        if len(found) != 1:
            raise InputError(
                f"{path}: is a folder with {len(found)} files named matrix.mtx, not one"
            )
        path = found[0]
    prefix = existing_file(path).name.rpartition("matrix.mtx")[0]

    def beside(*kinds: str) -> Path:
        paths = [path.with_name(f"{prefix}{k}.tsv{end}") for k in kinds for end in (".gz", "")]
        return existing_file(next(filter(Path.exists, paths), paths[0]))

    paths = [path, beside("barcodes"), beside("features", "genes")]
    barcodes, features = (
        [line.split("\t") for line in text_lines(each) if line.strip()] for each in paths[1:]
    )
    blocks = partial(market_blocks, path, len(barcodes), len(features), rows_are_genes=True)
    kinds = [(row[0], row[2].strip() if len(row) > 2 else _GENES) for row in features]
    return _genes_alone(paths, [row[0] for row in barcodes], kinds, blocks)


def _genes_alone(
    paths: list[Path],
    barcodes: list[str],
    features: list[tuple[str, str]],
    blocks: Callable[[], Iterator[Block]],
) -> Expression:
    """Antibodies and guides must not count towards a cell's depth."""
    genes = np.flatnonzero([kind == _GENES for _, kind in features])

    def of_genes() -> Iterator[Block]:
        return (replace(block, values=block.values[:, genes]) for block in blocks())

    cells, ids = pd.DataFrame(index=as_ids(barcodes)), as_ids([features[k][0] for k in genes])
    return Expression(
        str(paths[0]), cells, ids, blocks if len(genes) == len(features) else of_genes, paths
    )
