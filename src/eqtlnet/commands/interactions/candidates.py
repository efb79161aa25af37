"""Chooses the variants that each gene is tested with, and reads and filters their dosages.

Genes are indices among the input genes, and variants are indices in the genotypes.
"""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices, chunk_slices, evenly_spaced_indices
from eqtlnet.errors import InputError, quote_examples
from eqtlnet.scan.variants import FILTER_STATUSES, TESTED, VariantFilter
from eqtlnet.scan.windows import VariantIndex
from eqtlnet.workflow.scanning.inputs import GenotypePanel

# These two bound the memory of a chunk of variants.
_MAX_VARIANTS_PER_CHUNK = 4096
_MAX_DOSAGES_PER_CHUNK = 1 << 20

# The status of a variant that has not been read. It is above every filter status, so a minimum
# merges what different blocks of genes know.
_UNREAD = len(FILTER_STATUSES)
_NO_VARIANTS = np.empty(0, int)


@dataclass(frozen=True)
class ListedPairs:
    """The rows of ``--pairs`` that name a known gene and a known variant.

    Attributes
    ----------
    table
        Those rows, with the indices of their ids in the columns ``gene`` and ``variant``.
    n_unknown
        The numbers of rows that were left out, by reason.
    """

    table: pd.DataFrame
    n_unknown: dict[str, int]

    @classmethod
    def match(
        cls, source: str, pairs: pd.DataFrame, gene_ids: pd.Series, panel: GenotypePanel
    ) -> "ListedPairs":
        """Look up the ids in ``pairs``, and refuse the table if no row has known ones."""
        variants, variant_ids = panel.genotypes.find_by_id(pairs["variant_id"].unique())
        known_genes = pd.DataFrame(
            {"gene_id": gene_ids.to_numpy(object), "gene": range(len(gene_ids))}
        )
        known_variants = pd.DataFrame(
            {"variant_id": pd.Index(variant_ids, object), "variant": variants}
        )
        n_unknown = {}
        for column, lookup in (("gene_id", known_genes), ("variant_id", known_variants)):
            is_known = pairs[column].isin(lookup[column])
            if not is_known.any():
                raise InputError(
                    f"{source}: none of its pairs has a {column} of the inputs "
                    f"({quote_examples(pairs[column])})"
                )
            if not is_known.all():
                n_unknown[f"unknown_{column}"] = int((~is_known).sum())
            pairs = pairs[is_known]
        return cls(pairs.merge(known_genes).merge(known_variants), n_unknown)

    def variants_by_gene(self, group_name: str, all_group_names: list[str]) -> dict[int, Indices]:
        """Return the variants listed for each gene in one group.

        A column ``group`` counts only if it names some group of this study, so that pairs from
        another study apply to every group.
        """
        table = self.table
        if "group" in table and table["group"].isin(all_group_names).any():
            table = table[table["group"] == group_name]
        return {gene: np.unique(variants) for gene, variants in table.groupby("gene")["variant"]}


class VariantChunk(NamedTuple):
    """Some variants that have passed the filters."""

    variants: Indices
    dosages: Floats  # (variants, donors), centred
    af: Floats  # the frequency of alt


class CandidateVariants:
    """The variants of a group's pairs: those of ``--pairs``, or else each gene's cis variants.

    A variant is filtered when it is read, and its filter status is recorded for ``run.json``.
    """

    def __init__(
        self,
        panel: GenotypePanel,
        donors: Indices,
        listed_variants: dict[int, Indices] | None,
        *,
        window: int,
        variant_filter: VariantFilter,
    ) -> None:
        self._panel = panel
        self._listed_variants = listed_variants
        self._filter = variant_filter
        self._windows = panel.windows(window)
        self._donor_columns = panel.donor_columns[donors]
        self._index = VariantIndex(panel.genotypes.position_chunks(), panel.chromosome_numbers)
        self._loci = self._index.loci
        self._statuses = np.full(len(self._loci), _UNREAD, np.int8)

    @property
    def are_listed(self) -> bool:
        """Whether the pairs come from ``--pairs``."""
        return self._listed_variants is not None

    @property
    def n_variants(self) -> int:
        """The number of variants in the genotypes, whether or not they are near a gene."""
        return self._panel.genotypes.n_variants

    def for_gene(self, gene: int) -> Indices:
        """Return a gene's listed variants, or else its cis variants."""
        if self._listed_variants is None:
            return self.cis(gene)
        return self._listed_variants.get(gene, _NO_VARIANTS)

    def cis(self, gene: int) -> Indices:
        """Return the variants in a gene's cis window."""
        return self._index.between(self._windows.first_loci[gene], self._windows.last_loci[gene])

    def sample(self, gene: int, max_variants: int) -> Indices:
        """Return variants spread evenly over a gene's cis window or, if it has none, the genome."""
        variants = self.cis(gene)
        if len(variants) == 0:
            return evenly_spaced_indices(len(self._loci), max_variants)
        stride = math.ceil(len(variants) / max_variants)
        return variants[::stride]

    def tss_offsets(self, gene: int, variants: Indices) -> Indices:
        """Return the variants' loci less that of the gene's TSS."""
        return self._loci[variants] - self._panel.tss[gene]

    def without_cis(self, gene: int, variants: Indices) -> Indices:
        """Return those of the variants that lie outside the gene's cis window."""
        return variants[~self._windows.is_cis(self._loci[variants], gene)]

    def testable_chunks(
        self,
        variants: Indices,
        max_variants: int = _MAX_VARIANTS_PER_CHUNK,
        *,
        record_statuses: bool = True,
    ) -> Iterator[VariantChunk]:
        """Read these variants, and yield those that pass the filters. No chunk is empty."""
        chunk_size = min(max_variants, _MAX_DOSAGES_PER_CHUNK // len(self._donor_columns))
        for part in chunk_slices(len(variants), chunk_size):
            chunk_variants = variants[part]
            dosages, af, statuses = self._filter.apply(
                self._panel.genotypes.dosages(chunk_variants), self._donor_columns
            )
            if record_statuses:
                self._statuses[chunk_variants] = statuses
            if len(dosages):
                yield VariantChunk(chunk_variants[statuses == TESTED], dosages, af)

    def fresh_copy(self) -> "CandidateVariants":
        """Return a copy that has read no variant yet."""
        fresh = copy(self)
        fresh._statuses = np.full_like(self._statuses, _UNREAD)
        return fresh

    def status_runs(self) -> Indices:
        """Return all variants' statuses, run-length encoded as rows of a length and a status."""
        run_starts = np.flatnonzero(np.diff(self._statuses, prepend=np.int8(-1)))
        run_lengths = np.diff(run_starts, append=len(self._statuses))
        return np.array([run_lengths, self._statuses[run_starts]], np.int32).T

    def merge_status_runs(self, runs: Indices) -> None:
        """Record the statuses that a copy has found, from its `status_runs`."""
        run_lengths, run_statuses = runs.T
        statuses = run_statuses.astype(np.int8).repeat(run_lengths)
        np.minimum(self._statuses, statuses, out=self._statuses)

    def n_tested(self, variants: Indices | slice = slice(None)) -> int:
        """Count those of the variants, by default all, that were read and passed the filters."""
        return int((self._statuses[variants] == TESTED).sum())

    def exclusion_counts(self) -> dict[str, int]:
        """Count the variants that were read and filtered out, by reason."""
        counts = np.bincount(self._statuses, minlength=_UNREAD).tolist()
        return {
            reason: counts[status]
            for status, reason in enumerate(FILTER_STATUSES)
            if status != TESTED and counts[status]
        }
