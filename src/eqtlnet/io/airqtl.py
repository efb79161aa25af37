"""airqtl's input folder, whose files are joined by position."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.io.columns import as_ids, read_frame, require_unique
from eqtlnet.io.text import existing_file, line_chunks, text_lines

MATRICES = "de.mtx.gz", "de.tsv.gz", "dg.tsv.gz"


def airqtl_folder(path: Path) -> Path | None:
    """Return the folder that this is, or that it is one of the matrices of."""
    folder = path.parent if path.name in MATRICES else path
    return folder if (folder / "dimd.txt.gz").is_file() else None


def read_labels(folder: Path, name: str) -> pd.Index:
    path = folder / f"{name}.txt.gz"
    labels = as_ids([line for line in text_lines(path) if line.strip()])
    require_unique(labels, "the label", str(path))
    return labels


def read_places(folder: Path, name: str, count: int, limit: int) -> Indices:
    """Read ``count`` numbers from 0 and under ``limit``."""
    path = folder / f"{name}.tsv.gz"
    places = pd.to_numeric(" ".join(text_lines(path)).split(), errors="coerce")
    if (
        len(places) != count
        or not ((places >= 0) & (places < limit) & (places == np.floor(places))).all()
    ):
        raise InputError(f"{path}: must have {count:,} whole numbers from 0 to {limit - 1:,}")
    return places.astype(int)


def read_positions(folder: Path, name: str, ids: str) -> pd.DataFrame:
    """Read dmeta_e or dmeta_g, whose first column has the ids."""
    frame = read_frame(folder / f"{name}.tsv.gz", name)[1]
    return frame.set_axis([ids, *frame.columns[1:]], axis=1)


def number_rows(path: Path) -> Iterator[Floats]:
    """Yield runs of the rows of a matrix that has no labels, and may be very wide."""
    for chunk in filter(bytes.strip, line_chunks(existing_file(path))):
        try:
            yield np.loadtxt(chunk.splitlines(), np.float32, comments=None, delimiter="\t", ndmin=2)
        except ValueError as error:
            raise InputError(f"{path}: is not a matrix of numbers ({str(error)[:100]})") from error
