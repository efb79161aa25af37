"""From solved systems to effects and p-values, for each method."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices, slices, take_rows
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.models.interaction.reduced import ReducedGene
from eqtlnet.models.interaction.scores import Calibration, WideScores
from eqtlnet.models.scores import GeneScores
from eqtlnet.scan.interactions.systems import (
    MOST_EXPLAINED,
    Dosages,
    JointRule,
    Solution,
    joint_hits,
    solve,
)
from eqtlnet.stats.null_beta import NullBeta
from eqtlnet.stats.tail import chi2_log_pvalues, critical_r2, log_pvalues

STATUSES = ("ok", "not_estimable", "not_converged")
_SCREEN_MARGIN = 0.98  # the screen is in float32
_ROWS_AT_ONCE = 1000


@dataclass(frozen=True)
class PairTests:
    """One gene's pairs. ``states`` has arrays (states, pairs), and ``joint`` arrays (pairs,).

    Their keys are output columns, but that a p-value is held as ``log_`` and its name.
    """

    status: Indices
    states: dict[str, Array]
    joint: dict[str, Array]


@dataclass(frozen=True)
class StateUnits:
    """A state's coordinate is ``(value - origin) / unit``."""

    origin: Floats
    unit: Floats

    @property
    def to_users(self) -> Floats:
        """What turns a main effect and interactions into those of the states as given."""
        matrix = np.diag(np.append(1, 1 / self.unit))
        matrix[0, 1:] = -self.origin / self.unit
        return matrix


