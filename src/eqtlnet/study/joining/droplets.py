"""Finds the droplets that a demultiplexer could not assign to a single donor."""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Mask
from eqtlnet.io.tables.columns import as_ids

# The labels of demuxlet, freemuxlet, souporcell, Demuxafy, Seurat's HTODemux and scDblFinder.
_SINGLET_LABELS = {"sng", "singlet"}
_NON_SINGLET_LABELS = {"dbl", "amb", "doublet", "multiplet", "ambiguous", "unassigned", "negative"}
# A column with more labels holds barcodes, and is not worth reading. Chosen by judgement.
_MAX_LABELS = 100_000


def find_non_singlets(cells: pd.DataFrame, ignored_columns: list[str]) -> Mask:
    """Mark the cells that any column of droplet types calls a doublet, ambiguous or unassigned."""
    is_non_singlet = np.zeros(len(cells), bool)
    for name, column in cells.items():
        if name in ignored_columns or pd.api.types.is_numeric_dtype(column):
            continue
        codes, labels = pd.factorize(column)
        if len(labels) > _MAX_LABELS:
            continue
        labels = _normalise_labels(labels)
        if _are_droplet_types(labels):
            is_non_singlet |= np.isin(codes, np.flatnonzero(labels.isin(_NON_SINGLET_LABELS)))
    return is_non_singlet


def _are_droplet_types(labels: pd.Index) -> bool:
    """Tell whether a column with these labels is the output of a demultiplexer."""
    words = set(labels) - {"", "na"}
    # vireo writes "doublet" among the donor ids, beside a column with its best single guess.
    if "doublet" in words:
        return True
    has_singlets = bool(words & _SINGLET_LABELS)
    return has_singlets and words <= _SINGLET_LABELS | _NON_SINGLET_LABELS


def _normalise_labels(labels: pd.Index) -> pd.Index:
    """Lower the case, and cut the donors from labels such as the first demuxlet's SNG-donor1."""
    words = as_ids(labels).str.normalize("NFKC").str.lower().str.rstrip(".")
    return words.str.replace(r"^(sng|dbl|amb)-.*", r"\1", regex=True)
