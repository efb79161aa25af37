"""The object that the public functions return."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.results import folder
from eqtlnet.results.summary import summarise


class Results:
    """A finished results folder. Its tables are data frames, read when first used.

    Attributes
    ----------
    path
        The folder. One that the caller did not name is deleted with this object.
    record
        The contents of ``run.json``.
    """

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.record: dict[str, Any] = folder.read_record(self.path)
        self.remarks: list[str] = []  # for the summary only, since they may name donors

    @cached_property
    def genes(self) -> pd.DataFrame:
        """A row per group and input gene: its status, lead variant and gene-level p-value."""
        return self._read(folder.GENES)

    @cached_property
    def cis(self) -> pd.DataFrame:
        """Every cis pair."""
        return self._read(folder.CIS)

    @cached_property
    def trans(self) -> pd.DataFrame:
        """The trans pairs under ``trans_p``."""
        return self._read(folder.TRANS)

    @property
    def edges(self) -> pd.DataFrame:
        """The network's edges, once ``network`` has run."""
        return self._read(folder.EDGES)

    def summary(self) -> str:
        """Say in words what went in, what was left out, and what was found."""
        return "\n".join([*summarise(self.record), *self.remarks, f"Results are in {self.path}"])

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"

    def _read(self, name: str) -> pd.DataFrame:
        path = self.path / name
        if not path.exists():
            hint = "; run `eqtlnet network` first" if name == folder.EDGES else ""
            raise InputError(f"{path}: does not exist{hint}")
        try:
            return pd.read_parquet(path)
        except ValueError as error:
            raise InputError(f"{path}: is damaged") from error
