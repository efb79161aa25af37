"""A list of gene and variant pairs."""

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.columns import (
    TableLike,
    as_ids,
    find_column,
    is_missing,
    read_frame,
    require_column,
)


def read_pairs(pairs: TableLike) -> tuple[str, pd.DataFrame]:
    """Return a name for messages, and distinct rows of gene_id, variant_id and, if given, group."""
    source, frame = read_frame(pairs, "pairs")
    places = {
        name: require_column(frame.columns, name, source) for name in ("gene_id", "variant_id")
    }
    if places["gene_id"] == places["variant_id"]:
        raise InputError(f"{source}: needs the two columns gene_id and variant_id")
    if (group := find_column(frame.columns, "group")) is not None:
        places["group"] = group
    listed = frame[~is_missing(frame.iloc[:, places["variant_id"]])]
    table = pd.DataFrame({name: as_ids(listed.iloc[:, place]) for name, place in places.items()})
    if table.empty:
        raise InputError(f"{source}: lists no pair")
    return source, table.drop_duplicates()
