"""Reads a group's tables in parts, with what other programs' formats add to a pair."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from eqtlnet.arrays import chunk_slices
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results
from eqtlnet.results.tables import (
    Tables,
)
from eqtlnet.results.tables.declaration import Table
from eqtlnet.settings import REPORTED_FDR

VARIANT = ["variant_id", "pos", "ref", "alt"]
_COUNTED_AT_ONCE = 4096


class GroupTables:
    """``wanted`` are the ids of the genes to export, or None for all."""

    def __init__(
        self,
        results: Results,
        number: int,
        wanted: list[str] | None,
        genotypes: tuple[Genotypes, pd.Index] | None,
    ) -> None:
        self.results, self.number, self._genotypes = results, number, genotypes
        self.name, self._wanted = results.analysed_groups[number], wanted
        genes = results.genes[
            (results.genes["group"] == self.name) & (results.genes["status"] == "ok")
        ]
        self.genes = genes if wanted is None else genes[genes["gene_id"].isin(wanted)]

    def parts(self, table: Table, where: "pc.Expression | None" = None) -> Iterator[pd.DataFrame]:
        rows = pc.field("group") == self.name
        if self._wanted is not None:
            rows &= pc.field("gene_id").isin(self._wanted)
        for batch in self.results.dataset(table).to_batches(
            filter=rows if where is None else rows & where
        ):
            if len(batch):
                yield self.completed(batch.to_pandas())

    def whole(self, table: Table, where: "pc.Expression | None" = None) -> pd.DataFrame:
        none = self.results.dataset(table).schema.empty_table().to_pandas()
        return pd.concat(
            list(self.parts(table, where)) or [self.completed(none)], ignore_index=True
        )

    @property
    def leads(self) -> pd.DataFrame:
        return self.completed(self.genes.dropna(subset="pvalue").astype({"pos": "int64"}))

    @property
    def chosen(self) -> pd.DataFrame:
        """The genes that get a file each: those named, or else the eGenes."""
        return self.genes if self._wanted else self.genes[self.genes["qvalue"] <= REPORTED_FDR]

    @property
    def edges(self) -> pd.DataFrame:
        edges = self.results.edges.query("group == @self.name")
        return (
            edges
            if self._wanted is None
            else edges[edges[["regulator", "target"]].isin(self._wanted).any(axis=1)]
        )

    def set_members(self) -> pd.DataFrame:
        """Return the credible sets' pairs, with each set's size and purity."""
        calls = self.whole(Tables.finemap, pc.field("credible_set") > 0)
        sets = self.results.credible_sets[
            ["group", "gene_id", "credible_set", "n_variants", "purity"]
        ]
        return calls.merge(sets)

    def completed(self, pairs: pd.DataFrame) -> pd.DataFrame:
        own = self._of_genes[self._of_genes.columns.difference(pairs.columns)]
        pairs = pairs.join(own, on="gene_id")
        if self._genotypes is None:
            return pairs
        counts, repeated = self._counts
        return pairs.join(counts.reindex(_keys(pairs, repeated)).set_axis(pairs.index))

    @cached_property
    def _of_genes(self) -> pd.DataFrame:
        own = self.genes.set_index("gene_id")[["gene_name", "chrom", "tss", "strand"]]
        return own.rename(columns={"chrom": "gene_chrom"}).astype({"tss": "int64"})

    @cached_property
    def _counts(self) -> tuple[pd.DataFrame, pd.Series]:
        """Every variant's alleles among the group's donors, and the ids that several have."""
        assert self._genotypes is not None
        (genotypes, samples), parts = self._genotypes, []
        columns = samples.get_indexer(IndividualData(self.results.path).donor_ids(self.number))
        for part in chunk_slices(genotypes.n_variants, _COUNTED_AT_ONCE):
            calls = (
                genotypes.dosages(np.arange(part.start, part.stop)).take(columns, axis=1).round()
            )
            none, one, two = ((calls == copies).sum(axis=1) for copies in range(3))
            minor = np.minimum(none, two)
            parts.append(
                np.column_stack(
                    [one + minor, one + 2 * minor, one + 2 * two, 2 * (none + one + two)]
                )
            )
        counts = pd.DataFrame(np.concatenate(parts), columns=["ma_samples", "ma_count", "ac", "an"])
        labels = genotypes.label_frame(np.arange(genotypes.n_variants))[VARIANT]
        repeated = labels["variant_id"][labels["variant_id"].duplicated()]
        counts.index = _keys(labels, repeated)
        return counts[~counts.index.duplicated()], repeated


def _keys(rows: pd.DataFrame, repeated: pd.Series) -> pd.Index:
    """Ids alone are much quicker to look up than all four columns."""
    keys, own = rows["variant_id"].to_numpy(object, copy=True), rows["variant_id"].isin(repeated)
    keys[own] = ["\t".join(map(str, k)) for k in rows.loc[own, VARIANT].itertuples(index=False)]
    return pd.Index(keys, object)
