"""Conditionally independent signals, by forward and then backward stepwise regression."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.finemapping.locus import Locus
from eqtlnet.finemapping.sampler import N_SLOTS
from eqtlnet.models.scores.donor_scores import GeneScores
from eqtlnet.stats.cauchy import cauchy_combination
from eqtlnet.stats.tail import MAX_R2, log_pvalues

_MAX_BACKWARD_STEPS = N_SLOTS**2  # a guard against leads that cycle
_TIE_TOLERANCE = 1e-6  # relative; it allows for rounding in float32


@dataclass(frozen=True)
class ConditionalTests:
    """The tests of a locus's variants, conditional on some others.

    Attributes
    ----------
    locus
        The locus after conditioning, without the variants that this explains.
    rank_r
        Each variant's correlation with the ranks of the conditional residuals.
    """

    locus: Locus
    rank_r: Floats

    @classmethod
    def from_basis(cls, locus: Locus, gene: GeneScores, basis: Floats) -> "ConditionalTests":
        """Condition on an orthonormal basis (donors, k), and rank the residuals anew."""
        # Ranks of a strong eQTL are not linear in it, so its fit is removed first.
        locus = locus.condition_on(basis)
        ranks = gene.rank_normalise(locus.y)
        adjusted = ranks - basis @ (ranks @ basis)
        adjusted *= np.linalg.norm(ranks) / np.linalg.norm(adjusted).clip(1e-150)
        return cls(locus, (locus.x @ adjusted.astype(np.float32)).astype(float))

    @property
    def log_pvalues(self) -> Floats:
        """Each variant's ln p."""
        return log_pvalues(self.rank_r**2, self.locus.rank - 1)

    @property
    def gene_log_pvalue(self) -> float:
        """The gene-level ln p, by the Cauchy combination."""
        return cauchy_combination(self.log_pvalues) if len(self.rank_r) else 0.0

    def columns(self) -> dict[str, Floats]:
        """Return the statistics of the scan's tables, with an entry per variant."""
        beta, se = self.locus.effects()
        log_p = self.log_pvalues
        df = self.locus.rank - 1
        return {
            "af": self.locus.af,
            "beta": beta,
            "se": se,
            "stat": self.rank_r * np.sqrt(df / (1 - np.minimum(self.rank_r**2, MAX_R2))),
            "df": np.full(len(se), df, np.int32),
            "pvalue": np.exp(log_p),
            "mlog10p": np.abs(log_p) / np.log(10),
        }


@dataclass(frozen=True)
class Signal:
    """One independent signal of a gene.

    Attributes
    ----------
    conditional
        The tests conditional on all the gene's other signals.
    lead
        The row of this signal's lead variant in that conditional locus.
    """

    conditional: ConditionalTests
    lead: int

    @property
    def variant(self) -> int:
        """The lead's index among the caller's variants."""
        return int(self.conditional.locus.variants[self.lead])


def independent_signals(
    locus: Locus,
    gene: GeneScores,
    tss_distances: Indices,
    *,
    conditioning_basis: Floats,
    max_pvalue: float,
) -> list[Signal]:
    """Return a gene's signals, strongest first.

    Leads are added while the gene-level p-value is at most ``max_pvalue``, and then each is found
    again given all the others. ``tss_distances`` are the variants' positions less the TSS.
    ``conditioning_basis`` (donors, k) spans any variants that the user conditions on. With none of
    those, the first signal is not tested, as the scan has done that.
    """

    def next_signal(other_signals: list[Signal]) -> Signal | None:
        """Return the best signal given the others, if it is significant."""
        leads = [signal.variant for signal in other_signals]
        rows = np.searchsorted(locus.variants, leads).tolist()
        conditional = ConditionalTests.from_basis(
            locus, gene, locus.orthonormal_basis(rows, conditioning_basis)
        )
        if len(conditional.rank_r) == 0:
            return None
        needs_test = len(rows) > 0 or conditioning_basis.size > 0
        if needs_test and conditional.gene_log_pvalue > np.log(max_pvalue):
            return None
        distances = tss_distances[np.searchsorted(locus.variants, conditional.locus.variants)]
        return Signal(conditional, lead_row(conditional.locus.r, distances))

    signals: list[Signal] = []
    while len(signals) < min(N_SLOTS, locus.rank // 4):
        new_signal = next_signal(signals)
        if new_signal is None:
            break
        signals.append(new_signal)
    _backward_pass(signals, next_signal)
    return sorted(signals, key=lambda signal: -abs(signal.conditional.locus.r[signal.lead]))


def _backward_pass(
    signals: list[Signal], next_signal: Callable[[list[Signal]], Signal | None]
) -> None:
    """Find each signal again given the others, in place, and drop any that is not significant.

    Each change makes the others' statistics stale, so this goes on until a round makes none.
    """
    index = 0
    n_up_to_date = 1  # the last signal was found given all the others
    for _ in range(_MAX_BACKWARD_STEPS):
        if n_up_to_date >= len(signals):
            break
        index %= len(signals)
        old_signal = signals.pop(index)
        new_signal = next_signal(signals)
        if new_signal is None:
            n_up_to_date = 0
            continue
        signals.insert(index, new_signal)
        index += 1
        n_up_to_date = n_up_to_date + 1 if new_signal.variant == old_signal.variant else 1


def lead_row(r: Floats, tss_distances: Indices) -> int:
    """Return the row with the largest |r|. As in the scan, ties go to the nearest to the TSS."""
    tied = np.flatnonzero(np.abs(r) >= np.abs(r).max() * (1 - _TIE_TOLERANCE))
    distances = tss_distances[tied]
    return int(tied[np.lexsort((distances, np.abs(distances)))[0]])
