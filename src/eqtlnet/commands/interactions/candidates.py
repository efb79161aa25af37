"""Which variants each gene is tested with."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, chunk_slices, evenly_spaced_indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.scan.variants import FILTER_STATUSES, TESTED, VariantFilter
from eqtlnet.scan.windows import VariantIndex
from eqtlnet.workflow.scanning.inputs import GenotypePanel

_DOSAGES_AT_ONCE = 1 << 20
_NONE = np.empty(0, int)


@dataclass(frozen=True)
class Listed:
    """The rows of ``--pairs`` that name a known gene and variant, by their numbers."""

    table: pd.DataFrame
    unknown: dict[str, int]

    @classmethod
    def match(
        cls, source: str, pairs: pd.DataFrame, gene_ids: pd.Series, genome: GenotypePanel
    ) -> "Listed":
        numbers, ids = genome.genotypes.find_by_id(pairs["variant_id"].unique())
        known = {
            "gene_id": pd.DataFrame(
                {"gene_id": gene_ids.to_numpy(object), "gene": range(len(gene_ids))}
            ),
            "variant_id": pd.DataFrame({"variant_id": pd.Index(ids, object), "variant": numbers}),
        }
        unknown = {}
        for column, table in known.items():
            found = pairs[column].isin(table[column])
            if not found.any():
                raise InputError(
                    f"{source}: none of its pairs has a {column} of the inputs "
                    f"({quote_examples(pairs[column])})"
                )
            if not found.all():
                unknown[f"unknown_{column}"] = int((~found).sum())
            pairs = pairs[found]
        return cls(pairs.merge(known["gene_id"]).merge(known["variant_id"]), unknown)

    def of_group(self, name: str, all_names: list[str]) -> dict[int, Indices]:
        """A column ``group`` counts only if it names groups of this study."""
        table = self.table
        if "group" in table and table["group"].isin(all_names).any():
            table = table[table["group"] == name]
        return {gene: np.unique(own) for gene, own in table.groupby("gene")["variant"]}


class Candidates:
    """A group's listed pairs, or else its cis pairs. Remembers the verdict on each variant seen."""

    def __init__(
        self,
        genome: GenotypePanel,
        donors: Indices,
        listed: dict[int, Indices] | None,
        *,
        window: int,
        keep: VariantFilter,
    ) -> None:
        self.genome, self.listed, self._keep = genome, listed, keep
        self._windows = genome.windows(window)
        self._columns = genome.donor_columns[donors]
        self._index = VariantIndex(genome.genotypes.position_chunks(), genome.chromosome_numbers)
        self._loci = self._index.loci
        self._verdicts = np.full(len(self._loci), len(FILTER_STATUSES), np.int8)

    def afresh(self) -> "Candidates":
        """Return a copy that has seen no variant."""
        own = copy(self)
        own._verdicts = np.full_like(self._verdicts, len(FILTER_STATUSES))
        return own

    def seen(self) -> Indices:
        """Return the verdicts so far, as rows of a run's length and verdict."""
        starts = np.flatnonzero(np.diff(self._verdicts, prepend=np.int8(-1)))
        runs = [np.diff(starts, append=len(self._verdicts)), self._verdicts[starts]]
        return np.array(runs, np.int32).T

    def note(self, seen: Indices) -> None:
        np.minimum(
            self._verdicts, seen[:, 1].astype(np.int8).repeat(seen[:, 0]), out=self._verdicts
        )

    def of(self, gene: int) -> Indices:
        return self.cis(gene) if self.listed is None else self.listed.get(gene, _NONE)

    def sample(self, gene: int, count: int) -> Indices:
        """Return evenly spread cis variants or, where there are none, any."""
        variants = self.cis(gene)
        if len(variants) == 0:
            return evenly_spaced_indices(len(self._loci), count)
        return variants[:: -(-len(variants) // count)]

    def cis(self, gene: int) -> Indices:
        return self._index.between(self._windows.first_loci[gene], self._windows.last_loci[gene])

    def offsets(self, gene: int, variants: Indices) -> Indices:
        return self._loci[variants] - self.genome.tss[gene]

    def far_from(self, gene: int, variants: Indices) -> Indices:
        return variants[~self._windows.is_cis(self._loci[variants], gene)]

    def testable(
        self, variants: Indices, most: int = 4096, *, remember: bool = True
    ) -> Iterator[tuple[Indices, Floats, Floats]]:
        """Yield runs of the variants that pass the filters, their centred dosages, and their af."""
        for part in chunk_slices(len(variants), min(most, _DOSAGES_AT_ONCE // len(self._columns))):
            own = variants[part]
            x, af, verdicts = self._keep.apply(self.genome.genotypes.dosages(own), self._columns)
            if remember:
                self._verdicts[own] = verdicts
            if len(x):
                yield own[verdicts == TESTED], x, af

    def n_tested(self, variants: Indices | slice = slice(None)) -> int:
        return int((self._verdicts[variants] == TESTED).sum())

    @property
    def removed(self) -> dict[str, int]:
        counts = zip(FILTER_STATUSES, np.bincount(self._verdicts).tolist(), strict=False)
        return {
            verdict: count
            for verdict, count in counts
            if count and verdict != FILTER_STATUSES[TESTED]
        }
