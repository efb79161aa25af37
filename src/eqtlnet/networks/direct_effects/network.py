"""The steps of the network of direct effects, from instruments to edges and their bootstrap.

Cycles are allowed, and every edge rests on its regulator's own instrument. Most of the error budget
is spent on co-expressed pairs, through the weights of a Benjamini-Hochberg procedure.
"""

from dataclasses import replace

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.execute.checkpoints import digest
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.networks.direct_effects.screening import InstrumentScreen
from eqtlnet.networks.direct_effects.selection import EdgeSelector, edge_keys
from eqtlnet.networks.edges import Edges
from eqtlnet.networks.instruments import Instruments
from eqtlnet.networks.significance import BASELINE_WEIGHT, discovery_threshold, pairs_for_fdr
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.fdr import benjamini_hochberg
from eqtlnet.stats.tail import Z_95


def find_direct_effects(
    instruments: Instruments,
    fdr: float,
    resamples: list[Indices],
    workers: Workers,
    advance: Advance,
) -> Edges:
    """Find the edges of direct effects at a false discovery rate.

    ``resamples`` are bootstrap draws of the donors. If there are any, edges get a ``frequency``.
    """
    n_tests = int(instruments.genes.n_distant(instruments.loci).sum())
    screen = InstrumentScreen.from_instruments(instruments, workers)
    selector, tests = _test_pairs(screen, n_tests, fdr)
    fits = selector.select(tests)
    attribution = fits.attribution

    edges = fits.edges
    edges.columns["pvalue"] = np.exp(edges.columns["log_p"])
    qvalues = benjamini_hochberg(edges.columns["weighted_p"], n_tests)
    edges.columns["qvalue"] = np.maximum(qvalues, edges.columns["pvalue"])
    edges = edges.take(edges.columns["qvalue"] <= fdr)

    signal = edges.columns["signal"]
    columns = _effects(edges, instruments) | {
        "pvalue": edges.columns["pvalue"],
        "qvalue": edges.columns["qvalue"],
        "mlog10p": np.abs(edges.columns["log_p"]) / np.log(10),
        "probability": attribution.probability[attribution.best[signal]],
    }
    if resamples:
        threshold = discovery_threshold(edges.columns["weighted_p"], n_tests, fdr)
        columns["frequency"] = _bootstrap(edges, selector, threshold, resamples, advance)
    alternatives = attribution.alternatives(signal, instruments.regulator[fits.candidates.variant])
    regulator = instruments.regulator[edges.variant]
    return Edges(regulator, edges.gene, columns, alternatives, {"n_tests": n_tests})


def _test_pairs(
    screen: InstrumentScreen, n_tests: int, fdr: float
) -> tuple[EdgeSelector, Associations]:
    """Test every instrument on every gene. Return the rule that the tests imply, and the tests."""
    targets = np.arange(len(screen.y))
    responses = screen.responses(targets)
    coexpressed = screen.test_coexpressed(targets, responses)
    coexpressed_weight = (1 - BASELINE_WEIGHT) * max(n_tests, 1) / max(len(coexpressed), 1)
    selector = EdgeSelector(screen, coexpressed_weight)

    def tests_below(cutoff: float) -> Associations:
        """Return at least the pairs with a smaller weighted p-value."""
        screened = screen.test_all(targets, responses, BASELINE_WEIGHT * cutoff)
        return selector.merge_tests(coexpressed, screened)

    tests = pairs_for_fdr(tests_below, n_tests, fdr)
    threshold = discovery_threshold(tests.columns["pvalue"], n_tests, fdr)
    return replace(selector, threshold=threshold), tests


def _effects(edges: Associations, instruments: Instruments) -> dict[str, Floats]:
    """Return effects on the scale of expression, with standard errors and Wald intervals."""
    scales = instruments.genes.expression_scales
    target_scale = scales[edges.gene]
    regulator_scale = scales[instruments.regulator[edges.variant]]
    effect = edges.columns["effect"] * target_scale / regulator_scale
    se = edges.columns["se"] * target_scale / regulator_scale
    return {"effect": effect, "se": se, "lower": effect - Z_95 * se, "upper": effect + Z_95 * se}


def _bootstrap(
    edges: Associations,
    selector: EdgeSelector,
    edge_threshold: float,
    resamples: list[Indices],
    advance: Advance,
) -> Floats:
    """Return the fraction of resamples in which each edge is found, with all thresholds fixed.

    ``edge_threshold`` is the weighted p-value that an edge needs. Targets are fitted separately, so
    only those with an edge need fitting again.
    """
    instruments = selector.screen.instruments
    workers = selector.screen.workers
    targets = np.unique(edges.gene)
    keys = edge_keys(edges)

    def refit(index: int) -> Mask:
        """Mark the edges that one resample finds."""
        screen = InstrumentScreen.from_instruments(instruments, workers, resamples[index])
        responses = screen.responses(targets)
        screened = screen.test_all(targets, responses, BASELINE_WEIGHT * selector.threshold)
        tests = selector.merge_tests(screen.test_coexpressed(targets, responses), screened)
        refitted = replace(selector, screen=screen).select(tests).edges
        is_significant = refitted.columns["weighted_p"] <= edge_threshold
        return np.isin(keys, edge_keys(refitted)[is_significant])

    counts = np.zeros(len(edges))
    checkpoint = f"resampling {digest(keys, resamples[0])}"
    # Each resample keeps all threads busy by itself.
    refits = workers.one_at_a_time().stream_resumable(checkpoint, refit, range(len(resamples)))
    for is_selected in refits:
        counts += is_selected
        advance(1)
    return counts / len(resamples)
