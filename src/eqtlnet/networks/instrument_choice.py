"""Decides which cis-eQTLs are strong enough to be instruments, and combines a gene's several."""

from collections.abc import Callable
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
from eqtlnet.networks.genes import NetworkGenes, centre_dosages
from eqtlnet.scan.pairs import PreparedVariants, pair_products, pair_variances
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.stats.contingency import abs_z_scores

MIN_INSTRUMENT_F = 10  # the usual rule of thumb for a first-stage F (Staiger and Stock 1997)
# A further signal joins an instrument only if its z-score is this far above the threshold for an
# eGene: one that barely passed is partly the regulator's noise, and so its confounders'. It trades
# that bias against the instrument's strength, and was chosen by judgement.
EXTRA_SIGNAL_Z_MARGIN = 1.5
# Below this p-value, which is z = 7.1, neither of a lead's tests came near to failing it. It was
# chosen by judgement.
_DECISIVE_LEAD_P = 1e-12
_DOSAGES_PER_BLOCK = 1 << 19
_PAIRS_PER_BLOCK = 100_000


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


def lead_z_margin(lead_z: Floats, lead_p: Floats, z_threshold: Floats) -> Floats:
    """Return by how much each lead passed the threshold for an instrument, in z-scores.

    ``lead_z`` is |β / se|, and ``lead_p`` comes from the test of ranks. Either test could have
    failed the lead, so the weaker counts. But ranks say nothing of how strong a decisive lead is.
    """
    z_from_pvalue = abs_z_scores(np.log(lead_p.clip(_DECISIVE_LEAD_P)))
    z = np.where(lead_p < _DECISIVE_LEAD_P, lead_z, np.minimum(lead_z, z_from_pvalue))
    return z - z_threshold


def summed_dosages(effects: Floats, dosages: Array) -> Floats:
    """Return the sum of signals' dosages (signals, donors), weighted by their effects.

    The sum is scaled to run from 0 to 2, so that it can be tested as a variant is.
    """
    fitted = effects @ centre_dosages(dosages)
    return 2 * (fitted - fitted.min()) / np.ptp(fitted)


def second_signal_chi2(
    score_set: ScoreSet,
    genes: NetworkGenes,
    rows: Indices,
    *,
    loci: Indices,
    read_dosages: Callable[[Indices], Array],
    variant_filter: VariantFilter,
    workers: Workers,
) -> Floats:
    """Return the largest cis z² conditional on the lead, for the genes in some ``rows`` of a set.

    One pass over the genotypes thus tells which genes are worth a stepwise search. ``loci`` are
    those of all variants. ``read_dosages`` returns the dosages (variants, the set's donors) of
    ascending variant indices.
    """
    scores = score_set.scores
    n_donors = len(score_set.donors)
    lead_fit = _fit_leads(score_set, genes, rows)
    windows = genes.windows.take(score_set.genes[rows])
    cis_variants = np.flatnonzero(windows.count_cis_genes(loci))

    def scan_block(part: slice) -> Floats:
        """Return the largest sum of squares that a variant of the block adds, for each gene."""
        dosages = read_dosages(cis_variants[part])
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
    direction = covariance.to_donors(covariance.scores_from_means(leads, zeros, covariance_rows))
    norms = np.sqrt(np.vecdot(direction, leads)).clip(1e-150)
    direction /= norms[:, None]
    loading = np.vecdot(leads, scores.score[rows]) / norms
    return _LeadFit(direction, loading, scores.score[rows] - loading[:, None] * direction)
