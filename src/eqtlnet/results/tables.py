"""Reads the tables of a results folder."""

from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from eqtlnet.errors import InputError


def read_table(
    path: Path, columns: list[str] | None = None, filters: list[Any] | None = None
) -> pd.DataFrame:
    """Arrow opens the path itself: given pandas' open file, its threads can abort Python's exit."""
    try:
        return pq.read_table(path, columns=columns, filters=filters).to_pandas()
    except ValueError as error:
        raise InputError(f"{path}: is damaged") from error
