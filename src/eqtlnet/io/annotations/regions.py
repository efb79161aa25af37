"""Reads annotations of the genome: the intervals of a BED file, or the scores of a bedGraph."""

from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike
from eqtlnet.io.tables.columns import (
    as_ids,
    find_column,
    parse_positions,
    read_frame,
    require_column,
)
from eqtlnet.io.tables.text import TextTable

# What is dropped from a file's name to give the annotation's.
SUFFIX_PATTERN = r"(?i)(\.(gz|bgz|bz2|zst|bed|bedgraph|bg|narrowpeak|broadpeak|tsv|txt|csv))+$"
_INTERVAL_COLUMNS = ["chrom", "start", "end"]


def read_regions(regions: TableLike) -> tuple[str, pd.DataFrame]:
    """Read intervals of the genome.

    Returns
    -------
    source
        What messages call the table.
    intervals
        ``chrom``, ``start`` (from 0), ``end`` and ``score``. The score is 1, unless the file is a
        bedGraph or the data frame has that column.
    """
    if isinstance(regions, pd.DataFrame):
        source, frame = read_frame(regions, "annotations")
        standard_names = {
            frame.columns[require_column(frame.columns, name, source)]: name
            for name in _INTERVAL_COLUMNS
        }
        frame = frame.rename(columns=standard_names)
    else:
        source, frame = _read_bed(regions)

    start = parse_positions(frame["start"], source)
    end = parse_positions(frame["end"], source)
    raw_score = frame.get("score", pd.Series(1.0, frame.index))
    score = pd.to_numeric(raw_score, errors="coerce").to_numpy(float)
    is_bad_interval = (start < 0) | (end < start)
    if is_bad_interval.any():
        raise InputError(
            f"{source}: the interval at {start[is_bad_interval][0]} has no start, or ends before it"
        )
    is_bad_score = ~(np.isfinite(score) & (score >= 0))
    if is_bad_score.any():
        raise InputError(
            f"{source}: the score {quote_examples(raw_score[is_bad_score], 1)} is not a number "
            "from 0 up"
        )
    columns = {"chrom": as_ids(frame["chrom"]), "start": start, "end": end, "score": score}
    return source, pd.DataFrame(columns)


def _read_bed(path: str | Path) -> tuple[str, pd.DataFrame]:
    """Return a file's source, and as text its intervals and, in a bedGraph, their scores.

    The columns are found by name if the first line names them all, and otherwise by position.
    """
    table = TextTable(path, has_header=False, comment_prefixes=("#", "track ", "browser "))
    source = str(table.path)
    frame = table.read().to_pandas()
    is_bedgraph = any(suffix.lower() in (".bedgraph", ".bg") for suffix in table.path.suffixes)
    names = [*_INTERVAL_COLUMNS, "score"] if is_bedgraph else _INTERVAL_COLUMNS
    if frame.shape[1] < len(names):
        raise InputError(f"{source}: needs the columns {', '.join(names)}")

    first_line = frame.iloc[0].tolist()
    indices_by_name = [find_column(first_line, name) for name in names]
    indices = range(len(names)) if None in indices_by_name else indices_by_name
    frame = frame.iloc[:, indices].set_axis(names, axis=1)
    has_header = frame["start"].iloc[0][:1].isalpha()
    return source, frame.iloc[1:] if has_header else frame
