"""The batches in which a group's genes are scanned, and the variants that each batch must see.

Genes that were fitted on the same donors form a batch. A group has one batch, unless some of its
genes have missing samples; it then has a large one and many small ones.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Indices, chunk_slices
from eqtlnet.results.individual import IndividualData
from eqtlnet.scan.backends.interface import ProductBackend
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.scanner import Scanner, ScanTotals
from eqtlnet.scan.shared_screen import SETS_AT_ONCE, SharedScreen, can_share_screen
from eqtlnet.settings import Settings
from eqtlnet.workflow.job import Job
from eqtlnet.workflow.scanning.groups import GroupOutcome
from eqtlnet.workflow.scanning.inputs import GenotypePanel


@dataclass(frozen=True)
class GeneBatch:
    """Genes of one group that were fitted on the same donors, and so share a scanner.

    Attributes
    ----------
    group_name
        The group that the genes were fitted in.
    genes
        The index among the input genes of each of the scanner's genes.
    scanner
        Tests variants against the genes.
    totals
        The running totals over the parts of the genome that have been scanned.
    is_largest
        Whether this is the group's largest batch, which sees every variant and so counts them.
    """

    group_name: str
    genes: Indices
    scanner: Scanner
    totals: ScanTotals
    is_largest: bool

    def for_output(self, pairs: Associations) -> Associations:
        """Number the scanner's pairs by the input genes, and add their degrees of freedom."""
        df = np.full(len(pairs), self.scanner.scores.df, np.int32)
        return Associations(pairs.variant, self.genes[pairs.gene], pairs.columns | {"df": df})


def gene_batches(
    group: GroupOutcome,
    panel: GenotypePanel,
    *,
    store: IndividualData,
    backend: ProductBackend,
    job: Job,
) -> list[GeneBatch]:
    """Compute a group's donor scores from its stored null model, and return its batches."""
    fit = store.fit(group.number)
    score_sets = fit.model.score_sets(job.workers)
    largest_set = max(score_sets, key=lambda score_set: len(score_set.genes))
    windows = panel.windows(job.settings.window)
    batches = []
    for score_set in score_sets:
        donor_columns = panel.donor_columns[group.donors[score_set.donors]]
        genes = fit.genes[score_set.genes].astype(np.int32)
        scanner = Scanner(
            score_set.scores,
            donor_columns,
            windows.take(genes),
            settings=job.settings,
            backend=backend,
        )
        is_largest = score_set is largest_set
        batches.append(GeneBatch(group.name, genes, scanner, scanner.new_totals(), is_largest))
    return batches


class _ScreenedBatches(NamedTuple):
    """A shared screen, and the indices of the batches that it serves."""

    batch_indices: list[int]
    screen: SharedScreen


class VariantShortlister:
    """Spares the small batches the variants that cannot give them a pair to report."""

    def __init__(self, batches: list[GeneBatch], n_samples: int, settings: Settings) -> None:
        self._batches = batches
        self._is_cis_only = settings.cis_only
        self._screens = [] if settings.cis_only else _shared_screens(batches, n_samples, settings)

    def rows_to_scan(
        self, dosages: Array, loci: Indices, totals: list[ScanTotals]
    ) -> dict[int, Indices]:
        """Return, by a batch's index, the rows of ``dosages`` (variants, samples) that it needs.

        A batch with no entry needs every row. The trans pairs that a screen rules out count as
        tested, and are added to the batch's ``totals``.
        """
        if self._is_cis_only:
            return {
                index: np.flatnonzero(batch.scanner.is_cis(loci))
                for index, batch in enumerate(self._batches)
                if not batch.is_largest
            }

        rows_by_batch = {}
        for batch_indices, screen in self._screens:
            shortlists = screen.variants_to_scan(dosages, loci)
            for index, (rows, n_ruled_out) in zip(batch_indices, shortlists, strict=True):
                rows_by_batch[index] = rows
                totals[index].n_trans_tests += n_ruled_out * len(self._batches[index].genes)
        return rows_by_batch


def _shared_screens(
    batches: list[GeneBatch], n_samples: int, settings: Settings
) -> list[_ScreenedBatches]:
    """Build trans screens for the small batches that can share one."""
    small_indices = [
        index
        for index, batch in enumerate(batches)
        if not batch.is_largest and can_share_screen(batch.scanner)
    ]
    screens = []
    for chunk in chunk_slices(len(small_indices), SETS_AT_ONCE):
        batch_indices = small_indices[chunk]
        scanners = [batches[index].scanner for index in batch_indices]
        screens.append(_ScreenedBatches(batch_indices, SharedScreen(scanners, n_samples, settings)))
    return screens