class Tester(Protocol):
    """Tests centred dosages x (variants, donors), with alt frequencies ``af``, in a few genes."""

    def test(self, gene: int, x: Floats, af: Floats) -> PairTests: ...

    def estimates(self, gene: int, x: Floats) -> tuple[Floats, Floats]:
        """Return one variant's main effect and interactions, and their covariance."""

    def hits(self, x: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        """Return the genes and variants of at least those pairs with a smaller joint p-value."""


class SlopeTests:
    """The default: score tests on the donors' degrees of freedom."""

    def __init__(
        self, scores: WideScores, calibration: Calibration, design: SlopeDesign, units: StateUnits
    ) -> None:
        self._scores, self._calibration, self._rank = scores, calibration, design.rank
        self._units = StateUnits(units.origin + design.centre * units.unit, units.unit)
        self._rule = (
            calibration.axes,
            calibration.scales,
            calibration.between,
            1 / (calibration.main * design.rank),
        )
        # The main effect takes a degree of freedom only from a state that donors' levels inform.
        self._df = design.rank - 1 - int(not design.of_cells.all())

    def test(self, gene: int, x: Floats, af: Floats) -> PairTests:
        solution, own, rank, df = self._solve(gene, x), self._calibration, self._rank, self._df
        n_states, to_users = len(self._units.unit), self._units.to_users
        with np.errstate(divide="ignore", invalid="ignore"):
            r2, left, variances = self._shares(gene, solution)
            factors = self._factors(gene, r2[0], left[0])
            contrast = to_users[0, :, None] * factors
            main_variance = np.einsum(
                "av,av->v", contrast, np.einsum("abv,bv->av", solution.inverse, contrast)
            )
            main_r2 = self._capped(solution.given[1] / (own.main[gene] * rank))
            joint_r2, joint_df = self._capped(solution.joint / rank), df + 1 - n_states
            robust, unit = r2[1, 1:], self._units.unit[:, None]
            states = {
                "beta": solution.effects[0, 1:] / unit,
                "se": factors[1:] * np.sqrt(variances[1:]) / unit,
                "stat": np.copysign(np.sqrt(df * robust / (1 - robust)), solution.effects[1, 1:]),
                "df": np.array(float(df)),
                "log_pvalue": log_pvalues(robust, df),
                "log_alone_pvalue": log_pvalues(
                    self._capped(solution.alone / (own.alone[gene, :, None] * rank * left[1, 1:])),
                    df,
                ),
            }
            total_r2 = self._capped(main_r2 + joint_r2 * left[1, 1:].mean(axis=0))
            joint = {
                "stat": joint_r2 / (1 - joint_r2) * (joint_df / n_states),
                "df": np.array(float(joint_df)),
                "log_pvalue": log_pvalues(joint_r2, joint_df, n_states),
                "main_beta": to_users[0] @ solution.effects[0],
                "main_se": np.sqrt(main_variance),
                "log_main_pvalue": log_pvalues(main_r2, rank - 1),
                "log_total_pvalue": log_pvalues(total_r2, rank - 1 - n_states, 1 + n_states),
            }
        return PairTests(1 - solution.estimable.view(np.int8), states, joint)

    def estimates(self, gene: int, x: Floats) -> tuple[Floats, Floats]:
        solution, to_users = self._solve(gene, x[None]), self._units.to_users
        r2, left, _ = self._shares(gene, solution)
        scaled = to_users * self._factors(gene, r2[0], left[0]).T
        return to_users @ solution.effects[0, :, 0], scaled @ solution.inverse[..., 0] @ scaled.T

    def hits(self, x: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        n_states = len(self._units.unit)
        limit = self._rank * critical_r2(pvalue, self._df + 1 - n_states, n_states)
        return _screen(self._scores, self._rule, Dosages(x, None, np.float32), limit)

    def reduced(self, gene: int, x: Floats, log_pvalue: float) -> ReducedGene:
        """Return the scores of the mix of states along which this variant's effect changes."""
        direction = self._solve(gene, x[None]).effects[0, 1:, 0]
        per_unit = direction / self._units.unit
        size = np.copysign(np.linalg.norm(per_unit), per_unit[np.abs(per_unit).argmax()])
        # An effect of 1 is then a change of 1 per unit of the state.
        found = ReducedGene.along(self._scores, gene, direction / size)
        own = found.score_set(0)
        if len(direction) == 1 or log_pvalue < -600 or own.scores.df < 1:
            return found
        # The mix was fitted to this variant, which must not come out stronger than its joint test.
        scores = GeneScores(own.scores, 0)
        white = scores.whiten(x[None, own.donors] - x[own.donors].mean())[0]
        r2 = (white @ scores.residuals) ** 2 / (white @ white)
        return replace(found, caution=max(1, r2 / critical_r2(np.exp(log_pvalue), own.scores.df)))

    def _solve(self, gene: int, x: Floats) -> Solution:
        return solve(*_one_gene(self._scores, self._rule, gene), x, None)

    def _shares(self, gene: int, solution: Solution) -> tuple[Floats, Floats, Floats]:
        """Return each kind's and effect's r², what the main effect leaves, and the variances."""
        scale = self._calibration.effects[gene, :, :, None] * self._rank
        between = np.append(0, self._calibration.between[gene])[:, None]
        left = 1 - between * np.minimum(solution.given[:, None] / scale[:, :1], MOST_EXPLAINED)
        variances = np.where(solution.estimable, np.einsum("kkv->kv", solution.inverse), np.nan)
        return self._capped(solution.effects**2 / (variances * scale * left)), left, variances

    def _factors(self, gene: int, r2: Floats, left: Floats) -> Floats:
        """Return the ratios of the standard errors to the model's, which were under the null."""
        scale = self._calibration.effects[gene, 0, :, None] * (self._rank / self._df)
        return np.sqrt(scale * left * (1 - np.minimum(r2, MOST_EXPLAINED)))

    def _capped(self, r2: Floats) -> Floats:
        # The calibration is for a typical variant, so a particular one's r² can pass 1.
        return np.minimum(r2, 1 - 1 / self._rank)


class QuadraticTests:
    """airqtl's χ² tests. ``nulls`` calibrate each gene's, of single states and of all."""

    def __init__(
        self, scores: WideScores, units: StateUnits, nulls: tuple[NullBeta, NullBeta] | None
    ) -> None:
        self._scores, self._unit, self._nulls = scores, units.unit[:, None], nulls
        shape = len(scores.scores), len(units.unit)
        self._rule = (
            np.tile(np.eye(shape[1]), (shape[0], 1, 1)),
            np.ones(shape),
            np.zeros(shape),
            np.zeros(shape[0]),
        )

    def test(self, gene: int, x: Floats, af: Floats) -> PairTests:
        solution = solve(*_one_gene(self._scores, self._rule, gene), x, _carriers(x, af))
        n_states = len(self._unit)
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.sqrt(np.einsum("kkv->kv", solution.inverse)[-n_states:])
            z = solution.effects[0, -n_states:] / errors
            states: dict[str, Array] = {
                "beta": z * errors / self._unit,
                "se": errors / self._unit,
                "stat": z,
            }
            states["log_raw_pvalue"] = chi2_log_pvalues(z**2, 1)
        joint: dict[str, Array] = {"stat": solution.joint / n_states}
        joint["log_raw_pvalue"] = chi2_log_pvalues(solution.joint, n_states)
        for kind, columns in enumerate((states, joint)):
            raw, columns["df"] = columns["log_raw_pvalue"], np.array(np.inf)
            columns["log_pvalue"] = self._nulls[kind].log_cdf(gene, raw) if self._nulls else raw
        return PairTests(1 - solution.estimable.view(np.int8), states, joint)

    def estimates(self, gene: int, x: Floats) -> tuple[Floats, Floats]:
        size = 1 + len(self._unit)  # the main effect here depends on every covariate
        return np.full(size, np.nan), np.full((size, size), np.nan)

    def hits(self, x: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        raw = self._nulls[1].quantiles(pvalue).max() if self._nulls else pvalue
        limit = special.chdtri(len(self._unit), raw)
        return _screen(self._scores, self._rule, Dosages(x, _carriers(x, af), np.float32), limit)


def _carriers(x: Floats, af: Floats) -> Floats:
    carriers = np.minimum(x + 2 * af[:, None], 1)
    return carriers - carriers.mean(axis=1, keepdims=True)


def _rule_of(rule: JointRule, genes: slice) -> JointRule:
    return rule[0][genes], rule[1][genes], rule[2][genes], rule[3][genes]


def _one_gene(scores: WideScores, rule: JointRule, gene: int) -> tuple[WideScores, JointRule]:
    return take_rows(scores, slice(gene, gene + 1)), _rule_of(rule, slice(gene, gene + 1))


def _screen(
    scores: WideScores, rule: JointRule, dosages: Dosages, limit: float
) -> tuple[Indices, Indices]:
    (n_genes, size, width, _), genes, variants = scores.narrow.explained.shape, [], []
    for part in slices(n_genes, _ROWS_AT_ONCE // (size * (width + size))):
        products = dosages.products(take_rows(scores.narrow, part))
        gene, variant = joint_hits(products, _rule_of(rule, part), limit * _SCREEN_MARGIN)
        genes.append(gene + part.start)
        variants.append(variant)
    return np.concatenate(genes), np.concatenate(variants)
