"""Lays a gene's tests out as rows, and gathers what the gene's own row needs."""

from dataclasses import dataclass, field

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.scan.interactions.tests import PairTests
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.cauchy import cauchy_sum, combined_log_pvalues

_TESTS = ("log_pvalue", "log_total_pvalue")


def as_rows(tests: PairTests, gene: int, variants: Indices, af: Floats) -> Associations:
    """Return a row per state and pair, and then the joint tests. What does not apply is NaN."""
    n_states, count = tests.states["beta"].shape
    joint, failed, columns = tests.joint, np.flatnonzero(tests.status), dict[str, Array]()
    if n_states == 1:
        joint = joint | {name: tests.states[name][0] for name in ("beta", "se")}
    for name in tests.states | joint:
        values = np.empty((n_states + 1, count))
        values[:-1], values[-1] = tests.states.get(name, np.nan), joint.get(name, np.nan)
        values[:, failed] = np.nan
        if name == "log_pvalue":
            columns["mlog10p"] = np.abs(values.ravel()) / np.log(10)
        is_log = name.startswith("log_")
        columns[name.removeprefix("log_")] = (
            np.exp(values, out=values) if is_log else values
        ).ravel()
    columns["state"] = np.arange(n_states + 1, dtype=np.int32).repeat(count)
    columns["n_effects"] = np.where(columns["state"] == n_states, n_states, 1).astype(np.int32)
    columns["status"] = np.tile(tests.status.astype(np.int32), n_states + 1)
    columns["af"] = np.tile(af, n_states + 1)
    genes = np.full(len(columns["af"]), gene, np.int32)
    return Associations(np.tile(variants, n_states + 1), genes, columns)


@dataclass
class GeneTally:
    """A gene's Cauchy terms and smallest ln p, for the joint and total tests, and its lead.

    The lead has the smallest p-value of the kind ``led_by``; a tie goes to the one nearest the TSS.
    """

    led_by: str = "log_pvalue"
    n_variants: int = 0
    lead: int = -1
    _rank: tuple[float, int, int] = (np.inf, 0, 0)
    _terms: Floats = field(default_factory=lambda: np.zeros(len(_TESTS)))
    _smallest: Floats = field(default_factory=lambda: np.zeros(len(_TESTS)))

    def add(self, tests: PairTests, variants: Indices, offsets: Indices) -> None:
        """``offsets`` are the variants' positions less the TSS."""
        tested = np.flatnonzero(tests.status == 0)
        if len(tested) == 0:
            return
        self.n_variants += len(tested)
        for k, name in enumerate(_TESTS):
            log_p = tests.joint[name][tested] if name in tests.joint else np.full(1, np.nan)
            self._terms[k] += cauchy_sum(np.exp(log_p))
            self._smallest[k] = np.minimum(self._smallest[k], log_p.min())
        log_p = tests.joint[self.led_by][tested]
        # Identical variants can differ by rounding, which depends on their place in a product.
        for place in tested[log_p <= log_p.min() * (1 - 1e-5)]:
            rank = float(log_p.min()), abs(int(offsets[place])), int(offsets[place])
            if rank < self._rank:
                self._rank, self.lead = rank, int(variants[place])

    @property
    def log_pvalues(self) -> Floats:
        """Of the joint and the total test for the gene, and then of the best joint test."""
        combined = combined_log_pvalues(self._terms, np.full(2, self.n_variants), self._smallest)
        return np.append(np.where(np.isnan(self._smallest), np.nan, combined), self._smallest[0])
