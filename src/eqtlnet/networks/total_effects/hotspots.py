"""Trans-eQTL hotspots: loci that act on many distant genes, through no gene that is known."""

import numpy as np

from eqtlnet.arrays import Array, Indices, indices_by_label
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.genes import LINKAGE_CHI2, centre_dosages, unit_rows
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.total_effects.trans_scan import TransScanner
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.variants import VariantFilter
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.stats.fdr import benjamini_hochberg

# These define what is reported as a hotspot. They were chosen by judgement.
_MIN_TARGETS = 5
_MAX_EXPLAINED_FRACTION = 0.5
_SAME_LOCUS_R2 = 0.2
# Weaker pairs are not stored, since they seldom pass a genome-wide FDR. Chosen by judgement.
_MAX_PVALUE = 1e-4


def significant_trans_pairs(
    scanner: TransScanner,
    dosages: Array,
    loci: Indices,
    *,
    variant_filter: VariantFilter,
    n_tests: int,
    fdr: float,
) -> Associations:
    """Test some variants on all distant genes, and return the pairs whose ``qvalue`` passes.

    ``n_tests`` should count every variant of the study, since those tested may have been picked
    for their associations.
    """
    pairs = scanner.pairs_below(min(fdr, _MAX_PVALUE), dosages, loci, variant_filter)
    pairs.columns["qvalue"] = benjamini_hochberg(pairs.columns["pvalue"], n_tests)
    return pairs.take(pairs.columns["qvalue"] <= fdr)


def unexplained_hotspots(
    pairs: Associations, dosages: Array, loci: Indices, edges: Edges, instruments: Instruments
) -> Associations:
    """Return those significant trans ``pairs`` that join a hotspot's lead to an unexplained target.

    ``pairs`` index the variants of ``dosages`` and ``loci``, which are clumped greedily: of the
    variants with enough targets, the one with the largest sum of -log10 p leads its locus. A target
    is explained if it has an edge from a gene whose instrument is in LD with that lead, and the
    locus is a hotspot if most of its targets are not.
    """
    unit_dosages = unit_rows(centre_dosages(dosages))
    n_donors = unit_dosages.shape[1]
    edge_instrument = instruments.index_of_gene[edges.regulator]
    edge_chromosome = chromosome_of(instruments.loci[edge_instrument])
    hotspot_rows = [np.empty(0, int)]
    for chromosome, remaining in indices_by_label(chromosome_of(loci)[pairs.variant]).items():
        local_edges = np.flatnonzero(edge_chromosome == chromosome)
        while (lead := _lead_variant(pairs, remaining)) is not None:
            variant = pairs.variant[remaining]
            lead_rows = remaining[variant == lead]
            targets = pairs.gene[lead_rows]

            edge_ld = instruments.unit_dosages[edge_instrument[local_edges]] @ unit_dosages[lead]
            linked_edges = local_edges[edge_ld**2 * n_donors > LINKAGE_CHI2]
            is_explained = np.isin(targets, edges.target[linked_edges])
            unexplained_rows = lead_rows[~is_explained]
            is_mostly_unexplained = is_explained.mean() < _MAX_EXPLAINED_FRACTION
            if is_mostly_unexplained and len(unexplained_rows) >= _MIN_TARGETS:
                hotspot_rows.append(unexplained_rows)

            # Clump the lead's proxies, and weaker echoes of its own targets.
            r2 = ((unit_dosages @ unit_dosages[lead]) ** 2)[variant]
            is_near = np.abs(loci[variant] - loci[lead]) <= 2 * instruments.genes.window
            is_linked = r2 * n_donors > LINKAGE_CHI2
            is_same_signal = np.isin(pairs.gene[remaining], targets) & (is_near | is_linked)
            remaining = remaining[(r2 < _SAME_LOCUS_R2) & ~is_same_signal]
    return pairs.take(np.concatenate(hotspot_rows))


def _lead_variant(pairs: Associations, rows: Indices) -> int | None:
    """Return the variant with most evidence in these rows, among any that have enough targets."""
    if len(rows) == 0:
        return None
    has_enough_targets = np.bincount(pairs.variant[rows]) >= _MIN_TARGETS
    evidence = np.bincount(pairs.variant[rows], pairs.columns["mlog10p"][rows])
    lead = int(np.argmax(evidence * has_enough_targets))
    return lead if has_enough_targets[lead] else None
