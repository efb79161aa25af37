"""The object that the public functions return."""

from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.results import folder
from eqtlnet.results.summary import summarise, verdict_line

_MAKERS = {
    **dict.fromkeys((folder.GENES, folder.CIS, folder.TRANS), "map"),
    folder.EDGES: "network",
    folder.INTERACTIONS: "interact",
    folder.TRANS_INTERACTIONS: "interact --trans",
    folder.FITS: "interact --method nathan",
    folder.PATTERNS: "patterns",
}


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
        self.sources: Any = None  # the inputs, if this object comes from the run itself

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

    @cached_property
    def interactions(self) -> pd.DataFrame:
        """From `interact`: a row per pair and state, and one for the pair's joint test."""
        return self._read(folder.INTERACTIONS)

    @cached_property
    def trans_interactions(self) -> pd.DataFrame:
        """The same for the trans pairs whose joint test is under ``trans_p``."""
        return self._read(folder.TRANS_INTERACTIONS)

    @cached_property
    def fits(self) -> pd.DataFrame:
        """Every term of the full fits of the method "nathan"."""
        return self._read(folder.FITS)

    @property
    def patterns(self) -> pd.DataFrame:
        """The clusters of interacting genes, once `patterns` has run."""
        return self._read(folder.PATTERNS)

    @property
    def calibration(self) -> pd.DataFrame:
        """A row per check of `calibrate`: its verdict, and the shares under 0.05 and 0.001."""
        return pd.DataFrame.from_dict(self.record.get("calibration", {}), orient="index")

    def verdict(self, check: str = "genotypes") -> str:
        """Say in one line what a check of `calibrate` found."""
        return (
            f"{verdict_line(self.record, check)} See {self.path / folder.CALIBRATION / check}.png"
        )

    def lead_effects(self, purpose: str) -> pd.DataFrame:
        """Return the rows of ``genes`` that have a main effect and interactions."""
        self.require("interact", purpose)
        if self.record["parameters"]["method"] == "airqtl":
            raise InputError(f"{self.path}: --method airqtl gives no main effect, so no {purpose}")
        return self.genes[self.genes["effects"].notna()]

    def require(self, command: str, purpose: str) -> None:
        if self.record["command"] != command:
            raise InputError(
                f"{self.path}: holds results of {self.record['command']}; for {purpose}, give "
                f"those of {command}"
            )

    def summary(self) -> str:
        """Say in words what went in, what was left out, and what was found."""
        return "\n".join([*summarise(self.record), *self.remarks, f"Results are in {self.path}"])

    def __repr__(self) -> str:
        return f"Results({str(self.path)!r})"

    def _read(self, name: str) -> pd.DataFrame:
        path = self.path / name
        if not path.exists():
            raise InputError(f"{path}: does not exist; it is made by `eqtlnet {_MAKERS[name]}`")
        try:
            return pd.read_parquet(path)
        except ValueError as error:
            raise InputError(f"{path}: is damaged") from error
