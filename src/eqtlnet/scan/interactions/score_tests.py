"""Turns solved systems into effects and p-values, for the default method and for airqtl's."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from scipy import special

from eqtlnet.arrays import Array, Floats, Indices, chunk_slices, take_rows
from eqtlnet.models.interaction.design import SlopeDesign
from eqtlnet.models.interaction.reduced import GeneInteractionScores
from eqtlnet.models.interaction.scores import MultiEffectScores, ScoreCalibration
from eqtlnet.models.scores.donor_scores import GeneScores
from eqtlnet.scan.interactions.products import DosageCodings
from eqtlnet.scan.interactions.systems import (
    MAX_EXPLAINED,
    JointCalibration,
    Solution,
    joint_hits,
    solve,
)
from eqtlnet.scan.variants import carrier_dosages
from eqtlnet.stats.null_beta import NullBeta
from eqtlnet.stats.tail import chi2_log_pvalues, critical_r2, log_pvalues

PAIR_STATUSES = ("ok", "not_estimable", "not_converged")

# The default method's two kinds of score: on the scale of expression, and from ranks.
_RAW = 0
_ROBUST = 1

# The trans screen is in float32, so its limit is lowered to this fraction. Chosen by judgement:
# a lower one only sends more pairs to the exact test.
_SCREEN_MARGIN = 0.98
_SCREEN_ROWS_AT_ONCE = 1000
_TINY_LOG_PVALUE = -600  # below this, p is too near underflow to be turned into an r²


@dataclass(frozen=True)
class PairTests:
    """The interaction tests of one gene with some variants.

    Attributes
    ----------
    status
        (pairs,): an index into `PAIR_STATUSES`.
    states, joint
        The tests of single states, as arrays (states, pairs), and of all states together, as
        arrays (pairs,). The keys are output columns, except that a p-value is held as its
        logarithm, with ``log_`` before its name.
    """

    status: Indices
    states: dict[str, Array]
    joint: dict[str, Array]


@dataclass(frozen=True)
class StateUnits:
    """How the states were standardised: the model sees ``(value - origin) / unit``."""

    origin: Floats
    unit: Floats

    @property
    def to_user_units(self) -> Floats:
        """The matrix that turns a main effect and interactions into those of the raw states."""
        conversion = np.diag(np.append(1, 1 / self.unit))
        conversion[0, 1:] = -self.origin / self.unit
        return conversion


class InteractionTester(Protocol):
    """Tests variants for interactions in a few genes, which are numbered from 0.

    ``dosages`` are centred, (variants, donors), and ``af`` holds their frequencies of ``alt``.
    """

    def test(self, gene: int, dosages: Floats, af: Floats) -> PairTests:
        """Test variants in one gene."""

    def estimates(self, gene: int, dosage: Floats) -> tuple[Floats, Floats]:
        """Return one variant's main effect and interactions, and their covariance."""

    def hits(self, dosages: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        """Return the genes and variants of pairs that include all with a smaller joint p-value."""


class _PartialCorrelations(NamedTuple):
    """How strong each of a variant's n effects is, given the others."""

    r2: Floats  # (kinds, n, variants), calibrated
    unexplained: Floats  # (kinds, n, variants): the fraction of variance left by the main effect
    variances: Floats  # (n, variants): of the estimates under the model; NaN if not estimable


class RandomSlopeTester:
    """The default tester: score tests, with random slopes, on the donors' degrees of freedom.

    A variant's effects are its main effect and then an interaction per state. Effects and errors
    come from the raw scores, and p-values from the robust ones.
    """

    def __init__(
        self,
        scores: MultiEffectScores,
        calibration: ScoreCalibration,
        design: SlopeDesign,
        units: StateUnits,
    ) -> None:
        self._scores = scores
        self._calibration = calibration
        self._rank = design.rank
        self._units = StateUnits(units.origin + design.centre * units.unit, units.unit)
        self._n_states = len(units.unit)
        self._joint_calibration = JointCalibration(
            axes=calibration.axes,
            scales=calibration.axis_scales,
            between_donors=calibration.level_fraction,
            r2_per_chi2=1 / (calibration.main_scale * design.rank),
        )
        self._df = design.rank - 1
        # The main effect takes a degree of freedom only from a state that donors' levels inform.
        if not design.is_cell_level.all():
            self._df -= 1
        self._joint_df = self._df + 1 - self._n_states

    def test(self, gene: int, dosages: Floats, af: Floats) -> PairTests:
        """Test variants in one gene: each state, all states, the main effect, and all effects."""
        solution = self._solve(gene, dosages)
        with np.errstate(divide="ignore", invalid="ignore"):
            partial = self._partial_correlations(gene, solution)
            se_factors = self._se_factors(gene, partial)
            state_columns = self._state_columns(gene, solution, partial, se_factors)
            joint_columns = self._joint_columns(gene, solution, partial, se_factors)
        return PairTests(_statuses(solution), state_columns, joint_columns)

    def estimates(self, gene: int, dosage: Floats) -> tuple[Floats, Floats]:
        """Return one variant's main effect and interactions, and their covariance."""
        solution = self._solve(gene, dosage[None])
        conversion = self._units.to_user_units
        se_factors = self._se_factors(gene, self._partial_correlations(gene, solution))
        scaled_conversion = conversion * se_factors.T
        effects = conversion @ solution.effects[_RAW, :, 0]
        covariance = scaled_conversion @ solution.covariance[..., 0] @ scaled_conversion.T
        return effects, covariance

    def hits(self, dosages: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        """Return the genes and variants of pairs that include all with a smaller joint p-value."""
        min_chi2 = self._rank * critical_r2(pvalue, self._joint_df, self._n_states)
        codings = DosageCodings(dosages, None, np.float32)
        return _screen(self._scores, self._joint_calibration, codings, min_chi2)

    def reduce_gene(self, gene: int, dosage: Floats, log_pvalue: float) -> GeneInteractionScores:
        """Reduce a gene to plain donor scores, so that later steps can fine-map its interaction.

        The scores are those of the mix of states along which one variant's effect changes.
        ``log_pvalue`` is that variant's joint test.
        """
        direction = self._solve(gene, dosage[None]).effects[_RAW, 1:, 0]
        per_unit = direction / self._units.unit
        signed_norm = np.copysign(np.linalg.norm(per_unit), per_unit[np.abs(per_unit).argmax()])
        # An effect of 1 is then a change of 1 per unit of the state.
        reduced_gene = GeneInteractionScores.from_direction(
            self._scores, gene, direction / signed_norm
        )
        score_set = reduced_gene.score_set(0)
        df = score_set.scores.df
        if self._n_states == 1 or log_pvalue < _TINY_LOG_PVALUE or df < 1:
            return reduced_gene

        # The mix was fitted to this variant, which must not come out stronger than its joint test.
        gene_scores = GeneScores(score_set.scores, 0)
        donors = score_set.donors
        white_dosage = gene_scores.whiten(dosage[None, donors] - dosage[donors].mean())[0]
        r2 = (white_dosage @ gene_scores.residuals) ** 2 / (white_dosage @ white_dosage)
        variance_inflation = max(1, r2 / critical_r2(np.exp(log_pvalue), df))
        return replace(reduced_gene, variance_inflation=variance_inflation)

    def _solve(self, gene: int, dosages: Floats) -> Solution:
        return _solve_one_gene(self._scores, self._joint_calibration, gene, dosages, None)

    def _partial_correlations(self, gene: int, solution: Solution) -> _PartialCorrelations:
        """Turn each effect's χ² into an r², on the scale that random variants show."""
        scale = self._calibration.effect_scales[gene, :, :, None] * self._rank
        between_donors = np.append(0, self._calibration.level_fraction[gene])[:, None]
        main_r2 = np.minimum(solution.conditioning_chi2[:, None] / scale[:, :1], MAX_EXPLAINED)
        unexplained = 1 - between_donors * main_r2
        diagonal = np.einsum("kkv->kv", solution.covariance)
        variances = np.where(solution.is_estimable, diagonal, np.nan)
        r2 = self._cap_r2(solution.effects**2 / (variances * scale * unexplained))
        return _PartialCorrelations(r2, unexplained, variances)

    def _se_factors(self, gene: int, partial: _PartialCorrelations) -> Floats:
        """Return the ratios (n, variants) of the standard errors to the model's under the null."""
        scale = self._calibration.effect_scales[gene, _RAW, :, None] * (self._rank / self._df)
        explained = np.minimum(partial.r2[_RAW], MAX_EXPLAINED)
        return np.sqrt(scale * partial.unexplained[_RAW] * (1 - explained))

    def _state_columns(
        self, gene: int, solution: Solution, partial: _PartialCorrelations, se_factors: Floats
    ) -> dict[str, Array]:
        """Test each state's interaction given all other effects, and given the main effect only."""
        df = self._df
        unit = self._units.unit[:, None]
        r2 = partial.r2[_ROBUST, 1:]
        marginal_scale = self._calibration.single_state_scales[gene, :, None] * self._rank
        marginal_r2 = solution.marginal_chi2 / (marginal_scale * partial.unexplained[_ROBUST, 1:])
        return {
            "beta": solution.effects[_RAW, 1:] / unit,
            "se": se_factors[1:] * np.sqrt(partial.variances[1:]) / unit,
            "stat": np.copysign(np.sqrt(df * r2 / (1 - r2)), solution.effects[_ROBUST, 1:]),
            "df": np.array(float(df)),
            "log_pvalue": log_pvalues(r2, df),
            "log_alone_pvalue": log_pvalues(self._cap_r2(marginal_r2), df),
        }

    def _joint_columns(
        self, gene: int, solution: Solution, partial: _PartialCorrelations, se_factors: Floats
    ) -> dict[str, Array]:
        """Test all interactions together, the main effect alone, and both together."""
        rank = self._rank
        n_states = self._n_states
        # The main effect is reported where the user's states are all zero.
        main_contrast = self._units.to_user_units[0]
        scaled_contrast = main_contrast[:, None] * se_factors
        covariance_with_main = np.einsum("abv,bv->av", solution.covariance, scaled_contrast)
        main_variance = np.einsum("av,av->v", scaled_contrast, covariance_with_main)

        main_scale = self._calibration.main_scale[gene] * rank
        main_r2 = self._cap_r2(solution.conditioning_chi2[_ROBUST] / main_scale)
        joint_r2 = self._cap_r2(solution.joint_chi2 / rank)
        total_r2 = self._cap_r2(main_r2 + joint_r2 * partial.unexplained[_ROBUST, 1:].mean(axis=0))
        return {
            "stat": joint_r2 / (1 - joint_r2) * (self._joint_df / n_states),
            "df": np.array(float(self._joint_df)),
            "log_pvalue": log_pvalues(joint_r2, self._joint_df, n_states),
            "main_beta": main_contrast @ solution.effects[_RAW],
            "main_se": np.sqrt(main_variance),
            "log_main_pvalue": log_pvalues(main_r2, rank - 1),
            "log_total_pvalue": log_pvalues(total_r2, rank - 1 - n_states, 1 + n_states),
        }

    def _cap_r2(self, r2: Floats) -> Floats:
        """Keep r² under 1, which it can pass since the calibration is for a typical variant."""
        return np.minimum(r2, 1 - 1 / self._rank)


class QuadraticTester:
    """airqtl's tester: χ² tests in a model with the products of all pairs of covariates.

    ``nulls`` calibrate each gene's p-values: the first those of single states, and the second
    those of the joint test. Without them, p-values are left raw.
    """

    def __init__(
        self, scores: MultiEffectScores, units: StateUnits, nulls: tuple[NullBeta, NullBeta] | None
    ) -> None:
        self._scores = scores
        self._unit = units.unit[:, None]
        self._n_states = len(units.unit)
        self._state_null: NullBeta | None = None
        self._joint_null: NullBeta | None = None
        if nulls is not None:
            self._state_null, self._joint_null = nulls
        # This calibration changes nothing, so the joint statistic is the model's plain χ².
        n_genes = len(scores.scores)
        self._joint_calibration = JointCalibration(
            axes=np.tile(np.eye(self._n_states), (n_genes, 1, 1)),
            scales=np.ones((n_genes, self._n_states)),
            between_donors=np.zeros((n_genes, self._n_states)),
            r2_per_chi2=np.zeros(n_genes),
        )

    def test(self, gene: int, dosages: Floats, af: Floats) -> PairTests:
        """Test variants in one gene: each state, and all states together."""
        n_states = self._n_states
        solution = _solve_one_gene(
            self._scores, self._joint_calibration, gene, dosages, carrier_dosages(dosages, af)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            se = np.sqrt(np.einsum("kkv->kv", solution.covariance)[-n_states:])
            z = solution.effects[0, -n_states:] / se
            state_columns = {"beta": z * se / self._unit, "se": se / self._unit, "stat": z}
            state_log_p = chi2_log_pvalues(z**2, 1)
        state_columns |= _calibrated_columns(self._state_null, gene, state_log_p)

        joint_log_p = chi2_log_pvalues(solution.joint_chi2, n_states)
        joint_columns = {"stat": solution.joint_chi2 / n_states}
        joint_columns |= _calibrated_columns(self._joint_null, gene, joint_log_p)
        return PairTests(_statuses(solution), state_columns, joint_columns)

    def estimates(self, gene: int, dosage: Floats) -> tuple[Floats, Floats]:
        """Return NaNs, since in this model the main effect depends on every covariate."""
        n_effects = 1 + self._n_states
        return np.full(n_effects, np.nan), np.full((n_effects, n_effects), np.nan)

    def hits(self, dosages: Floats, af: Floats, pvalue: float) -> tuple[Indices, Indices]:
        """Return the genes and variants of pairs that include all with a smaller joint p-value."""
        raw_pvalue = pvalue
        if self._joint_null is not None:
            raw_pvalue = self._joint_null.quantiles(pvalue).max()
        min_chi2 = special.chdtri(self._n_states, raw_pvalue)
        codings = DosageCodings(dosages, carrier_dosages(dosages, af), np.float32)
        return _screen(self._scores, self._joint_calibration, codings, min_chi2)


def _calibrated_columns(null: NullBeta | None, gene: int, raw_log_p: Floats) -> dict[str, Array]:
    """Return the columns of a χ² test's raw p-values, and of the same calibrated by ``null``."""
    log_p = raw_log_p if null is None else null.log_cdf(gene, raw_log_p)
    return {"log_raw_pvalue": raw_log_p, "df": np.array(np.inf), "log_pvalue": log_p}


def _statuses(solution: Solution) -> Indices:
    """Return each variant's index into `PAIR_STATUSES`: 0 if it is estimable, and 1 if not."""
    return (~solution.is_estimable).astype(np.int8)


def _solve_one_gene(
    scores: MultiEffectScores,
    calibration: JointCalibration,
    gene: int,
    dosages: Floats,
    carriers: Floats | None,
) -> Solution:
    """Solve the variants' systems for one of the genes in ``scores``."""
    rows = slice(gene, gene + 1)
    return solve(take_rows(scores, rows), calibration.take(rows), dosages, carriers)


def _screen(
    scores: MultiEffectScores,
    calibration: JointCalibration,
    codings: DosageCodings,
    min_chi2: float,
) -> tuple[Indices, Indices]:
    """Return the genes and variants of the pairs whose joint χ², in float32, nears ``min_chi2``."""
    n_genes, n_effects, n_covariates, _ = scores.for_screening.explained.shape
    rows_per_gene = n_effects * (n_covariates + n_effects)
    genes = []
    variants = []
    for part in chunk_slices(n_genes, _SCREEN_ROWS_AT_ONCE // rows_per_gene):
        products = codings.multiply(take_rows(scores.for_screening, part))
        gene, variant = joint_hits(products, calibration.take(part), min_chi2 * _SCREEN_MARGIN)
        genes.append(gene + part.start)
        variants.append(variant)
    return np.concatenate(genes), np.concatenate(variants)
