"""The steps of the Mendelian randomisation network, from instruments to edges.

A pair is tested by the instrument's association with the target, which needs no strong instrument
to be valid. Linked candidates are then clustered into signals, and each signal is attributed to one
regulator or to none. The ``variant`` of a pair is the index of an instrument.
"""

from operator import call

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.networks.attribution import (
    Attribution,
    cluster_into_signals,
    group_min,
    mediation_log_bayes_factor,
    pair_keys,
)
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.significance import pairs_for_fdr, regulator_weights, selective_log_pvalues
from eqtlnet.networks.total_effects.colocalisation import Colocaliser
from eqtlnet.networks.total_effects.trans_scan import TransScanner
from eqtlnet.networks.total_effects.wald_ratio import sargan_pvalues, wald_ratios
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.variants import PERMISSIVE_FILTER
from eqtlnet.scan.windows import chromosome_of
from eqtlnet.stats.fdr import benjamini_hochberg, bh_threshold
from eqtlnet.stats.tail import critical_r2


def find_total_effects(
    instruments: Instruments, scanner: TransScanner, colocaliser: Colocaliser, fdr: float
) -> tuple[Edges, Indices]:
    """Find the edges of total effects at a false discovery rate.

    Returns
    -------
    edges
        The network.
    better_variants
        Variants that fit some targets better than any gene's eQTL does: candidates for hotspots.
    """
    # These properties are slow and cached, so they are computed side by side before any use.
    slow_properties = [
        lambda: instruments.background_r2,
        lambda: instruments.inflation,
        lambda: instruments.genes.unit_leads,
    ]
    colocaliser.workers.run(call, slow_properties)

    tests_per_instrument = instruments.genes.n_distant(instruments.loci)
    n_tests = int(tests_per_instrument.sum())
    pairs = pairs_for_fdr(
        lambda cutoff: scanner.pairs_below(
            cutoff, instruments.dosages, instruments.loci, PERMISSIVE_FILTER
        ),
        n_tests,
        fdr,
    )
    pairs = _with_weighted_pvalues(pairs, instruments, tests_per_instrument, fdr)
    pairs, signal = _candidates(pairs, instruments, n_tests, fdr)

    fits = colocaliser.fit_pairs(pairs)
    evidence = fits.shared + mediation_log_bayes_factor(pairs, instruments)
    attribution = Attribution.from_evidence(signal, pairs.variant, evidence)
    is_unexplained, better_variants = colocaliser.unexplained(pairs, signal, attribution, fits)

    # Linked candidates were one discovery, not several, so the q-values are made anew by signal.
    signal_p = np.where(is_unexplained, np.nan, group_min(signal, pairs.columns["weighted_p"]))
    qvalues = np.maximum(
        benjamini_hochberg(signal_p, n_tests), pairs.columns["pvalue"][attribution.best]
    )
    reported = np.flatnonzero(qvalues <= fdr)
    edge_rows = attribution.best[reported]
    edges = pairs.take(edge_rows)
    columns = wald_ratios(edges, instruments) | {
        "pvalue": edges.columns["pvalue"],
        "mlog10p": edges.columns["mlog10p"],
        "qvalue": qvalues[reported],
        "probability": attribution.probability[edge_rows],
        "heterogeneity_pvalue": sargan_pvalues(edges, instruments),
    }
    alternatives = attribution.alternatives(reported, instruments.regulator[pairs.variant])
    record = {"n_tests": n_tests, "n_unexplained": int(is_unexplained.sum())}
    network = Edges(instruments.regulator[edges.variant], edges.gene, columns, alternatives, record)
    return network, better_variants


def _with_weighted_pvalues(
    pairs: Associations, instruments: Instruments, tests_per_instrument: Indices, fdr: float
) -> Associations:
    """Correct the p-values for the winner's curse, and add ``weighted_p`` and ``residual_r``."""
    instrument = pairs.variant
    trans_r = pairs.columns["r"]
    residual_r = instruments.residual_correlation(instrument, pairs.gene, trans_r)
    log_p = selective_log_pvalues(
        -np.log(10) * pairs.columns["mlog10p"],
        residual_r * np.sign(trans_r * instruments.cis_r[instrument]),
        instruments.z_margin[instrument],
    )
    weights = regulator_weights(instrument, log_p, instruments.inflation, tests_per_instrument, fdr)
    pvalues = np.exp(log_p)
    columns = pairs.columns | {
        "pvalue": pvalues,
        "mlog10p": np.abs(log_p) / np.log(10),
        "residual_r": residual_r,
        "weighted_p": pvalues / weights,
    }
    return Associations(instrument, pairs.gene, columns)


def _candidates(
    pairs: Associations, instruments: Instruments, n_tests: int, fdr: float
) -> tuple[Associations, Indices]:
    """Return the discoveries together with their linked rivals, and each pair's signal."""
    is_discovery = benjamini_hochberg(pairs.columns["weighted_p"], n_tests) <= fdr
    # A rival has a discovery's target, and an instrument on the same chromosome.
    block = pair_keys(pairs.gene, chromosome_of(instruments.loci)[pairs.variant])
    could_be_rival = np.isin(block, block[is_discovery])
    pairs = pairs.take(could_be_rival)
    is_discovery = is_discovery[could_be_rival]

    threshold = bh_threshold(fdr, int(is_discovery.sum()), n_tests)
    independent_r2 = critical_r2(threshold, int(instruments.genes.df.max()))
    signal = cluster_into_signals(pairs, instruments, independent_r2)
    is_candidate = np.isin(signal, signal[is_discovery])
    return pairs.take(is_candidate), np.unique(signal[is_candidate], return_inverse=True)[1]
