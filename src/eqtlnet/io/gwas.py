"""GWAS summary statistics (GWAS-SSF, fastGWA, PLINK 1 and 2), and catalogues of hits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special

from eqtlnet.errors import InputError, examples
from eqtlnet.io.columns import (
    TableLike,
    Tables,
    as_ids,
    find_spelt,
    frame_numbers,
    is_missing,
    named_tables,
    positions,
    read_frame,
    require_column,
)
from eqtlnet.io.text import TextTable

_LABELS = {
    "chrom": "chromosome chrom chr",
    "pos": "basepairlocation pos bp position",
    "variant_id": "rsid snp id variantid",
    "effect_allele": "effectallele a1 alt",
    "other_allele": "otherallele a2 omitted",
    "ref": "ref",
    "alt": "alt",
    "test": "test",
}
_NUMBERS = {
    "beta": "beta",
    "ratio": "oddsratio or hazardratio",
    "se": "standarderror se logorse",
    "stat": "zstat tstat stat z t",
    "pvalue": "pvalue p",
    "frequency": "effectallelefrequency af1 a1freq",
    "n": "n obsct nmiss",
}
_SUFFIXES = (
    r"(?i)(\.(gz|bgz|bz2|zst|tsv|txt|csv|h|fastgwa|glm|linear|logistic|hybrid|firth|q?assoc))+$"
)


class GwasFile:
    """``has_ratios`` says that effects were odds or hazard ratios, and so are of a binary trait."""

    def __init__(self, table: TableLike, trait: str) -> None:
        self.trait = trait
        self._table: TextTable | pd.DataFrame
        if isinstance(table, pd.DataFrame):
            self.source, self._table = read_frame(table, trait)
        else:
            self._table = TextTable(table)
            self.source = str(self._table.path)
        columns = list(self._table.columns)
        found = {
            name: find_spelt(columns, own.split()) for name, own in (_LABELS | _NUMBERS).items()
        }
        self._places = {name: place for name, place in found.items() if place is not None}
        self.has_ids, self.has_ratios = "variant_id" in self._places, "ratio" in self._places
        self.has_positions = {"chrom", "pos"} <= set(self._places)
        for needed, is_there in (
            ("variant ids or positions", self.has_ids or self.has_positions),
            ("beta or odds ratio", {"beta", "ratio"} & set(self._places)),
            ("standard error, statistic or p-value", {"se", "stat", "pvalue"} & set(self._places)),
        ):
            if not is_there:
                raise InputError(f"{self.source}: has no {needed}; it has {examples(columns, 12)}")

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the additive tests. An allele that is not given is "", and a number NaN."""
        for raw in self._raw_chunks():
            if "test" in raw:
                raw = raw[as_ids(raw["test"]).str.upper() == "ADD"]
            numbers = raw.reindex(columns=list(_NUMBERS))
            rows = pd.DataFrame(frame_numbers(numbers, self.source), columns=numbers.columns)
            with np.errstate(all="ignore"):
                rows["beta"] = rows["beta"].fillna(np.log(rows["ratio"]))
                if "se" not in raw:
                    z = rows["stat"] if "stat" in raw else special.ndtri(rows["pvalue"] / 2)
                    rows["se"] = np.abs(rows["beta"] / z)
            rows = rows.assign(**_alleles(raw))
            rows = rows.assign(**{n: as_ids(raw[n]) for n in ("chrom", "variant_id") if n in raw})
            yield rows.assign(pos=positions(raw["pos"], self.source)) if "pos" in raw else rows

    def _raw_chunks(self) -> Iterator[pd.DataFrame]:
        places, table = self._places, self._table
        if isinstance(table, pd.DataFrame):
            yield table.iloc[:, list(places.values())].set_axis(list(places), axis=1)
            return
        numeric = [place for name, place in places.items() if name in _NUMBERS]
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
