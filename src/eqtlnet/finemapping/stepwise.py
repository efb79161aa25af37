"""Independent signals, by forward and then backward conditioning."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.finemapping.locus import Locus
from eqtlnet.finemapping.sampler import N_SLOTS
from eqtlnet.models.scores import GeneScores
from eqtlnet.stats.cauchy import combine
from eqtlnet.stats.tail import LARGEST_R2, log_pvalues


@dataclass(frozen=True)
class Conditional:
    """A locus given some variants. ``robust`` are correlations with the residuals ranked anew."""

    locus: Locus
    robust: Floats

    @classmethod
    def of(cls, locus: Locus, gene: GeneScores, axes: Floats) -> "Conditional":
        # Ranks of a strong eQTL are not linear in it, so its fit is removed first.
        locus = locus.given(axes)
        ranks = gene.robust(locus.y)
        rest = ranks - axes @ (ranks @ axes)
        rest *= np.linalg.norm(ranks) / np.linalg.norm(rest).clip(1e-150)
        return cls(locus, (locus.x @ rest.astype(np.float32)).astype(float))

    @property
    def log_pvalues(self) -> Floats:
        return log_pvalues(self.robust**2, self.locus.rank - 1)

    @property
    def gene_log_pvalue(self) -> float:
        return combine(self.log_pvalues) if len(self.robust) else 0.0

    def columns(self) -> dict[str, Floats]:
        """Return the statistics of the scan's tables."""
        (beta, se), log_p, df = self.locus.effects(), self.log_pvalues, self.locus.rank - 1
        stat = self.robust * np.sqrt(df / (1 - np.minimum(self.robust**2, LARGEST_R2)))
        tests = {"stat": stat, "df": np.full(len(se), df, np.int32), "pvalue": np.exp(log_p)}
        return {
            "af": self.locus.af,
            "beta": beta,
            "se": se,
            **tests,
            "mlog10p": np.abs(log_p) / np.log(10),
        }


@dataclass(frozen=True)
class Signal:
    """The locus given all other signals, and the row in it of this one's lead."""

    given_others: Conditional
    lead: int

    @property
    def variant(self) -> int:
        return int(self.given_others.locus.variants[self.lead])


def independent_signals(
    locus: Locus, gene: GeneScores, offsets: Indices, *, named: Floats, level: float
) -> list[Signal]:
    """Add leads while the gene-level p-value is at most ``level``, then find each given the rest.

    ``offsets`` are the variants' positions less the TSS, and ``named`` columns to adjust for. With
    none of those the first signal is taken as given, as the scan has tested it.
    """

    def best_given(rows: list[int]) -> Signal | None:
        found = Conditional.of(locus, gene, locus.axes(rows, named))
        needs_test = rows or named.size
        if len(found.robust) == 0 or (needs_test and found.gene_log_pvalue > np.log(level)):
            return None
        own = offsets[np.searchsorted(locus.variants, found.locus.variants)]
        return Signal(found, lead_row(found.locus.r, own))

    def rows_of(signals: list[Signal]) -> list[int]:
        return np.searchsorted(locus.variants, [each.variant for each in signals]).tolist()

    signals: list[Signal] = []
    while len(signals) < min(N_SLOTS, locus.rank // 4) and (new := best_given(rows_of(signals))):
        signals.append(new)
    # Each change makes the others' statistics stale, so this goes on until a round makes none.
    place, steady = 0, 1
    for _ in range(N_SLOTS**2):
        if steady >= len(signals):
            break
        place %= len(signals)
        old = signals.pop(place)
        new = best_given(rows_of(signals))
        if new is None:
            steady = 0
            continue
        signals.insert(place, new)
        place, steady = place + 1, steady + 1 if new.variant == old.variant else 1
    return sorted(signals, key=lambda each: -abs(each.given_others.locus.r[each.lead]))


def lead_row(r: Floats, offsets: Indices) -> int:
    """Of variants that tie, as in the scan, the lead is the nearest to the TSS."""
    tied = np.flatnonzero(np.abs(r) >= np.abs(r).max() * (1 - 1e-6))
    return int(tied[np.lexsort((offsets[tied], np.abs(offsets[tied])))[0]])
