"""A group's genes as the network methods need them: on common donors, with their positions."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, chunk_slices
from eqtlnet.models.scores.donor_scores import ScoreSet
from eqtlnet.scan.pairs import pair_products
from eqtlnet.scan.variants import PERMISSIVE_FILTER, TESTED
from eqtlnet.scan.windows import CisWindows, chromosome_of

LINKAGE_CHI2 = 6.63  # two variants are in LD if donors · r² exceeds this, which is p = 0.01
# Once a gene is adjusted for its own instrument, LD with its lead up to this leaks little of its
# eQTL. It trades testable pairs against false edges, and was chosen by judgement.
_MAX_R2_WHEN_ADJUSTED = 0.1
_GENES_PER_BLOCK = 512


def unit_rows(values: Floats) -> Floats:
    """Scale each row to unit length. A row of zeros stays so."""
    return values / np.sqrt(np.vecdot(values, values)).clip(1e-30)[:, None]


def centre_dosages(dosages: Array) -> Floats:
    """Centre each variant (variants, donors). Missing calls and constant variants become 0."""
    x, _, verdicts = PERMISSIVE_FILTER.apply(dosages, np.arange(dosages.shape[1]))
    if len(x) == len(dosages):
        return x
    padded = np.zeros(dosages.shape)
    padded[verdicts == TESTED] = x
    return padded


def row_products(a: Floats, a_rows: Indices, b: Floats, b_rows: Indices) -> Floats:
    """Return a[a_rows[k]] · b[b_rows[k]] for every k, without copying the rows."""
    return pair_products(a, a_rows.astype(np.int32), b, b_rows.astype(np.int32))


@dataclass(frozen=True)
class NetworkGenes:
    """All fitted genes of a group, with their residuals laid out over all of its donors.

    Attributes
    ----------
    score_sets
        The genes' scores, in sets that each cover the same donors.
    windows
        The genes' cis windows.
    lead_dosages
        The dosages of each gene's lead cis variant (genes, donors); negative if it has none.
    """

    score_sets: list[ScoreSet]
    windows: CisWindows
    lead_dosages: Array

    @property
    def tss(self) -> Indices:
        return self.windows.tss

    @property
    def window(self) -> int:
        return self.windows.window

    @cached_property
    def df(self) -> Indices:
        """The degrees of freedom of each gene's tests."""
        df = np.zeros(len(self.tss), int)
        for score_set in self.score_sets:
            df[score_set.genes] = score_set.scores.df
        return df

    @cached_property
    def residuals(self) -> Floats:
        """Whitened, unit-length residuals of expression (genes, donors); 0 for a missing donor."""
        return self._residual_matrix(robust=False)

    @cached_property
    def rank_residuals(self) -> Floats:
        """The same as `residuals`, from ranked expression."""
        return self._residual_matrix(robust=True)

    @cached_property
    def unit_leads(self) -> Floats:
        """Centred, unit-length dosages of the leads, whose products are LD."""
        return unit_rows(centre_dosages(self.lead_dosages))

    @cached_property
    def expression_scales(self) -> Floats:
        """Factors that take `residuals` to the scale of expression, beside whitened dosages."""
        reference, row = self._reference_gene
        reference_variance = reference.scores.covariance.mean_variance[row] / len(reference.donors)
        scales = np.zeros(len(self.tss))
        for score_set in self.score_sets:
            scores = score_set.scores
            variance = scores.covariance.mean_variance[scores.row] / len(score_set.donors)
            donor_fraction = len(score_set.donors) / len(reference.donors)
            norms = np.sqrt(scores.norm * reference_variance / variance)
            scales[score_set.genes] = norms / donor_fraction
        return scales

    def whiten(self, x: Floats) -> Floats:
        """Take centred dosages (variants, donors) to the residuals' basis.

        Genes may weight donors differently, so a typical gene's weights stand for all.
        """
        reference, _ = self._reference_gene
        if len(reference.donors) == x.shape[1]:
            return self._whitener(x.copy())
        whitened = np.zeros(x.shape)
        whitened[:, reference.donors] = self._whitener(x.take(reference.donors, axis=1))
        return whitened

    def mean_r2(self, vectors: Floats) -> Floats:
        """Return each unit vector's mean r² with all genes, which hidden factors raise."""
        return np.vecdot(vectors.astype(np.float32) @ self._donor_covariance, vectors)

    def n_distant(self, loci: Indices) -> Indices:
        """Return how many genes are more than twice the cis window from each locus."""
        return len(self.tss) - self._double_windows.count_cis_genes(loci)

    def could_be_cis(
        self,
        loci: Indices,
        unit_dosages: Floats,
        variant: Indices,
        gene: Indices,
        is_adjusted: Mask | None = None,
    ) -> Mask:
        """Mark the pairs in which the variant could be tagging the gene's own cis-eQTLs.

        That is so if it is near the gene, or on its chromosome and in LD with its lead. ``variant``
        indexes ``loci`` and ``unit_dosages``. ``is_adjusted`` marks the genes that are adjusted for
        their own instruments, for which weak LD does no harm.
        """
        is_cis = self._double_windows.is_cis(loci[variant], gene)
        syntenic = np.flatnonzero(chromosome_of(loci[variant]) == chromosome_of(self.tss[gene]))
        ld = row_products(unit_dosages, variant[syntenic], self.unit_leads, gene[syntenic])
        max_r2: float | Floats = LINKAGE_CHI2 / unit_dosages.shape[1]
        if is_adjusted is not None:
            max_r2 = np.maximum(max_r2, _MAX_R2_WHEN_ADJUSTED * is_adjusted[gene[syntenic]])
        is_cis[syntenic] |= ld**2 > max_r2
        return is_cis

    @cached_property
    def _double_windows(self) -> CisWindows:
        """Where another gene's TSS must lie for its cis window to overlap each gene's."""
        return CisWindows(self.tss, self.windows.last_tss, 2 * self.window)

    @cached_property
    def _whitener(self) -> Callable[[Floats], Floats]:
        """The reference gene's whitening transform."""
        reference, row = self._reference_gene
        return reference.scores.covariance.whitener(row)

    @cached_property
    def _donor_covariance(self) -> Floats:
        """The mean outer product of the genes' residuals (donors, donors)."""
        return (self.residuals.T @ self.residuals / len(self.residuals)).astype(np.float32)

    @cached_property
    def _reference_gene(self) -> tuple[ScoreSet, int]:
        """The set with most donors, and the covariance row of its gene with median unevenness.

        Unevenness is the coefficient of variation of a gene's donor weights.
        """
        largest = max(
            self.score_sets, key=lambda candidate: (len(candidate.donors), len(candidate.genes))
        )
        rows = largest.scores.row
        weights = largest.scores.covariance.weights
        unevenness = (weights.std(axis=1) / weights.mean(axis=1))[rows]
        median_gene = np.argsort(unevenness, kind="stable")[len(rows) // 2]
        return largest, int(rows[median_gene])

    def _residual_matrix(self, robust: bool) -> Floats:
        """Gather the residuals of all sets into one matrix (genes, donors)."""
        matrix = np.zeros(self.lead_dosages.shape)
        for score_set in self.score_sets:
            for block in chunk_slices(len(score_set.genes), _GENES_PER_BLOCK):
                rows = np.arange(block.start, block.stop)
                residuals = score_set.scores.residuals(rows, robust=robust)
                matrix[np.ix_(score_set.genes[block], score_set.donors)] = residuals
        return matrix
