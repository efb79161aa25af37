"""Finds the droplets that a demultiplexer could not give to one donor."""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Mask
from eqtlnet.io.columns import as_ids

# The words of demuxlet, freemuxlet, souporcell, Demuxafy, Seurat's HTODemux and scDblFinder.
_SINGLETS = {"sng", "singlet"}
_OTHERS = {"dbl", "amb", "doublet", "multiplet", "ambiguous", "unassigned", "negative"}
_MOST_LABELS = 100_000  # more are barcodes


def are_not_singlets(cells: pd.DataFrame, ignored: list[str]) -> Mask:
    """Mark the cells that any column of droplet types, but those ``ignored``, calls no singlet."""
    is_excluded = np.zeros(len(cells), bool)
    for name, column in cells.items():
        if name in ignored or pd.api.types.is_numeric_dtype(column):
            continue
        codes, labels = pd.factorize(column)
        if len(labels) > _MOST_LABELS:
            continue
        types = _droplet_types(labels)
        words = set(types) - {"", "na"}
        # vireo writes "doublet" among the donors' ids, beside a column with its best single guess.
        if "doublet" in words or (words & _SINGLETS and words <= _SINGLETS | _OTHERS):
            is_excluded |= np.isin(codes, np.flatnonzero(types.isin(_OTHERS)))
    return is_excluded


def _droplet_types(labels: pd.Index) -> pd.Index:
    """The first demuxlet joined the type to the donors, as in SNG-donor1."""
    words = as_ids(labels).str.normalize("NFKC").str.lower().str.rstrip(".")
    return words.str.replace(r"^(sng|dbl|amb)-.*", r"\1", regex=True)
