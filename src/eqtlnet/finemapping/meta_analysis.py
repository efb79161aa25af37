"""Fixed-effect meta-analysis of one gene in several cohorts.

Cohorts may share donors, as the cell types of one study do. Their z-scores are then correlated, and
standard errors and tests allow for that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_from_sizes
from eqtlnet.finemapping.locus import Locus
from eqtlnet.stats.contingency import abs_z_scores
from eqtlnet.stats.tail import chi2_log_pvalues

# A variant is flagged if it passes both: the p-value alone would flag trivial differences in large
# cohorts. They were chosen by judgement, and affect only that flag.
_HETEROGENEITY_P = 1e-3
_HETEROGENEITY_I2 = 0.25


@dataclass(frozen=True)
class CohortLocus:
    """One cohort's data for a gene, on the variants that all cohorts share.

    Attributes
    ----------
    donor_indices
        The index of each of the cohort's donors among the donors of all cohorts.
    allele_signs
        For each variant, -1 if the cohort's alt is not the pooled effect allele, and otherwise 1.
    rank_r, log_p
        Each variant's correlation with ranked expression, and ln p of that test.
    """

    locus: Locus
    donor_indices: Indices
    allele_signs: Floats
    rank_r: Floats
    log_p: Floats


class _Scaling(NamedTuple):
    """Factors that stack the cohorts' loci so that a coefficient is one effect in all of them."""

    y: Floats  # (cohorts,), for expression
    x: Floats  # (cohorts, variants), for genotypes
    effect_scale: Floats  # (variants,), the effect per copy that a coefficient of 1 then stands for


def meta_analyse(cohorts: list[CohortLocus]) -> tuple[dict[str, Floats], Callable[[], Locus]]:
    """Pool the cohorts' effects by inverse variance, and their rank tests as a weighted z-score.

    Returns
    -------
    columns
        Those of the pooled table, with an entry per variant.
    stack
        A function that builds one locus from all cohorts, for a gene that is to be fine-mapped.
    """
    beta, se = np.array([cohort.locus.effects() for cohort in cohorts]).swapaxes(0, 1)
    signs = np.array([cohort.allele_signs for cohort in cohorts])
    beta *= signs
    lead = int(np.abs(_stacked_r(cohorts, _scaling(cohorts))).argmax())
    z_correlation = _z_correlation(cohorts, lead)
    z_weights = (1 / se) / np.linalg.norm(1 / se, axis=0)
    # The variance of the pooled z-score, which is 1 if no donor is shared.
    inflation = (z_weights * (z_correlation @ z_weights)).sum(axis=0)
    precision = (se**-2).sum(axis=0)

    rank_z = [np.copysign(abs_z_scores(cohort.log_p), cohort.rank_r) for cohort in cohorts]
    stat = (z_weights * (np.array(rank_z) * signs)).sum(axis=0) / np.sqrt(inflation)
    log_p = chi2_log_pvalues(stat**2, 1)
    aligned_af = [0.5 + cohort.allele_signs * (cohort.locus.af - 0.5) for cohort in cohorts]
    columns = {
        "af": np.average(
            aligned_af, axis=0, weights=[len(cohort.donor_indices) for cohort in cohorts]
        ),
        "n_cohorts": np.full(len(stat), len(cohorts)),
        "beta": (beta / se**2).sum(axis=0) / precision,
        "se": np.sqrt(inflation / precision),
        "stat": stat,
        "pvalue": np.exp(log_p),
        "mlog10p": np.abs(log_p) / np.log(10),
        **_heterogeneity(beta / se, z_weights, z_correlation),
    }
    return columns, partial(_stack, cohorts, float(np.median(inflation)))


def _heterogeneity(z: Floats, z_weights: Floats, z_correlation: Floats) -> dict[str, Floats]:
    """Return Cochran's Q by generalised least squares, and I². ``z`` is (cohorts, variants)."""
    inverse = np.linalg.inv(z_correlation + 1e-6 * np.eye(len(z)))
    gls_weights = inverse @ z_weights
    explained = (gls_weights * z).sum(axis=0) ** 2 / (gls_weights * z_weights).sum(axis=0)
    cochran_q = (z * (inverse @ z)).sum(axis=0) - explained
    df = len(z) - 1
    pvalue = np.exp(chi2_log_pvalues(cochran_q, df))
    i2 = 1 - df / cochran_q.clip(df)
    return {
        "cochran_q": cochran_q.clip(0),
        "i2": i2,
        "heterogeneity_pvalue": pvalue,
        "heterogeneous": (pvalue < _HETEROGENEITY_P) & (i2 > _HETEROGENEITY_I2),
    }


def _scaling(cohorts: list[CohortLocus]) -> _Scaling:
    """Weight the cohorts by their noise, keeping the stacked vectors at unit length."""
    ranks = np.array([cohort.locus.rank for cohort in cohorts])
    y_factors = np.sqrt(ranks / ranks.sum())
    x_factors = np.array(
        [
            cohort.allele_signs * factor / cohort.locus.effect_scale
            for cohort, factor in zip(cohorts, y_factors, strict=True)
        ]
    )
    effect_scale = 1 / np.linalg.norm(x_factors, axis=0)
    return _Scaling(y_factors, x_factors * effect_scale, effect_scale)


def _stacked_r(cohorts: list[CohortLocus], scaling: _Scaling) -> Floats:
    """Return each variant's correlation with expression in the stacked cohorts."""
    return scaling.y @ (scaling.x * [cohort.locus.r for cohort in cohorts])


def _stack(cohorts: list[CohortLocus], inflation: float) -> Locus:
    """Return one locus whose donors are those of all cohorts, side by side."""
    scaling = _scaling(cohorts)
    loci = [cohort.locus for cohort in cohorts]
    starts = offsets_from_sizes(np.array([len(locus.y) for locus in loci]))
    x = np.empty((len(scaling.effect_scale), starts[-1]), np.float32)
    for k, locus in enumerate(loci):
        factors = scaling.x[k, :, None].astype(np.float32)
        np.multiply(locus.x, factors, out=x[:, starts[k] : starts[k + 1]])
    y_parts = [locus.y * factor for locus, factor in zip(loci, scaling.y, strict=True)]
    # Unequal, irrational weights keep one cohort's fingerprint from cancelling another's.
    fingerprint_weights = np.sqrt(1.5 + np.arange(len(loci)))
    # Shared donors add less information than new ones.
    effective_rank = round(sum(locus.rank for locus in loci) / max(inflation, 1))
    return Locus(
        variants=loci[0].variants,
        af=loci[0].af,
        x=x,
        y=np.concatenate(y_parts),
        r=_stacked_r(cohorts, scaling),
        fingerprint=fingerprint_weights @ (scaling.x * [locus.fingerprint for locus in loci]),
        effect_scale=scaling.effect_scale,
        rank=effective_rank,
    )


def _z_correlation(cohorts: list[CohortLocus], lead: int) -> Floats:
    """Estimate the correlation of cohorts' z-scores from shared donors' residuals at the lead."""
    n_donors = 1 + max(cohort.donor_indices.max() for cohort in cohorts)
    residuals = np.zeros((len(cohorts), n_donors))
    for row, cohort in zip(residuals, cohorts, strict=True):
        locus = cohort.locus
        row[cohort.donor_indices] = locus.y - locus.r[lead] * locus.x[lead]
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-12)
    return residuals @ residuals.T
