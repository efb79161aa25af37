"""Each regulator's instrument: its lead cis variant, or the fitted sum of its strong signals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from eqtlnet.arrays import (
    Array,
    Floats,
    Indices,
    chunk_slices,
    offsets_from_sizes,
    weighted_chunk_slices,
)
from eqtlnet.execute.workers import Workers
from eqtlnet.models.scores.donor_scores import ScoreSet
from eqtlnet.networks.genes import NetworkGenes, centre_dosages, row_products, unit_rows
from eqtlnet.scan.pairs import PreparedVariants, pair_products, pair_variances
from eqtlnet.scan.variants import VariantFilter

MIN_INSTRUMENT_F = 10  # the usual rule of thumb for a first-stage F (Staiger and Stock 1997)
# A further signal joins an instrument only if its z-score is this far above the threshold for an
# eGene: one that barely passed is partly the regulator's noise, and so its confounders'. It trades
# that bias against the instrument's strength, and was chosen by judgement.
EXTRA_SIGNAL_Z_MARGIN = 1.5
_DOSAGES_PER_BLOCK = 1 << 19
_PAIRS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class Instruments:
    """The instruments of a group, one per regulator, in genomic order.

    Attributes
    ----------
    genes
        All genes of the group.
    regulator
        Each regulator's index among them.
    dosages
        The instruments' values (regulators, donors), from 0 to 2; negative if missing.
    beta, se
        Each instrument's effect on its regulator.
    z_margin
        By how much the lead's z-score passed the least that would have made it an instrument.
    signal_dosages
        For each instrument that sums several signals, their separate dosages (signals, donors).
    """

    genes: NetworkGenes
    regulator: Indices
    dosages: Floats
    beta: Floats
    se: Floats
    z_margin: Floats
    signal_dosages: dict[int, Array]

    @cached_property
    def index_of_gene(self) -> Indices:
        """For every gene of the group, the index of its instrument, or -1."""
        index = np.full(len(self.genes.tss), -1)
        index[self.regulator] = np.arange(len(self.regulator))
        return index

    @cached_property
    def loci(self) -> Indices:
        """Each instrument's position, which is taken to be its regulator's TSS."""
        return self.genes.tss[self.regulator]

    @cached_property
    def unit_dosages(self) -> Floats:
        """Centred, unit-length dosages, whose products are LD."""
        return unit_rows(centre_dosages(self.dosages))

    @cached_property
    def whitened(self) -> Floats:
        """Unit-length dosages in the basis of the genes' residuals."""
        return unit_rows(self.genes.whiten(self.unit_dosages))

    @cached_property
    def cis_r(self) -> Floats:
        """Each instrument's correlation with its regulator."""
        return self.beta / np.sqrt(self.beta**2 + self.genes.df[self.regulator] * self.se**2)

    @cached_property
    def background_r2(self) -> Floats:
        """The variance of each regulator's residual correlation with a gene that is no target."""
        mean_r2 = self.genes.mean_r2(self.genes.residuals[self.regulator])
        return np.maximum(mean_r2, 1 / self.genes.df[self.regulator])

    @cached_property
    def inflation(self) -> Floats:
        """Each instrument's genomic inflation: its mean z² with all genes."""
        return self.genes.mean_r2(self.whitened) * (self.genes.df[self.regulator] + 1)

    def residual_correlation(self, instrument: Indices, target: Indices, trans_r: Floats) -> Floats:
        """Return each pair's partial correlation of regulator and target, given the instrument.

        ``trans_r`` is the instrument's correlation with the target.
        """
        residuals = self.genes.residuals
        cis_r = self.cis_r[instrument]
        coexpression = row_products(residuals, self.regulator[instrument], residuals, target)
        partial_r = (coexpression - cis_r * trans_r) / np.sqrt((1 - cis_r**2) * (1 - trans_r**2))
        return partial_r.clip(-0.999999, 0.999999)


