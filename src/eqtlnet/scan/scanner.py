"""Scans one set of genes' donor scores against a block of variants at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, offsets_from_sizes, weighted_chunk_slices
from eqtlnet.models.scores.donor_scores import DonorScores
from eqtlnet.scan.backends.choice import choose_backend
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.scan.pairs import Associations, PreparedVariants, associate, with_dominance
from eqtlnet.scan.permutations import Permutations
from eqtlnet.scan.screen import Screen
from eqtlnet.scan.totals import GeneTotals
from eqtlnet.scan.variants import FILTER_STATUSES, VariantFilter
from eqtlnet.scan.windows import CisWindows
from eqtlnet.settings import Settings

_PAIRS_AT_ONCE = 100_000
_UNREPORTED_COLUMNS = ("r2", "robust_r2")


@dataclass
class ScanTotals:
    """The running totals of a scan. Those of separate parts of the genome can be merged.

    Attributes
    ----------
    genes
        Each gene's totals over its cis pairs.
    status_counts
        The number of variants with each filter status.
    n_trans_tests
        The number of trans pairs tested, whether or not they were kept.
    null_maxima
        By gene, its largest cis r² under each permutation.
    """

    genes: GeneTotals
    status_counts: Indices = field(default_factory=lambda: np.zeros(len(FILTER_STATUSES), np.int64))
    n_trans_tests: int = 0
    null_maxima: dict[int, Floats] = field(default_factory=dict)

    def merge(self, other: "ScanTotals") -> None:
        """Add the totals of another part of the genome to these."""
        self.genes.merge(other.genes)
        self.status_counts += other.status_counts
        self.n_trans_tests += other.n_trans_tests
        for gene, maxima in other.null_maxima.items():
            self.add_null_maxima(gene, maxima)

    def add_null_maxima(self, gene: int, maxima: Floats) -> None:
        """Take in a gene's permutation maxima over further variants."""
        self.null_maxima[gene] = np.maximum(maxima, self.null_maxima.get(gene, 0))


class Scanner:
    """Tests variants against a set of genes that were fitted on the same donors.

    Attributes
    ----------
    scores
        The genes' donor scores.
    donors
        The columns of the dosages that belong to those donors.
    backend
        What computes rounded products, for the trans screen and for permutations.
    """

    def __init__(
        self,
        scores: DonorScores,
        donors: Indices,
        windows: CisWindows,
        *,
        settings: Settings,
        backend: ProductBackend,
    ) -> None:
        self.scores = scores
        self.donors = donors
        self.backend = backend
        self._settings = settings
        self._windows = windows
        self._filter = VariantFilter(settings.maf, settings.max_missing)
        self._screen = None if settings.cis_only else Screen(scores, backend)
        self._permutations = None
        if settings.permutations:
            self._permutations = Permutations(
                scores, windows, backend, n_permutations=settings.permutations, seed=settings.seed
            )

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle only the inputs, so that another machine packs the scores for its processor."""
        return _rebuild_scanner, (self.scores, self.donors, self._windows, self._settings)

    def new_totals(self) -> ScanTotals:
        return ScanTotals(GeneTotals(len(self._windows.tss)))

    def is_cis(self, loci: Indices) -> Mask:
        """Mark the loci that lie in the cis window of any of the genes."""
        return self._windows.count_cis_genes(loci) > 0

    def prepare(self, dosages: Array) -> PreparedVariants:
        """Filter and centre dosages (variants, samples) on this scanner's donors."""
        return PreparedVariants.prepare(
            dosages, self.donors, scores=self.scores, variant_filter=self._filter
        )

    def scan(
        self,
        dosages: Array,
        variant_indices: Indices,
        loci: Indices,
        *,
        totals: ScanTotals,
        on_cis: Callable[[Associations], None],
        on_trans: Callable[[Associations], None],
    ) -> None:
        """Test a block of variants, add it to the totals, and pass its pairs to the callbacks.

        Parameters
        ----------
        dosages
            (variants, samples), with missing calls negative.
        variant_indices, loci
            Each variant's index among all genotyped variants, and its locus. The pairs that are
            passed on refer to variants by those indices.
        on_cis, on_trans
            Called with all cis pairs, a part at a time, and with the trans pairs that are kept.
        """
        variants = self.prepare(dosages)
        totals.status_counts += np.bincount(variants.statuses, minlength=len(FILTER_STATUSES))
        if len(variants.indices) == 0:
            return
        variant_indices = variant_indices[variants.indices]
        loci = loci[variants.indices]
        windows = self._windows

        n_cis_genes = windows.count_cis_genes(loci)
        for part in weighted_chunk_slices(offsets_from_sizes(n_cis_genes), _PAIRS_AT_ONCE):
            pairs = associate(self.scores, variants, *windows.pairs(loci, n_cis_genes, part))
            totals.genes.add(pairs, variant_indices, loci, windows.tss)
            on_cis(self._for_output(pairs, variants, variant_indices))

        if self._permutations is not None and n_cis_genes.any():
            for gene, maxima in zip(*self._permutations.maxima(variants, loci), strict=True):
                totals.add_null_maxima(int(gene), maxima)

        if self._screen is not None:
            totals.n_trans_tests += len(loci) * len(windows.tss) - int(n_cis_genes.sum())
            pairs = self._screen.significant_pairs(variants, self._settings.trans_p)
            pairs = pairs.take(~windows.is_cis(loci[pairs.variant], pairs.gene))
            on_trans(self._for_output(pairs, variants, variant_indices))

    def _for_output(
        self, pairs: Associations, variants: PreparedVariants, variant_indices: Indices
    ) -> Associations:
        """Give pairs the columns that are reported, and their variants' genome-wide indices."""
        if self._settings.dominance:
            pairs = with_dominance(self.scores, variants, pairs)
        columns = {
            name: values
            for name, values in pairs.columns.items()
            if name not in _UNREPORTED_COLUMNS
        }
        return Associations(variant_indices[pairs.variant], pairs.gene, columns)


def _rebuild_scanner(
    scores: DonorScores, donors: Indices, windows: CisWindows, settings: Settings
) -> Scanner:
    """Unpickle a scanner, with the best backend for this machine's processor."""
    return Scanner(
        scores, donors, windows, settings=settings, backend=choose_backend("cpu", len(donors))
    )
