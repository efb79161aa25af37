"""Reads a list of the gene and variant pairs that are to be tested."""

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.input_types import TableLike
from eqtlnet.io.tables.columns import as_ids, find_column, is_missing, read_frame, require_column


def read_pairs(pairs: TableLike) -> tuple[str, pd.DataFrame]:
    """Read a table of pairs. Rows with no variant are skipped.

    Returns
    -------
    source
        What messages call the table.
    pairs
        Distinct rows of ``gene_id``, ``variant_id`` and, if the table has it, ``group``.
    """
    source, frame = read_frame(pairs, "pairs")
    indices = {
        name: require_column(frame.columns, name, source) for name in ("gene_id", "variant_id")
    }
    if indices["gene_id"] == indices["variant_id"]:
        raise InputError(f"{source}: needs the two columns gene_id and variant_id")
    group_index = find_column(frame.columns, "group")
    if group_index is not None:
        indices["group"] = group_index
    rows = frame[~is_missing(frame.iloc[:, indices["variant_id"]])]
    table = pd.DataFrame({name: as_ids(rows.iloc[:, index]) for name, index in indices.items()})
    if table.empty:
        raise InputError(f"{source}: lists no pair")
    return source, table.drop_duplicates()