def instrument_z_threshold(
    level: float, gene_p: Floats, lead_p: Floats, n_variants: Indices
) -> Floats:
    """Return the z-score that each gene's lead needed to become an instrument.

    ``level`` is the gene-level p-value that makes an eGene. The ratio of a gene's p-value to its
    lead's is its effective number of tests.
    """
    n_effective = np.divide(gene_p, lead_p, out=n_variants.astype(float), where=lead_p > 1e-250)
    egene_z = -special.ndtri(level / 2 / n_effective.clip(1, n_variants))
    return np.maximum(egene_z, np.sqrt(MIN_INSTRUMENT_F))


def second_signal_chi2(
    score_set: ScoreSet,
    genes: NetworkGenes,
    rows: Indices,
    variants: tuple[Indices, Indices, Callable[[Indices], Array]],
    variant_filter: VariantFilter,
    workers: Workers,
) -> Floats:
    """Return the largest cis z² conditional on the lead, for the genes in some ``rows`` of a set.

    One pass over the genotypes thus tells which genes are worth a stepwise search. ``variants`` are
    ascending indices, their loci, and a function that reads their dosages for the set's donors.
    """
    variant_indices, loci, read_dosages = variants
    scores = score_set.scores
    n_donors = len(score_set.donors)
    lead_fit = _fit_leads(score_set, genes, rows)
    windows = genes.windows.take(score_set.genes[rows])
    cis_variants = np.flatnonzero(windows.count_cis_genes(loci))

    def scan_block(part: slice) -> Floats:
        """Return the largest sum of squares that a variant of the block adds, for each gene."""
        dosages = read_dosages(variant_indices[cis_variants[part]])
        block = PreparedVariants.prepare(
            dosages, np.arange(n_donors), scores=scores, variant_filter=variant_filter
        )
        tested_loci = loci[cis_variants[part]][block.indices]
        n_genes = windows.count_cis_genes(tested_loci)
        block_gain = np.zeros(len(rows))
        for run in weighted_chunk_slices(offsets_from_sizes(n_genes), _PAIRS_PER_BLOCK):
            variant, gene = windows.pairs(tested_loci, n_genes, run)
            variance = pair_variances(scores, block, variant, rows[gene])
            lead_loading = pair_products(block.dosages, variant, lead_fit.direction, gene)
            conditional_variance = np.maximum(variance - lead_loading**2, 1e-5 * variance)
            score = pair_products(block.dosages, variant, lead_fit.conditional_scores, gene)
            np.maximum.at(block_gain, gene, score**2 / conditional_variance)
        return block_gain

    gain = np.zeros(len(rows))
    parts = chunk_slices(len(cis_variants), _DOSAGES_PER_BLOCK // n_donors)
    for block_gain in workers.stream(scan_block, parts):
        np.maximum(gain, block_gain, out=gain)
    rss = scores.norm[rows] - lead_fit.loading**2 - gain
    return (scores.df - 1) * gain / rss.clip(1e-300)


class _LeadFit(NamedTuple):
    """Genes' regressions on their leads x, where M whitens and removes the covariates."""

    direction: Floats  # Mx / √(xᵀMx), (genes, donors)
    loading: Floats  # xᵀMy / √(xᵀMx), whose square is the explained sum of squares
    conditional_scores: Floats  # the donor scores My, less the lead's fit


def _fit_leads(score_set: ScoreSet, genes: NetworkGenes, rows: Indices) -> _LeadFit:
    """Regress the genes in some rows of a set on their own leads."""
    scores = score_set.scores
    covariance = scores.covariance
    leads = centre_dosages(genes.lead_dosages[np.ix_(score_set.genes[rows], score_set.donors)])
    covariance_rows = 0 if covariance.is_shared else scores.row[rows]
    zeros = np.zeros(covariance.design.shape[1])
    direction = covariance.to_donors(covariance.scores_of(leads, zeros, covariance_rows))
    norms = np.sqrt(np.vecdot(direction, leads)).clip(1e-150)
    direction /= norms[:, None]
    loading = np.vecdot(leads, scores.score[rows]) / norms
    return _LeadFit(direction, loading, scores.score[rows] - loading[:, None] * direction)
