"""The effect of a regulator on a target, as the ratio of its instrument's effects on the two."""

import numpy as np

from eqtlnet.arrays import Floats, indices_by_label
from eqtlnet.networks.genes import centre_dosages
from eqtlnet.networks.instruments import Instruments
from eqtlnet.scan.pairs import Associations
from eqtlnet.stats.linalg.basis import orthonormal
from eqtlnet.stats.tail import Z_95, chi2_log_pvalues


def wald_ratios(edges: Associations, instruments: Instruments) -> dict[str, Floats]:
    """Return each edge's effect, its standard error by the delta method, and a 95% interval.

    For bulk samples the ratio equals two-stage least squares. The interval is Fieller's: its ends
    are the roots of a·θ² - 2b·θ + c. ``edges`` have the trans effect as ``beta`` and ``se``, and
    the residual correlation of regulator and target as ``residual_r``.
    """
    cis = instruments.beta[edges.variant]
    cis_se = instruments.se[edges.variant]
    trans = edges.columns["beta"]
    trans_se = edges.columns["se"]
    covariance = edges.columns["residual_r"] * trans_se * cis_se
    effect = trans / cis
    variance = trans_se**2 + (effect * cis_se) ** 2 - 2 * effect * covariance
    a = cis**2 - (Z_95 * cis_se) ** 2
    b = cis * trans - Z_95**2 * covariance
    c = trans**2 - (Z_95 * trans_se) ** 2
    root = np.sqrt((b**2 - a * c).clip(0))
    return {
        "effect": effect,
        "se": np.sqrt(variance.clip(0)) / np.abs(cis),
        "lower": (b - root) / a,
        "upper": (b + root) / a,
    }


def sargan_pvalues(edges: Associations, instruments: Instruments) -> Floats:
    """Test that a regulator's separate signals give the same effect; NaN if it has only one.

    Sargan's statistic is df times the R² of the two-stage residuals on all the signals.
    """
    genes = instruments.genes
    pvalues = np.full(len(edges), np.nan)
    for instrument, rows in indices_by_label(edges.variant).items():
        if instrument not in instruments.signal_dosages:
            continue
        basis = orthonormal(genes.whiten(centre_dosages(instruments.signal_dosages[instrument])).T)
        regulator = genes.residuals[instruments.regulator[instrument]]
        targets = genes.residuals[edges.gene[rows]]
        first_stage = regulator @ basis
        effects = targets @ basis @ first_stage / (first_stage @ first_stage)
        errors = targets - np.outer(effects, regulator)
        r2 = ((errors @ basis) ** 2).sum(axis=1) / np.vecdot(errors, errors)
        statistic = r2 * genes.df[edges.gene[rows]]
        pvalues[rows] = np.exp(chi2_log_pvalues(statistic, max(len(first_stage) - 1, 1)))
    return pvalues
