"""Finds the droplets that a demultiplexer could not give to one donor."""

import numpy as np
import pandas as pd

from eqtlnet.arrays import Mask
from eqtlnet.io.columns import as_ids

# The words of demuxlet, freemuxlet, souporcell, Demuxafy, Seurat's HTODemux and scDblFinder.
_SINGLETS = {"sng", "singlet"}
_OTHERS = {"dbl", "amb", "doublet", "multiplet", "ambiguous", "unassigned", "negative"}
_FIRST_ROWS = 200


def are_not_singlets(cells: pd.DataFrame, ignored: list[str]) -> Mask:
    """Mark the cells that any column of droplet types, but those ``ignored``, calls no singlet."""
    is_excluded = np.zeros(len(cells), bool)
    for name, column in cells.items():
        if name in ignored or pd.api.types.is_numeric_dtype(column):
            continue
        if not _droplet_types(column[:_FIRST_ROWS]).isin(["", *_SINGLETS, *_OTHERS]).any():
            continue
        types = _droplet_types(column)
        words = set(types.unique()) - {"", "na"}
        # vireo writes "doublet" among the donors' ids, beside a column with its best single guess.
        if "doublet" in words or (words & _SINGLETS and words <= _SINGLETS | _OTHERS):
            is_excluded |= types.isin(_OTHERS)
    return is_excluded


def _droplet_types(column: pd.Series) -> pd.Index:
    """The first demuxlet joined the type to the donors, as in SNG-donor1."""
    codes, distinct = pd.factorize(column)
    types = as_ids(distinct).str.lower().str.replace(r"^(sng|dbl|amb)-.*", r"\1", regex=True)
    return pd.Index(np.append(types, "")[codes], object)
