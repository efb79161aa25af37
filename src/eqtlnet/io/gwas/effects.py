"""Derives a GWAS's effects and standard errors from its columns, and checks that these agree."""

import numpy as np
import pandas as pd
from scipy import special

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError
from eqtlnet.stats.tail import Z_95

# The constants below decide only whether a file is refused. They were chosen by judgement, to catch
# a mislabelled column without refusing a sound file. Fewer rows than this are not judged.
_MIN_ROWS_TO_JUDGE = 10
# Effects that are all positive, with a median between these, are taken for odds ratios.
_MIN_MEDIAN_RATIO = 0.8
_MAX_MEDIAN_RATIO = 1.25
# Genomic control, saddlepoint approximations and rounding move most z-scores by less than this.
_Z_ABSOLUTE_TOLERANCE = 0.3
_Z_RELATIVE_TOLERANCE = 0.3
_MAX_DISAGREEING_FRACTION = 0.2


def log_pvalues(texts: pd.Series, pvalues: Floats) -> Floats:
    """Return ln p. A p-value that is too small for a float, as 1e-400 is, is read from its text."""
    with np.errstate(divide="ignore", invalid="ignore"):
        log_p = np.log(pvalues)
        is_zero = pvalues == 0
        parts = texts[is_zero].astype(str).str.extract(r"^\s*([\d.]+)[eE](-\d+)\s*$")
        mantissa, exponent = parts.to_numpy(float).T
        log_p[is_zero] = np.where(mantissa > 0, np.log(mantissa) + exponent * np.log(10), -np.inf)
    return log_p


def complete_effects(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Fill in each row's ``beta`` and ``se`` from its other columns, where they are missing.

    ``rows`` has every numeric column of a GWAS file, and ln p as ``log_p``. The effect can come
    from an odds ratio. The standard error comes from the test statistic, or else the p-value, or
    else the confidence interval. The new column ``has_zero_p`` marks the rows that get no standard
    error because their p-value is 0.
    """
    if (rows["ratio"] < 0).any():
        raise InputError(f"{source}: has negative odds ratios; name a column of their logs beta")
    if _look_like_odds_ratios(rows["beta"]):
        raise InputError(
            f"{source}: its effects are all positive and centre on 1, as odds ratios do; name that "
            "column OR, beside the standard error of its log"
        )
    with np.errstate(all="ignore"):
        beta = rows["beta"].fillna(np.log(rows["ratio"]))
        z_from_p = -special.ndtri_exp(rows["log_p"] - np.log(2))
        _require_agreement(np.abs(beta / rows["se"]), z_from_p, source)
        # Where a row has an odds ratio, its confidence interval is of that ratio.
        log_width = np.log(rows["upper"] / rows["lower"])
        interval_width = (rows["upper"] - rows["lower"]).mask(rows["ratio"].notna(), log_width)
        se = rows["se"].fillna(np.abs(beta / rows["stat"]))
        se = se.fillna(np.abs(beta / z_from_p.where(z_from_p < np.inf)))
        se = se.fillna(interval_width / (2 * Z_95))
    has_zero_p = se.isna() & beta.notna() & (z_from_p == np.inf)
    return rows.assign(beta=beta, se=se, has_zero_p=has_zero_p)


def _look_like_odds_ratios(betas: pd.Series) -> bool:
    """Tell whether effects are really odds ratios: all positive, and centred on 1."""
    betas = betas.dropna()
    if len(betas) < _MIN_ROWS_TO_JUDGE:
        return False
    return betas.min() > 0 and _MIN_MEDIAN_RATIO < betas.median() < _MAX_MEDIAN_RATIO


def _require_agreement(z_from_se: pd.Series, z_from_p: pd.Series, source: str) -> None:
    """Refuse a file in which |beta / se| is often far from the z-score that its p-value implies."""
    has_both = np.isfinite(z_from_se) & np.isfinite(z_from_p)
    tolerance = _Z_ABSOLUTE_TOLERANCE + _Z_RELATIVE_TOLERANCE * z_from_p
    n_compared = has_both.sum()
    n_disagreeing = int((has_both & ((z_from_se - z_from_p).abs() > tolerance)).sum())
    if n_compared >= _MIN_ROWS_TO_JUDGE and n_disagreeing > _MAX_DISAGREEING_FRACTION * n_compared:
        raise InputError(
            f"{source}: its p-values contradict its effects and standard errors, in "
            f"{n_disagreeing:,} of {n_compared:,} rows read; check what each column holds"
        )
