"""Annotations of the genome: BED intervals, or a bedGraph's scores."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import TableLike, as_ids, find_column, positions, read_frame, require_column
from eqtlnet.io.text import TextTable

SUFFIXES = r"(?i)(\.(gz|bgz|bz2|zst|bed|bedgraph|bg|narrowpeak|broadpeak|tsv|txt|csv))+$"
_PLACE = ["chrom", "start", "end"]


def read_regions(regions: TableLike) -> tuple[str, pd.DataFrame]:
    """Return a name for messages, and chrom, start (from 0), end and score."""
    if isinstance(regions, pd.DataFrame):
        source, frame = read_frame(regions, "annotations")
        frame = frame.rename(
            columns={frame.columns[require_column(frame.columns, n, source)]: n for n in _PLACE}
        )
    else:
        table = TextTable(regions, header=False, skipped=("#", "track ", "browser "))
        source, frame = str(table.path), table.read().to_pandas()
        has_scores = {".bedgraph", ".bg"} & set(map(str.lower, Path(source).suffixes))
        names = [*_PLACE, "score"] if has_scores else _PLACE
        if frame.shape[1] < len(names):
            raise InputError(f"{source}: needs the columns {', '.join(names)}")
        named = [find_column(frame.iloc[0].tolist(), name) for name in names]
        frame = frame.iloc[:, range(len(names)) if None in named else named].set_axis(names, axis=1)
        frame = frame.iloc[int(frame["start"].iloc[0][:1].isalpha()) :]  # a header
    start, end = (positions(frame[name], source) for name in ("start", "end"))
    given = frame.get("score", pd.Series(1.0, frame.index))
    score = pd.to_numeric(given, errors="coerce").to_numpy(float)
    if (wrong := (start < 0) | (end < start)).any():
        raise InputError(
            f"{source}: the interval at {start[wrong][0]} has no start, or ends before it"
        )
    if (wrong := ~(np.isfinite(score) & (score >= 0))).any():
        raise InputError(
            f"{source}: the score {examples(given[wrong], 1)} is not a number from 0 up"
        )
    return source, pd.DataFrame(
        {"chrom": as_ids(frame["chrom"]), "start": start, "end": end, "score": score}
    )
