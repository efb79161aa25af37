"""Reads the files of airqtl's input folder, which are joined by position rather than by id."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.io.tables.columns import as_ids, read_frame, require_unique
from eqtlnet.io.text_files import existing_file, line_chunks, text_lines

# Sparse expression, dense expression and genotypes.
MATRIX_FILE_NAMES = "de.mtx.gz", "de.tsv.gz", "dg.tsv.gz"


def find_airqtl_folder(path: Path) -> Path | None:
    """Return the airqtl folder if ``path`` is one, or is a matrix in one; otherwise None."""
    folder = path.parent if path.name in MATRIX_FILE_NAMES else path
    return folder if (folder / "dimd.txt.gz").is_file() else None


def read_labels(folder: Path, name: str) -> pd.Index:
    """Read a list of distinct ids, one on each line, such as the donors in ``dimd``."""
    path = folder / f"{name}.txt.gz"
    labels = as_ids([line for line in text_lines(path) if line.strip()])
    require_unique(labels, "the label", str(path))
    return labels


def read_indices(folder: Path, name: str, n_indices: int, limit: int) -> Indices:
    """Read a list of indices from 0 to ``limit - 1``, such as each cell's donor in ``dd``."""
    path = folder / f"{name}.tsv.gz"
    words = " ".join(text_lines(path)).split()
    indices = pd.to_numeric(words, errors="coerce")
    is_valid = (indices >= 0) & (indices < limit) & (indices == np.floor(indices))
    if len(indices) != n_indices or not is_valid.all():
        raise InputError(f"{path}: must have {n_indices:,} whole numbers from 0 to {limit - 1:,}")
    return indices.astype(int)


def read_positions(folder: Path, name: str, id_column: str) -> pd.DataFrame:
    """Read the genes (``dmeta_e``) or variants (``dmeta_g``), and name their first column."""
    _, frame = read_frame(folder / f"{name}.tsv.gz", name)
    return frame.set_axis([id_column, *frame.columns[1:]], axis=1)


def read_matrix_blocks(path: Path) -> Iterator[Floats]:
    """Yield blocks of the rows of a tab-separated matrix, which has no labels and may be wide."""
    for chunk in line_chunks(existing_file(path)):
        if not chunk.strip():
            continue
        try:
            yield np.loadtxt(chunk.splitlines(), np.float32, comments=None, delimiter="\t", ndmin=2)
        except ValueError as error:
            raise InputError(f"{path}: is not a matrix of numbers ({str(error)[:100]})") from error
