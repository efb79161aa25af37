"""Reads GWAS summary statistics, and catalogues of hits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.input_types import TableLike, TablesLike
from eqtlnet.io.gwas.columns import NUMERIC_SPELLINGS, find_gwas_columns
from eqtlnet.io.gwas.effects import complete_effects, log_pvalues
from eqtlnet.io.tables.columns import (
    as_ids,
    is_missing,
    parse_floats,
    parse_positions,
    read_frame,
    require_column,
    tables_by_name,
)
from eqtlnet.io.tables.text import N_SAMPLED_LINES, TextTable

_EFFECT_COLUMNS = {"beta", "ratio"}
# Any one of these gives a standard error, together with the effect.
_PRECISION_COLUMNS = {"se", "stat", "pvalue", "mlog10p", "lower"}
# What is dropped from a file's name to give the trait's.
_SUFFIX_PATTERN = (
    r"(?i)(\.(gz|bgz|bz2|zst|tsv|txt|csv|h|fastgwa|glm|linear|logistic|hybrid|firth|q?assoc))+$"
)


class GwasFile:
    """One trait's summary statistics, which are read in chunks.

    Attributes
    ----------
    trait
        The trait's name.
    source
        What messages call the table.
    has_ids, has_positions
        Whether the table has variants' ids, and whether it has their chromosomes and positions.
    has_ratios
        Whether effects are odds or hazard ratios, and so are of a binary trait. This is known only
        once the chunks have been read.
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
        self._column_indices = find_gwas_columns(columns, self._columns_start_empty(), self.source)
        names = set(self._column_indices)
        self.has_ids = "variant_id" in names
        self.has_positions = {"chrom", "pos"} <= names
        self.has_ratios = False
        requirements = {
            "variant ids or positions": self.has_ids or self.has_positions,
            "beta or odds ratio": bool(_EFFECT_COLUMNS & names),
            "standard error, statistic or p-value": bool(_PRECISION_COLUMNS & names),
        }
        for requirement, is_met in requirements.items():
            if not is_met:
                raise InputError(
                    f"{self.source}: has no {requirement}; it has {quote_examples(columns, 12)}"
                )

    def chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the tests of additive effects, with standard names for their columns.

        A chunk has the columns of ``complete_effects``, ``effect_allele`` and ``other_allele``, and
        whichever of ``chrom``, ``pos`` and ``variant_id`` the table has. An allele that is not
        given is "", and a number that is not given is NaN.
        """
        for raw in self._raw_chunks():
            if "test" in raw:  # PLINK also writes rows for covariates and dominance
                raw = raw[as_ids(raw["test"]).str.upper() == "ADD"]
            rows = complete_effects(self._parse_numbers(raw), self.source)
            labels = _effect_and_other_alleles(raw)
            labels |= {name: as_ids(raw[name]) for name in ("chrom", "variant_id") if name in raw}
            if "pos" in raw:
                labels["pos"] = parse_positions(raw["pos"], self.source)
            yield rows.assign(**labels)

    def _columns_start_empty(self) -> list[bool]:
        """Tell which columns have no value in the first rows."""
        if isinstance(self._table, pd.DataFrame):
            head = self._table.head(N_SAMPLED_LINES)
        else:
            n_columns = len(self._table.columns)
            head = pd.DataFrame(self._table.first_rows).reindex(columns=range(n_columns))
        return [is_missing(column).all() for _, column in head.items()]

    def _parse_numbers(self, raw: pd.DataFrame) -> pd.DataFrame:
        """Return every numeric column, NaN if the table lacks it, and ln p as ``log_p``."""
        columns = raw.reindex(columns=list(NUMERIC_SPELLINGS)).reset_index(drop=True)
        pvalue_texts = columns["pvalue"]
        columns["pvalue"] = pvalue_texts.mask(is_missing(pvalue_texts))
        rows = pd.DataFrame(parse_floats(columns, self.source), columns=columns.columns)
        if (rows["pvalue"] < 0).any() or (rows["pvalue"] > 1).any():
            raise InputError(
                f"{self.source}: has p-values outside 0 to 1; name a column of -log10 p LOG10P"
            )
        rows["log_p"] = log_pvalues(pvalue_texts, rows["pvalue"].to_numpy())
        # METAL writes log10 p, and the other programs -log10 p.
        stated_log_p = -np.log(10) * rows["mlog10p"].abs()
        rows["log_p"] = stated_log_p.fillna(rows["log_p"])
        self.has_ratios |= bool(rows["ratio"].notna().any())
        return rows

    def _raw_chunks(self) -> Iterator[pd.DataFrame]:
        """Yield the recognised columns under their standard names, but otherwise unparsed."""
        indices = self._column_indices
        if isinstance(self._table, pd.DataFrame):
            yield self._table.iloc[:, list(indices.values())].set_axis(list(indices), axis=1)
            return
        # P-values stay text, in which they can be smaller than any float.
        numeric_columns = [
            index
            for name, index in indices.items()
            if name in NUMERIC_SPELLINGS and name != "pvalue"
        ]
        unused_columns = set(range(len(self._table.columns))) - set(indices.values())
        for chunk in self._table.chunks(numeric_columns, unused_columns=unused_columns):
            yield pd.DataFrame(
                {name: chunk[str(index)].to_pandas() for name, index in indices.items()}
            )


def _effect_and_other_alleles(raw: pd.DataFrame) -> dict[str, Array]:
    """Return both alleles. If the other is not given, it is whichever of ref and alt remains."""

    def alleles(name: str) -> Array:
        return parse_alleles(raw[name]) if name in raw else np.full(len(raw), "", object)

    effect_allele = alleles("effect_allele")
    other_allele = alleles("other_allele")
    ref = alleles("ref")
    remaining_allele = np.where(effect_allele == ref, alleles("alt"), ref)
    return {
        "effect_allele": effect_allele,
        "other_allele": np.where(other_allele != "", other_allele, remaining_allele),
    }


def parse_alleles(values: pd.Series) -> Array:
    """Return alleles in upper case, with "" for a missing one."""
    codes, distinct_alleles = pd.factorize(values.astype(object).mask(is_missing(values)))
    # A missing value has the code -1.
    return np.array([*as_ids(distinct_alleles).str.upper(), ""], object)[codes]


def open_gwas_files(gwas: TablesLike | None) -> list[GwasFile]:
    """Open each table of summary statistics, and name its trait by its key or its file."""
    tables = tables_by_name(gwas, "trait", _SUFFIX_PATTERN)
    return [GwasFile(table, trait) for trait, table in tables.items()]


def read_hits(hits: TableLike) -> tuple[str, pd.DataFrame]:
    """Read a catalogue of hits, as its source and distinct rows of ``trait`` and ``variant_id``."""
    source, frame = read_frame(hits, "hits")
    columns = {
        name: as_ids(frame.iloc[:, require_column(frame.columns, name, source)])
        for name in ("trait", "variant_id")
    }
    return source, pd.DataFrame(columns).query("trait != ''").drop_duplicates()
