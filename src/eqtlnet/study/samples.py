"""``--samples``: which donor each sample or cell is from, and what else is known of it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import are_row_numbers, as_ids, require_unique
from eqtlnet.io.expression import Expression


def with_samples(
    expression: Expression, source: str, table: pd.DataFrame, genotyped: pd.Index, donor: str
) -> Expression:
    """Add the table's columns to the cells', with the genotyped ids as the column ``donor``.

    Its columns are told by the ids in them, so that it needs no header.
    """
    cells = expression.cells
    keys = {"": as_ids(cells.index)}
    keys |= {name: as_ids(cells[name]) for name in cells if name == donor or name in table.columns}
    if any(
        table.columns.isin(ids.unique().drop("", errors="ignore")).any()
        for ids in (genotyped, keys[""])
    ):
        first = pd.DataFrame([table.columns.to_list()], columns=table.columns, dtype=object)
        table = pd.concat([first, table.astype(object)], ignore_index=True)
        table.columns = [f"column {k + 1}" for k in range(table.shape[1])]
    require_unique(table.columns, "column", source)
    table = table.drop_duplicates()
    labels = {name: as_ids(column) for name, column in table.items()}
    # A column of cell types covers every row too, but tells few of them apart.
    found = {
        (key, name): keys[key].unique().drop("", errors="ignore").isin(labels[name]).sum()
        for key in keys
        for name in labels
        if key in ("", donor, name)
    }
    # Row numbers match any numeric ids, so they join only if nothing else does.
    by_column = {
        pair: n for pair, n in found.items() if pair[0] and n and labels[pair[1]].is_unique
    }
    if by_column and are_row_numbers(keys[""]):
        found = by_column
    key, name = max(
        found, key=lambda pair: (found[pair], pair[0] == pair[1], pair[1] not in (donor, ""))
    )
    if found[key, name] == 0:
        raise InputError(f"{source}: no column has the expression's ids ({examples(keys[''])})")
    ours, theirs = keys[key], labels[name]
    if key == "" and ours.has_duplicates:
        shared = [column for column in keys if column in labels and column not in ("", donor, name)]
        ours, theirs = _told_apart(
            ours, theirs, [(keys[column], labels[column]) for column in shared]
        )
    listed = theirs.isin(ours) & (labels[name] != "")
    require_unique(theirs[listed], "sample", source)
    is_ambiguous = (key == "") & ours.duplicated(keep=False) & ours.isin(theirs)
    of_donors = _donor_column(labels, name, genotyped, donor, source)
    if of_donors is None and donor not in cells and not keys[""].isin(genotyped).any():
        raise InputError(f"{source}: no column has the genotypes' ids ({examples(genotyped)})")
    joined = table[listed].set_axis(theirs[listed]).reindex(ours)
    added = {k: joined[k].array for k in joined if k != key}
    if of_donors is not None:
        added[donor] = joined[of_donors].array
    return replace(
        expression,
        cells=cells.assign(**added),
        ambiguous_rows=np.flatnonzero(is_ambiguous).tolist(),
    )


def _told_apart(
    ours: pd.Index, theirs: pd.Index, shared: list[tuple[pd.Index, pd.Index]]
) -> tuple[pd.Index, pd.Index]:
    """Extend barcodes, which pools draw from one list, by the columns on which both files agree."""
    for our_column, their_column in shared:
        extended = ours + " " + our_column, theirs + " " + their_column
        if extended[1].isin(extended[0]).sum() == theirs.isin(ours).sum():
            ours, theirs = extended
    return ours, theirs


def _donor_column(
    labels: dict[str, pd.Index], key: str, genotyped: pd.Index, donor: str, source: str
) -> str | None:
    counts = {name: genotyped.isin(ids).sum() for name, ids in labels.items() if name != key}
    if counts.get(donor):
        return donor
    most = max(counts.values(), default=0)
    best = [
        name
        for name, count in counts.items()
        if count == most > genotyped.isin(labels[key]).sum() / 2
    ]
    if len(best) > 1 and not all(labels[name].equals(labels[best[0]]) for name in best):
        raise InputError(
            f"{source}: {examples(best)} could each be the donors; name one in --donor"
        )
    return best[0] if best else None
