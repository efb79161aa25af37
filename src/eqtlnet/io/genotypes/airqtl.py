"""Reads the genotypes of airqtl's input folder."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.airqtl import read_indices, read_labels, read_matrix_blocks, read_positions
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.parsed import ParsedGenotypes
from eqtlnet.io.tables.columns import (
    as_ids,
    find_column,
    parse_positions,
    require_column,
    require_unique,
)
from eqtlnet.io.text_files import existing_file

_MATRIX_FILE = "dg.tsv.gz"  # calls (variants, columns), with no labels
_VARIANT_FILE = "dmeta_g.tsv.gz"  # the variants' positions and alleles
_FILES = (
    _MATRIX_FILE,
    "dimd.txt.gz",  # the donors' ids
    "dimg.txt.gz",  # the variants' ids
    "dgmap.tsv.gz",  # the matrix's column for each donor
    _VARIANT_FILE,
)
_AIRQTL_MISSING_CALL = -1
_MAX_COLUMNS = 10**9  # a loose bound, since the matrix's width is unknown until it is read


class AirqtlGenotypeFiles:
    """The ``GenotypeFile`` for an airqtl folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.source = str(folder)
        self.paths = [existing_file(folder / name) for name in _FILES]
        self.samples = read_labels(folder, "dimd")

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the variants' labels, and then the matrix of calls."""
        genotypes = ParsedGenotypes(self.source, scratch)
        variant_id = self._add_labels(genotypes)
        columns = read_indices(self._folder, "dgmap", len(self.samples), _MAX_COLUMNS)[samples]
        matrix_path = self._folder / _MATRIX_FILE
        n_variants = len(variant_id)
        shape_error = InputError(
            f"{matrix_path}: must have {n_variants:,} rows, and dgmap's columns"
        )
        n_read = 0
        for chunk in read_matrix_blocks(matrix_path):
            if n_read + len(chunk) > n_variants or chunk.shape[1] <= columns.max():
                raise shape_error
            calls = chunk[:, columns]
            genotypes.add_dosages(
                np.where(calls == _AIRQTL_MISSING_CALL, np.nan, calls), variant_id[n_read:]
            )
            n_read += len(chunk)
            advance(len(chunk))
        if n_read != n_variants:
            raise shape_error
        return genotypes

    def _add_labels(self, genotypes: Genotypes) -> "pa.Array":
        """Add the labels of all variants to ``genotypes``, and return the variants' ids.

        A variant with no position is put on chromosome 0, so it is in trans to every gene.
        """
        source = str(self._folder / _VARIANT_FILE)
        ids = read_labels(self._folder, "dimg")
        table = read_positions(self._folder, "dmeta_g", "variant_id")
        table_ids = as_ids(table.iloc[:, 0])
        require_unique(table_ids, "variant", source)
        table = table.set_axis(table_ids).reindex(ids)
        chrom = table.iloc[:, require_column(table.columns, "chrom", source)]
        start = table.iloc[:, require_column(table.columns, "start", source)]
        variant_id = _as_strings(ids)
        genotypes.add_labels(
            variant_id,
            chrom=_as_strings(chrom.fillna("0")),
            pos=parse_positions(start, source).clip(0),
            ref=_allele_column(table, "ref"),
            alt=_allele_column(table, "alt"),
        )
        return variant_id


def _allele_column(table: pd.DataFrame, name: str) -> "pa.Array":
    """Return the column ``ref`` or ``alt``, with "." for any allele that the table lacks."""
    column = find_column(table.columns, name)
    if column is None:
        return _as_strings(["."] * len(table))
    return _as_strings(table.iloc[:, column].fillna("."))


def _as_strings(values: pd.Series | pd.Index | list[str]) -> "pa.Array":
    return pa.array(as_ids(values), pa.string())
