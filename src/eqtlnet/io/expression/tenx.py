"""Reads Cell Ranger's matrices, in HDF5 or in Matrix Market's format.

These files name no donors, so they are used together with ``--samples``.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.io.expression.base import Expression
from eqtlnet.io.expression.blocks import Block, BlockReader, compressed_blocks, open_store
from eqtlnet.io.expression.matrix_market import matrix_market_blocks
from eqtlnet.io.tables.columns import as_ids
from eqtlnet.io.text_files import existing_file, text_lines

_GENE_FEATURE_TYPE = "Gene Expression"


def open_tenx_hdf5(path: Path) -> Expression:
    """Open an .h5 file from any version of Cell Ranger."""
    with open_store(path) as file:
        # Before version 3, the matrix's group is named after the genome, and lists only genes.
        group_names = [name for name in file if "barcodes" in file[name]]
        if len(group_names) != 1:
            raise InputError(f"{path}: is not one matrix of Cell Ranger's")
        group = file[group_names[0]]
        barcodes = list(group["barcodes"].asstr()[:])
        if "features" in group:
            feature_ids = list(group["features/id"].asstr()[:])
            feature_types = list(group["features/feature_type"].asstr()[:])
        else:
            feature_ids = list(group["genes"].asstr()[:])
            feature_types = [_GENE_FEATURE_TYPE] * len(feature_ids)
        n_features = len(feature_ids)
        stored_shape = group["shape"][:].tolist()
        if stored_shape != [n_features, len(barcodes)] or len(feature_types) != n_features:
            raise InputError(f"{path}: its barcodes, features and matrix do not fit")
    blocks = partial(_hdf5_blocks, path, group_names[0], (len(barcodes), n_features))
    return _gene_expression([path], barcodes, feature_ids, feature_types, blocks)


def open_tenx_matrix_market(path: Path) -> Expression:
    """Open a folder with a matrix, barcodes and features, given as the folder or as the matrix.

    The three files' names may share a prefix, as they do in GEO.
    """
    matrix_path = _find_matrix(path) if path.is_dir() else path
    prefix = existing_file(matrix_path).name.rpartition("matrix.mtx")[0]
    barcodes_path = _find_label_file(matrix_path, [f"{prefix}barcodes"])
    features_path = _find_label_file(matrix_path, [f"{prefix}features", f"{prefix}genes"])
    barcodes = [row[0] for row in _read_rows(barcodes_path)]
    features = _read_rows(features_path)  # id, name and, since version 3, type
    feature_ids = [row[0] for row in features]
    feature_types = [row[2].strip() if len(row) > 2 else _GENE_FEATURE_TYPE for row in features]
    blocks = partial(
        matrix_market_blocks, matrix_path, len(barcodes), len(features), rows_are_genes=True
    )
    paths = [matrix_path, barcodes_path, features_path]
    return _gene_expression(paths, barcodes, feature_ids, feature_types, blocks)


def _hdf5_blocks(path: Path, group_name: str, shape: tuple[int, int]) -> Iterator[Block]:
    """Stream the matrix. It is stored as features × cells in CSC, which is its transpose in CSR."""
    with open_store(path) as file:
        group = file[group_name]
        yield from compressed_blocks(
            group["indptr"], group["indices"], group["data"], shape, is_csr=True, source=str(path)
        )


def _find_matrix(folder: Path) -> Path:
    """Return the folder's one Matrix Market file."""
    matches = [*folder.glob("*matrix.mtx"), *folder.glob("*matrix.mtx.gz")]
    if len(matches) != 1:
        raise InputError(
            f"{folder}: is a folder with {len(matches)} files named matrix.mtx, not one"
        )
    return matches[0]


def _find_label_file(matrix_path: Path, stems: list[str]) -> Path:
    """Return the first file beside the matrix that has one of these stems, compressed or not."""
    candidates = [
        matrix_path.with_name(stem + suffix) for stem in stems for suffix in (".tsv.gz", ".tsv")
    ]
    # If none exists, the first is reported as missing.
    return existing_file(next(filter(Path.exists, candidates), candidates[0]))


def _read_rows(path: Path) -> list[list[str]]:
    return [line.split("\t") for line in text_lines(path) if line.strip()]


def _gene_expression(
    paths: list[Path],
    barcodes: list[str],
    feature_ids: list[str],
    feature_types: list[str],
    blocks: BlockReader,
) -> Expression:
    """Return only the genes, since antibodies and guides must not count towards a cell's depth."""
    genes = np.flatnonzero([feature_type == _GENE_FEATURE_TYPE for feature_type in feature_types])
    if len(genes) < len(feature_ids):
        blocks = partial(_select_features, blocks, genes)
    return Expression(
        source=str(paths[0]),
        cells=pd.DataFrame(index=as_ids(barcodes)),
        gene_ids=as_ids([feature_ids[gene] for gene in genes]),
        blocks=blocks,
        paths=paths,
    )


def _select_features(read_blocks: BlockReader, features: Indices) -> Iterator[Block]:
    return (replace(block, values=block.values[:, features]) for block in read_blocks())
