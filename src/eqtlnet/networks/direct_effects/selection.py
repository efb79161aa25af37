"""Turns tests of instruments into direct edges, for the data as they are or for one resample."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, offsets_from_sizes
from eqtlnet.models.scores.rank_normalisation import inverse_normal_transform
from eqtlnet.networks.attribution import (
    Attribution,
    cluster_into_signals,
    group_min,
    log_likelihood_ratio,
    mediation_log_bayes_factor,
    pair_keys,
)
from eqtlnet.networks.direct_effects.least_squares import fit_targets
from eqtlnet.networks.direct_effects.screening import InstrumentScreen, target_blocks
from eqtlnet.networks.genes import unit_rows
from eqtlnet.networks.significance import BASELINE_WEIGHT
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.tail import critical_r2, log_pvalues

# A target is fitted on a limited number of candidates, since many instruments bias two-stage least
# squares towards ordinary regression. Both limits were chosen by judgement.
_MAX_CANDIDATES = 40
_MIN_DF_PER_CANDIDATE = 8
# The L0 penalties: the Wald χ² that a candidate needs to stay in its target's fit. The first is
# p = 0.01. A co-expressed regulator has other support, so it needs only an effect as large as its
# standard error. They decide what is adjusted for; an edge must still pass the FDR. No tuning is
# recorded for either level, so take them as judgement.
_L0_PENALTY = 6.63
_L0_PENALTY_IF_COEXPRESSED = 1.0


class TargetFits(NamedTuple):
    """The outcome of fitting all targets on their candidates.

    Attributes
    ----------
    edges
        The pairs with a direct effect. Their columns are ``effect``, ``se``, ``signal``, ``log_p``
        and ``weighted_p``.
    candidates, attribution
        All significant pairs, and how each signal is attributed among them.
    targets, residuals
        The fitted genes, and their residuals (targets, donors).
    """

    edges: Associations
    candidates: Associations
    attribution: Attribution
    targets: Indices
    residuals: Floats


def edge_keys(pairs: Associations) -> Indices:
    """Return one integer per pair that identifies its target and instrument."""
    return pair_keys(pairs.gene, pairs.variant)


@dataclass(frozen=True)
class EdgeSelector:
    """The rule that selects direct edges, applied to one draw of the donors.

    Attributes
    ----------
    coexpressed_weight
        The weight that divides a co-expressed pair's p-value.
    threshold
        The weighted p-value up to which a pair is a candidate.
    """

    screen: InstrumentScreen
    coexpressed_weight: float
    threshold: float = 0

    def merge_tests(self, *tests: Associations) -> Associations:
        """Keep each pair's best test, and add its weighted p-value as the column ``pvalue``."""
        pairs = Associations.concatenate(list(tests))
        columns = pairs.columns
        columns["pvalue"] = self._weighted_pvalues(columns["log_p"], columns["is_coexpressed"])
        pairs = pairs.take(np.argsort(columns["pvalue"], kind="stable"))
        _, best_rows = np.unique(edge_keys(pairs), return_index=True)
        return pairs.take(best_rows)

    def select(self, tests: Associations) -> TargetFits:
        """Fit the targets on their significant candidates, look for more, and fit again.

        With its regulators fitted a target is less noisy, so it is screened once more. That second
        look doubles the new pairs' p-values.
        """
        candidates = self._significant(tests)
        first_fits = self._fit(candidates)
        retests = self.screen.test_all(
            first_fits.targets,
            unit_rows(inverse_normal_transform(first_fits.residuals)),
            BASELINE_WEIGHT * self.threshold / 2,
        )
        retests.columns["log_p"] += np.log(2)
        new_tests = retests.take(~np.isin(edge_keys(retests), edge_keys(candidates)))
        del candidates.columns["pvalue"]  # so that the two have the same columns
        return self._fit(self._significant(self.merge_tests(candidates, new_tests)))

    def _weighted_pvalues(self, log_p: Floats, is_coexpressed: Mask) -> Floats:
        return np.exp(log_p) / np.where(is_coexpressed, self.coexpressed_weight, BASELINE_WEIGHT)

    def _significant(self, tests: Associations) -> Associations:
        return tests.take(tests.columns["pvalue"] <= self.threshold)

    def _fit(self, candidates: Associations) -> TargetFits:
        """Attribute each signal to one regulator, and fit each target on those regulators.

        An edge's p-value is the larger of its instrument's test and its coefficient's.
        """
        instruments = self.screen.instruments
        df = self.screen.df
        signal = cluster_into_signals(candidates, instruments, critical_r2(self.threshold, df))
        evidence = log_likelihood_ratio(candidates.columns["r"], df)
        evidence += mediation_log_bayes_factor(candidates, instruments)
        attribution = Attribution.from_evidence(signal, candidates.variant, evidence)
        signal_p = group_min(signal, candidates.columns["pvalue"])
        fitted_signals = _strongest_signals(candidates.gene[attribution.best], signal_p, df)
        pairs = candidates.take(attribution.best[fitted_signals])

        targets, n_candidates = np.unique(pairs.gene, return_counts=True)
        effect, se, residuals = self._two_stage_least_squares(pairs, targets, n_candidates)
        is_coexpressed = pairs.columns["is_coexpressed"]
        t2 = (effect / se) ** 2
        # The test of a co-expressed pair is one-sided.
        coefficient_log_p = log_pvalues(t2 / (t2 + df), df) - np.log(2) * is_coexpressed
        coefficient_p = self._weighted_pvalues(coefficient_log_p, is_coexpressed)
        columns = {
            "effect": effect,
            "se": se,
            "signal": fitted_signals,
            "log_p": np.maximum(pairs.columns["log_p"], coefficient_log_p),
            "weighted_p": np.maximum(signal_p[fitted_signals], coefficient_p),
        }
        edges = Associations(pairs.variant, pairs.gene, columns).take(~np.isnan(effect))
        return TargetFits(edges, candidates, attribution, targets, residuals)

    def _two_stage_least_squares(
        self, pairs: Associations, targets: Indices, n_candidates: Indices
    ) -> tuple[Floats, Floats, Floats]:
        """Return the effects, standard errors and residuals of pairs that are sorted by target."""
        screen = self.screen
        index_maps = (screen.instruments.regulator, screen.instruments.index_of_gene)
        starts = offsets_from_sizes(n_candidates)
        is_coexpressed = pairs.columns["is_coexpressed"]
        penalties = np.where(is_coexpressed, _L0_PENALTY_IF_COEXPRESSED, _L0_PENALTY)
        rank = screen.df + 2  # before the tested instrument and the target's own are taken off

        def fit_block(block: slice) -> tuple[Floats, Floats, Floats]:
            """Fit a run of targets."""
            rows = slice(starts[block.start], starts[block.stop])
            block_starts = starts[block.start : block.stop + 1] - rows.start
            candidates = (targets[block], block_starts, pairs.variant[rows], penalties[rows])
            return fit_targets(screen.z, screen.y, index_maps, candidates, rank)

        by_block = screen.workers.run(fit_block, target_blocks(len(targets)))
        effect, se, residuals = map(np.concatenate, zip(*by_block, strict=True))
        return effect, se, residuals


def _strongest_signals(target: Indices, pvalue: Floats, df: int) -> Indices:
    """Return the signals to fit, sorted by target and then by p-value, up to a limit per target."""
    order = np.lexsort((pvalue, target))
    sorted_targets = target[order]
    rank_in_target = np.arange(len(order)) - sorted_targets.searchsorted(sorted_targets)
    return order[rank_in_target < min(_MAX_CANDIDATES, max(1, df // _MIN_DF_PER_CANDIDATE))]
