"""The cells of airqtl's input folder, with its four tables of covariates as cell columns."""

import csv
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.airqtl import MATRICES, number_rows, read_labels, read_places, read_positions
from eqtlnet.io.expression.blocks import Block, blocks_of
from eqtlnet.io.expression.market import market_blocks
from eqtlnet.io.expression.record import Expression
from eqtlnet.io.genes import gene_table
from eqtlnet.io.text import MISSING, existing_file, text_lines

_COVARIATES = "dccc", "dccd", "dcdc", "dcdd"  # of cells or donors, and continuous or discrete


def from_airqtl(folder: Path) -> Expression:
    donors, ids, genes = (read_labels(folder, f"dim{k}") for k in "dce")
    donor, columns = read_places(folder, "dd", len(ids), len(donors)), {}
    for name in _COVARIATES:
        of_cells = name[2] == "c"
        table = _covariates(folder / f"{name}.tsv.gz", len(ids if of_cells else donors))
        for title, values in table.astype(object if name[3] == "c" else "category").items():
            columns[title if title not in columns else f"{title} ({name})"] = (
                values.array if of_cells else values.array[donor]
            )
    matrix = folder / MATRICES[0]
    blocks = partial(market_blocks, matrix, len(ids), len(genes), rows_are_genes=False)
    if not matrix.exists():
        matrix = existing_file(folder / MATRICES[1])
        blocks = partial(_dense_blocks, matrix, len(ids), len(genes))
    others = "dimd.txt dimc.txt dime.txt dd.tsv dccc.tsv dccd.tsv dcdc.tsv dcdd.tsv dmeta_e.tsv"
    paths = [matrix, *filter(Path.exists, (folder / f"{name}.gz" for name in others.split()))]
    positions = None
    if paths[-1].name.startswith("dmeta_e"):
        positions = gene_table(
            read_positions(folder, "dmeta_e", "gene_id"), str(paths[-1]), first_base=1
        )
    columns.pop("donor", None)
    cells = pd.DataFrame(columns | {"donor": donors[donor]}, ids)
    return Expression(
        str(folder), cells, genes, blocks, paths, covariates=list(columns), positions=positions
    )


def _covariates(path: Path, count: int) -> pd.DataFrame:
    """These have no ids, and may have one column or none."""
    try:
        rows = [row for row in csv.reader(text_lines(path), delimiter="\t") if row]
    except csv.Error as error:
        raise InputError(f"{path}: is not a table ({error})") from error
    if not rows:
        return pd.DataFrame()
    if len(rows) != 1 + count or len({*map(len, rows), len(set(rows[0]))}) > 1:
        raise InputError(
            f"{path}: must have a header of distinct names, and {count:,} rows as wide"
        )
    table = pd.DataFrame(rows[1:], columns=rows[0], dtype=object)
    return table.mask(table.isin(MISSING))


def _dense_blocks(path: Path, n_cells: int, n_genes: int) -> Iterator[Block]:
    done = 0
    misfit = InputError(f"{path}: must have {n_genes:,} rows of genes, by {n_cells:,} cells")
    for rows in number_rows(path):
        if done + len(rows) > n_genes or rows.shape[1] != n_cells:
            raise misfit
        for block in blocks_of(rows.T, str(path)):
            yield Block(block.first_cell, done, block.values)
        done += len(rows)
    if done != n_genes:
        raise misfit
