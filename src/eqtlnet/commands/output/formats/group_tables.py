"""Reads one group's tables in batches, and adds the columns that other programs' formats need."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from eqtlnet.arrays import Indices, chunk_slices
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.results.individual import IndividualData
from eqtlnet.results.results import Results
from eqtlnet.results.tables import Tables
from eqtlnet.results.tables.declaration import Table
from eqtlnet.results.tables.shared_columns import VARIANT_KEYS
from eqtlnet.scan.allele_counts import AlleleCounts, count_alleles
from eqtlnet.settings import REPORTED_FDR

# Together these identify a variant, even where several have one id.
_VARIANTS_PER_BLOCK = 4096  # bounds the memory for dosages while alleles are counted


class GroupTables:
    """One group's results, for the genes that are exported.

    Every table of gene-variant pairs gains the gene's ``gene_name``, ``gene_chrom``, ``tss`` and
    ``strand``.

    Parameters
    ----------
    results, number
        The scan, and the group's number in it.
    gene_ids
        The genes to export, or None for all.
    genotypes
        The open genotypes and the ids of their samples. With them, pairs also gain the columns of
        `AlleleCounts`.
    """

    def __init__(
        self,
        results: Results,
        number: int,
        gene_ids: list[str] | None,
        genotypes: tuple[Genotypes, pd.Index] | None,
    ) -> None:
        self.results = results
        self.number = number
        self.name = results.analysed_groups[number]
        self._gene_ids = gene_ids
        self._genotypes = genotypes
        genes = results.genes
        genes = genes[(genes["group"] == self.name) & (genes["status"] == "ok")]
        self.genes = genes if gene_ids is None else genes[genes["gene_id"].isin(gene_ids)]

    def batches(
        self, table: Table, condition: "pc.Expression | None" = None
    ) -> Iterator[pd.DataFrame]:
        """Yield the group's rows of a table of pairs, in batches that are never empty."""
        row_filter = pc.field("group") == self.name
        if self._gene_ids is not None:
            row_filter &= pc.field("gene_id").isin(self._gene_ids)
        if condition is not None:
            row_filter &= condition
        for batch in self.results.dataset(table).to_batches(filter=row_filter):
            if len(batch):
                yield self._annotate(batch.to_pandas())

    def read(self, table: Table, condition: "pc.Expression | None" = None) -> pd.DataFrame:
        """Return the group's rows of a table of pairs, all at once."""
        batches = list(self.batches(table, condition))
        if not batches:
            no_rows = self.results.dataset(table).schema.empty_table().to_pandas()
            batches = [self._annotate(no_rows)]
        return pd.concat(batches, ignore_index=True)

    def leads(self) -> pd.DataFrame:
        """Return the rows of the tested genes, as pairs of a gene and its lead variant."""
        tested = self.genes.dropna(subset="pvalue")
        return self._annotate(tested.astype({"pos": "int64"}))

    def named_or_significant_genes(self) -> pd.DataFrame:
        """Return the rows of the genes that were named, or else of the eGenes."""
        if self._gene_ids is not None:
            return self.genes
        return self.genes[self.genes["qvalue"] <= REPORTED_FDR]

    def edges(self) -> pd.DataFrame:
        """Return the network's edges whose regulator or target is exported."""
        edges = self.results.edges
        edges = edges[edges["group"] == self.name]
        if self._gene_ids is None:
            return edges
        return edges[edges[["regulator", "target"]].isin(self._gene_ids).any(axis=1)]

    def credible_set_members(self) -> pd.DataFrame:
        """Return the pairs that are in a credible set, with that set's size and purity."""
        members = self.read(Tables.finemap, pc.field("credible_set") > 0)
        set_columns = ["group", "gene_id", "credible_set", "n_variants", "purity"]
        return members.merge(self.results.credible_sets[set_columns])

    def _annotate(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Add the gene's columns that the pairs lack and, with genotypes, the allele counts."""
        absent_columns = self._gene_columns.columns.difference(pairs.columns)
        pairs = pairs.join(self._gene_columns[absent_columns], on="gene_id")
        if self._allele_counts is None:
            return pairs
        return pairs.join(self._allele_counts.look_up(pairs))

    @cached_property
    def _gene_columns(self) -> pd.DataFrame:
        """The columns that pairs gain from their gene, by its id."""
        columns = self.genes.set_index("gene_id")[["gene_name", "chrom", "tss", "strand"]]
        return columns.rename(columns={"chrom": "gene_chrom"}).astype({"tss": "int64"})

    @cached_property
    def _allele_counts(self) -> "_AlleleCountTable | None":
        """The counts among the group's donors, made on first use; None without genotypes."""
        if self._genotypes is None:
            return None
        genotypes, sample_ids = self._genotypes
        donor_ids = IndividualData(self.results.path).donor_ids(self.number)
        return _AlleleCountTable(genotypes, sample_ids.get_indexer(donor_ids))


def tables_by_group(
    results: Results,
    gene_ids: list[str] | None,
    genotypes: tuple[Genotypes, pd.Index] | None = None,
) -> Iterator[GroupTables]:
    """Yield the tables of each analysed group."""
    for number in results.analysed_groups:
        yield GroupTables(results, number, gene_ids, genotypes)


class _AlleleCountTable:
    """Every variant's allele counts among some donors, to be looked up by its labels."""

    def __init__(self, genotypes: Genotypes, donor_columns: Indices) -> None:
        blocks = []
        for block in chunk_slices(genotypes.n_variants, _VARIANTS_PER_BLOCK):
            variants = np.arange(block.start, block.stop)
            block_counts = count_alleles(genotypes.dosages(variants).take(donor_columns, axis=1))
            blocks.append(np.column_stack(block_counts))
        counts = pd.DataFrame(np.concatenate(blocks), columns=list(AlleleCounts._fields))

        labels = genotypes.label_frame(np.arange(genotypes.n_variants))[VARIANT_KEYS]
        self._repeated_ids = labels["variant_id"][labels["variant_id"].duplicated()]
        counts.index = self._keys(labels)
        self._counts = counts[~counts.index.duplicated()]

    def look_up(self, pairs: pd.DataFrame) -> pd.DataFrame:
        """Return the counts of each pair's variant, under the pairs' own index."""
        return self._counts.reindex(self._keys(pairs)).set_axis(pairs.index)

    def _keys(self, variants: pd.DataFrame) -> pd.Index:
        """Return each variant's id, joined to its position and alleles if the id is not unique.

        Ids alone are much quicker to look up than all four columns.
        """
        keys = variants["variant_id"].to_numpy(object, copy=True)
        is_repeated = variants["variant_id"].isin(self._repeated_ids)
        repeated_labels = variants.loc[is_repeated, VARIANT_KEYS].itertuples(index=False)
        keys[is_repeated] = ["\t".join(map(str, labels)) for labels in repeated_labels]
        return pd.Index(keys, object)
