"""Makes a GWAS's effects and errors from the columns that it has, and checks that they agree."""

import numpy as np
import pandas as pd
from scipy import special

from eqtlnet.arrays import Floats
from eqtlnet.errors import InputError

_Z_95 = 1.959964
_FEWEST_TO_JUDGE = 10
# Genomic control, saddlepoints and rounding move a z-score by less than this, in most rows.
_Z_TOLERANCE = 0.3
_Z_RELATIVE_TOLERANCE = 0.3
_MOST_DISAGREEING = 0.2


def log_pvalues(texts: pd.Series, numbers: Floats) -> Floats:
    """Return ln p, taking from the text those p-values that are too small for a float."""
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(numbers)
        underflows = numbers == 0
        parts = texts[underflows].astype(str).str.extract(r"^\s*([\d.]+)[eE](-\d+)\s*$")
        mantissa, exponent = parts.to_numpy(float).T
        logs[underflows] = np.where(mantissa > 0, np.log(mantissa) + exponent * np.log(10), -np.inf)
    return logs


def _are_ratios(betas: pd.Series) -> bool:
    """Tell whether effects are really odds ratios: none negative, and centred on 1."""
    betas = betas.dropna()
    return len(betas) >= _FEWEST_TO_JUDGE and betas.min() > 0 and 0.8 < betas.median() < 1.25


def with_effects(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """Complete ``beta`` and ``se`` row by row, and mark the rows that have only a p-value of 0.

    ``rows`` has the numeric columns of a GWAS file, and ``log_p`` in place of its p-values.
    """
    if (rows["ratio"] < 0).any():
        raise InputError(f"{source}: has negative odds ratios; name a column of their logs beta")
    if _are_ratios(rows["beta"]):
        raise InputError(
            f"{source}: its effects are all positive and centre on 1, as odds ratios do; name that "
            "column OR, beside the standard error of its log"
        )
    with np.errstate(all="ignore"):
        beta = rows["beta"].fillna(np.log(rows["ratio"]))
        z_of_p = -special.ndtri_exp(rows["log_p"] - np.log(2))
        _require_agreement(np.abs(beta / rows["se"]), z_of_p, source)
        # An interval is of the odds ratio where there is one.
        lower, upper = rows["lower"], rows["upper"]
        width = (upper - lower).mask(rows["ratio"].notna(), np.log(upper / lower))
        se = rows["se"].fillna(np.abs(beta / rows["stat"]))
        se = se.fillna(np.abs(beta / z_of_p.where(z_of_p < np.inf)))
        se = se.fillna(width / (2 * _Z_95))
    has_zero_p = se.isna() & beta.notna() & (z_of_p == np.inf)
    return rows.assign(beta=beta, se=se, has_zero_p=has_zero_p)


def _require_agreement(z: pd.Series, z_of_p: pd.Series, source: str) -> None:
    is_known = np.isfinite(z) & np.isfinite(z_of_p)
    tolerance = _Z_TOLERANCE + _Z_RELATIVE_TOLERANCE * z_of_p
    n_disagreeing = int((is_known & ((z - z_of_p).abs() > tolerance)).sum())
    if is_known.sum() >= _FEWEST_TO_JUDGE and n_disagreeing > _MOST_DISAGREEING * is_known.sum():
        raise InputError(
            f"{source}: its p-values contradict its effects and standard errors, in "
            f"{n_disagreeing:,} of {is_known.sum():,} rows read; check what each column holds"
        )
