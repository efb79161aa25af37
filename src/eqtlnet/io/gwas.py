"""GWAS summary statistics and catalogues of hits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import (
    TableLike,
    Tables,
    as_ids,
    frame_numbers,
    is_missing,
    named_tables,
    positions,
    read_frame,
    require_column,
)
from eqtlnet.io.gwas_columns import NUMBERS, find_gwas_columns
from eqtlnet.io.gwas_effects import log_pvalues, with_effects
from eqtlnet.io.text import TextTable

_FIRST_ROWS = 60
_PRECISIONS = {"se", "stat", "pvalue", "mlog10p", "lower"}
_SUFFIXES = (
    r"(?i)(\.(gz|bgz|bz2|zst|tsv|txt|csv|h|fastgwa|glm|linear|logistic|hybrid|firth|q?assoc))+$"
)


class GwasFile:
    """One trait's summary statistics.

    Once they are read, ``has_ratios`` says that effects were odds or hazard ratios, and so are of a
    binary trait.
    """

    def __init__(self, table: TableLike, trait: str) -> None:
        self.trait = trait
        self._table: TextTable | pd.DataFrame
        if isinstance(table, pd.DataFrame):
            self.source, self._table = read_frame(table, trait)
        else:
            self._table = TextTable(table)
            self.source = str(self._table.path)
        columns = list(self._table.columns)
        self._places = find_gwas_columns(columns, self._start_empty(), self.source)
        self.has_ids = "variant_id" in self._places
        self.has_ratios = False
        self.has_positions = {"chrom", "pos"} <= set(self._places)
        for needed, is_there in (
            ("variant ids or positions", self.has_ids or self.has_positions),
            ("beta or odds ratio", {"beta", "ratio"} & set(self._places)),
            ("standard error, statistic or p-value", _PRECISIONS & set(self._places)),
        ):
            if not is_there:
                raise InputError(f"{self.source}: has no {needed}; it has {examples(columns, 12)}")

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the additive tests. An allele that is not given is "", and a number NaN."""
        for raw in self._raw_chunks():
            if "test" in raw:
                raw = raw[as_ids(raw["test"]).str.upper() == "ADD"]
            rows = with_effects(self._numbers(raw), self.source)
            rows = rows.assign(**_alleles(raw))
            rows = rows.assign(**{n: as_ids(raw[n]) for n in ("chrom", "variant_id") if n in raw})
            yield rows.assign(pos=positions(raw["pos"], self.source)) if "pos" in raw else rows

    def _start_empty(self) -> list[bool]:
        """Tell which columns have no value in the first rows."""
        if isinstance(self._table, pd.DataFrame):
            top = self._table.head(_FIRST_ROWS)
        else:
            top = pd.DataFrame(self._table.first_rows).reindex(
                columns=range(len(self._table.columns))
            )
        return [is_missing(column).all() for _, column in top.items()]

    def _numbers(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Return every numeric column, with the p-value as ``log_p``."""
        given = raw.reindex(columns=list(NUMBERS)).reset_index(drop=True)
        texts = given["pvalue"]
        given["pvalue"] = texts.mask(is_missing(texts))
        rows = pd.DataFrame(frame_numbers(given, self.source), columns=given.columns)
        if (rows["pvalue"] < 0).any() or (rows["pvalue"] > 1).any():
            raise InputError(
                f"{self.source}: has p-values outside 0 to 1; name a column of -log10 p LOG10P"
            )
        rows["log_p"] = log_pvalues(texts, rows["pvalue"].to_numpy())
        # METAL's log10 p is negative, and that of the others is not.
        of_logs = -np.log(10) * rows["mlog10p"].abs()
        rows["log_p"] = of_logs.fillna(rows["log_p"])
        self.has_ratios |= bool(rows["ratio"].notna().any())
        return rows

    def _raw_chunks(self) -> Iterator[pd.DataFrame]:
        places, table = self._places, self._table
        if isinstance(table, pd.DataFrame):
            yield table.iloc[:, list(places.values())].set_axis(list(places), axis=1)
            return
        # P-values stay text, in which they can be smaller than any float.
        numeric = [place for name, place in places.items() if name in NUMBERS and name != "pvalue"]
        unused = set(range(len(table.columns))) - set(places.values())
        for chunk in table.chunks(numeric, unused=unused):
            yield pd.DataFrame(
                {name: chunk[str(place)].to_pandas() for name, place in places.items()}
            )


def _alleles(raw: pd.DataFrame) -> dict[str, np.ndarray]:
    effect, other, ref, alt = (
        plain_alleles(raw[name]) if name in raw else np.full(len(raw), "", object)
        for name in ("effect_allele", "other_allele", "ref", "alt")
    )
    return {
        "effect_allele": effect,
        "other_allele": np.where(other != "", other, np.where(effect == ref, alt, ref)),
    }


def plain_alleles(values: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(values.astype(object).mask(is_missing(values)))
    return np.array([*as_ids(distinct).str.upper(), ""], object)[codes]


def open_traits(gwas: Tables) -> list[GwasFile]:
    return [GwasFile(table, name) for name, table in named_tables(gwas, "trait", _SUFFIXES).items()]


def read_hits(hits: TableLike) -> tuple[str, pd.DataFrame]:
    """Return a name for messages, and distinct rows of ``trait`` and ``variant_id``."""
    source, frame = read_frame(hits, "hits")
    columns = {
        n: as_ids(frame.iloc[:, require_column(frame.columns, n, source)])
        for n in ("trait", "variant_id")
    }
    return source, pd.DataFrame(columns).query("trait != ''").drop_duplicates()
