"""Reads the expression of airqtl's input folder, with its covariates as cell columns."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.io.airqtl import read_indices, read_labels, read_matrix_blocks, read_positions
from eqtlnet.io.expression.base import Expression
from eqtlnet.io.expression.blocks import Block, matrix_blocks
from eqtlnet.io.expression.matrix_market import matrix_market_blocks
from eqtlnet.io.genes import parse_gene_table
from eqtlnet.io.tables.text import MISSING_SPELLINGS
from eqtlnet.io.text_files import existing_file, text_lines


class _CovariateFile(NamedTuple):
    """One of airqtl's four tables of covariates."""

    name: str
    is_per_cell: bool  # as opposed to per donor
    is_discrete: bool  # as opposed to continuous


_COVARIATE_FILES = (
    _CovariateFile("dccc", is_per_cell=True, is_discrete=False),
    _CovariateFile("dccd", is_per_cell=True, is_discrete=True),
    _CovariateFile("dcdc", is_per_cell=False, is_discrete=False),
    _CovariateFile("dcdd", is_per_cell=False, is_discrete=True),
)
_SPARSE_MATRIX_FILE = "de.mtx.gz"  # cells by genes
_DENSE_MATRIX_FILE = "de.tsv.gz"  # genes by cells
_GENE_FILE = "dmeta_e.tsv.gz"  # the genes' positions, which are optional
_METADATA_FILES = (
    "dimd.txt.gz",  # the donors' ids
    "dimc.txt.gz",  # the cells' ids
    "dime.txt.gz",  # the genes' ids
    "dd.tsv.gz",  # each cell's donor, as an index
    *(f"{file.name}.tsv.gz" for file in _COVARIATE_FILES),
    _GENE_FILE,
)


def open_airqtl(folder: Path) -> Expression:
    """Open the folder's expression. Its cell columns are the covariates and ``donor``."""
    donor_ids = read_labels(folder, "dimd")
    cell_ids = read_labels(folder, "dimc")
    gene_ids = read_labels(folder, "dime")
    n_cells = len(cell_ids)
    n_genes = len(gene_ids)
    donor_index = read_indices(folder, "dd", n_cells, len(donor_ids))
    covariates = _read_covariates(folder, donor_index, len(donor_ids))
    matrix_path = folder / _SPARSE_MATRIX_FILE
    if matrix_path.exists():
        blocks = partial(matrix_market_blocks, matrix_path, n_cells, n_genes, rows_are_genes=False)
    else:
        matrix_path = existing_file(folder / _DENSE_MATRIX_FILE)
        blocks = partial(_dense_blocks, matrix_path, n_cells, n_genes)
    metadata_paths = [folder / name for name in _METADATA_FILES if (folder / name).exists()]
    return Expression(
        source=str(folder),
        cells=pd.DataFrame(covariates | {"donor": donor_ids[donor_index]}, cell_ids),
        gene_ids=gene_ids,
        blocks=blocks,
        paths=[matrix_path, *metadata_paths],
        covariates=list(covariates),
        gene_positions=_read_gene_positions(folder),
    )


def _read_gene_positions(folder: Path) -> pd.DataFrame | None:
    """Return the table of genes, or None if the folder has none."""
    path = folder / _GENE_FILE
    if not path.exists():
        return None
    return parse_gene_table(read_positions(folder, "dmeta_e", "gene_id"), str(path), first_base=1)


def _read_covariates(folder: Path, donor_index: Indices, n_donors: int) -> dict[str, Any]:
    """Return every covariate's value in each cell, by the covariate's name.

    A name that an earlier table has used gets its table's name appended.
    """
    covariates: dict[str, Any] = {}
    for file in _COVARIATE_FILES:
        n_rows = len(donor_index) if file.is_per_cell else n_donors
        table = _read_covariate_table(folder / f"{file.name}.tsv.gz", n_rows)
        for title, values in table.astype("category" if file.is_discrete else object).items():
            name = f"{title} ({file.name})" if title in covariates else title
            covariates[name] = values.array if file.is_per_cell else values.array[donor_index]
    covariates.pop("donor", None)  # that name is reserved for the donors' ids
    return covariates


def _read_covariate_table(path: Path, n_rows: int) -> pd.DataFrame:
    """Read a table of covariates as text. It has no ids, and may have just one column or none."""
    try:
        rows = [row for row in csv.reader(text_lines(path), delimiter="\t") if row]
    except csv.Error as error:
        raise InputError(f"{path}: is not a table ({error})") from error
    if not rows:
        return pd.DataFrame()
    header = rows[0]
    has_distinct_names = len(set(header)) == len(header)
    is_rectangular = set(map(len, rows)) == {len(header)}
    if len(rows) != 1 + n_rows or not has_distinct_names or not is_rectangular:
        raise InputError(
            f"{path}: must have a header of distinct names, and {n_rows:,} rows as wide"
        )
    table = pd.DataFrame(rows[1:], columns=header, dtype=object)
    return table.mask(table.isin(MISSING_SPELLINGS))


def _dense_blocks(path: Path, n_cells: int, n_genes: int) -> Iterator[Block]:
    """Stream a text matrix of genes by cells, which has no labels."""
    shape_error = InputError(f"{path}: must have {n_genes:,} rows of genes, by {n_cells:,} cells")
    first_gene = 0
    for chunk in read_matrix_blocks(path):
        if first_gene + len(chunk) > n_genes or chunk.shape[1] != n_cells:
            raise shape_error
        for block in matrix_blocks(chunk.T, str(path)):
            yield Block(block.first_cell, first_gene, block.values)
        first_gene += len(chunk)
    if first_gene != n_genes:
        raise shape_error
