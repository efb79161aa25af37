"""Lays a gene's interaction tests out as rows of a table, and totals them for the gene's row."""

from dataclasses import dataclass, field

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.scan.interactions.score_tests import PAIR_STATUSES, PairTests
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.cauchy import cauchy_sum, combined_log_pvalues

_OK = PAIR_STATUSES.index("ok")
# The tests that are combined over a gene's variants: of the interactions, and of all effects.
_COMBINED_TESTS = ("log_pvalue", "log_total_pvalue")
# Identical variants can differ by rounding, which depends on their position in a matrix product.
# So values of ln p that agree to this relative tolerance are a tie.
_TIE_TOLERANCE = 1e-5


def interaction_rows(tests: PairTests, gene: int, variants: Indices, af: Floats) -> Associations:
    """Return a row per state and pair, state by state, and then a row per pair's joint test.

    In the column ``state``, the joint tests have the number of states. A value that does not apply
    to a row, or whose pair could not be tested, is NaN.
    """
    n_states, n_pairs = tests.states["beta"].shape
    rows_per_pair = n_states + 1
    columns = _statistic_columns(tests)
    columns["state"] = np.arange(rows_per_pair, dtype=np.int32).repeat(n_pairs)
    is_joint = columns["state"] == n_states
    columns["n_effects"] = np.where(is_joint, n_states, 1).astype(np.int32)
    columns["status"] = np.tile(tests.status.astype(np.int32), rows_per_pair)
    columns["af"] = np.tile(af, rows_per_pair)
    genes = np.full(len(columns["af"]), gene, np.int32)
    return Associations(np.tile(variants, rows_per_pair), genes, columns)


def _statistic_columns(tests: PairTests) -> dict[str, Array]:
    """Stack each statistic of the states on that of the joint test, and turn ln p into p."""
    n_states, n_pairs = tests.states["beta"].shape
    failed_pairs = np.flatnonzero(tests.status != _OK)
    joint = tests.joint
    if n_states == 1:  # the joint test is then that of one effect
        joint = joint | {name: tests.states[name][0] for name in ("beta", "se")}
    columns: dict[str, Array] = {}
    for name in tests.states | joint:
        values = np.empty((n_states + 1, n_pairs))
        values[:-1] = tests.states.get(name, np.nan)
        values[-1] = joint.get(name, np.nan)
        values[:, failed_pairs] = np.nan
        if name == "log_pvalue":
            columns["mlog10p"] = np.abs(values.ravel()) / np.log(10)
        if name.startswith("log_"):
            np.exp(values, out=values)
        columns[name.removeprefix("log_")] = values.ravel()
    return columns


@dataclass
class InteractionTotals:
    """One gene's running totals over its interaction tests, which give its p-values and its lead.

    Attributes
    ----------
    lead_column
        The column of `PairTests.joint` whose smallest value chooses the lead.
    n_variants
        The number of variants tested.
    lead
        The lead variant, or -1. A tie goes to the variant nearest the TSS.
    """

    lead_column: str = "log_pvalue"
    n_variants: int = 0
    lead: int = -1
    # The lead's ln p, distance to the TSS and signed offset from it. The lowest key wins.
    _lead_key: tuple[float, int, int] = (np.inf, 0, 0)
    _cauchy_sums: Floats = field(default_factory=lambda: np.zeros(len(_COMBINED_TESTS)))
    _min_log_pvalues: Floats = field(default_factory=lambda: np.zeros(len(_COMBINED_TESTS)))

    def add(self, tests: PairTests, variants: Indices, tss_offsets: Indices) -> None:
        """Add the tests of some variants, whose positions less the TSS are ``tss_offsets``."""
        tested = np.flatnonzero(tests.status == _OK)
        if len(tested) == 0:
            return
        self.n_variants += len(tested)
        for k, name in enumerate(_COMBINED_TESTS):
            log_p = tests.joint[name][tested] if name in tests.joint else np.full(1, np.nan)
            self._cauchy_sums[k] += cauchy_sum(np.exp(log_p))
            self._min_log_pvalues[k] = np.minimum(self._min_log_pvalues[k], log_p.min())

        log_p = tests.joint[self.lead_column][tested]
        min_log_p = log_p.min()
        for index in tested[log_p <= min_log_p * (1 - _TIE_TOLERANCE)]:
            tss_offset = int(tss_offsets[index])
            key = float(min_log_p), abs(tss_offset), tss_offset
            if key < self._lead_key:
                self._lead_key = key
                self.lead = int(variants[index])

    @property
    def log_pvalues(self) -> Floats:
        """Three ln p: the gene's joint test, the gene's total test, and its best pair's joint test.

        The first two are Cauchy combinations, and are NaN if the method has no such test.
        """
        minima = self._min_log_pvalues
        counts = np.full(len(_COMBINED_TESTS), self.n_variants)
        combined = combined_log_pvalues(self._cauchy_sums, counts, minima)
        return np.append(np.where(np.isnan(minima), np.nan, combined), minima[0])
