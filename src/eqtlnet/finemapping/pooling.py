"""One gene in several cohorts, which may share donors, as the cell types of a study do."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_of
from eqtlnet.finemapping.locus import Locus
from eqtlnet.stats.contingency import normal_deviates
from eqtlnet.stats.tail import chi2_log_pvalues

_HETEROGENEOUS_P, _HETEROGENEOUS_I2 = 1e-3, 0.25


@dataclass(frozen=True)
class Part:
    """A cohort's locus on the shared variants, and its donors' numbers among all people.

    ``signs`` turn its effects to the common allele, and ``log_p`` and ``robust`` are its rank test.
    """

    locus: Locus
    people: Indices
    signs: Floats
    robust: Floats
    log_p: Floats


def pool(parts: list[Part]) -> tuple[dict[str, Floats], Callable[[], Locus]]:
    """Return the columns of inverse-variance pooling, and what stacks the cohorts as one locus."""
    beta, se = np.array([part.locus.effects() for part in parts]).swapaxes(0, 1)
    signs, (shares, loads, _) = np.array([part.signs for part in parts]), _loads(parts)
    beta *= signs
    overlap = _overlap(parts, int(np.abs(shares @ (loads * [p.locus.r for p in parts])).argmax()))
    weights = (1 / se) / np.linalg.norm(1 / se, axis=0)  # of z-scores
    excess = (weights * (overlap @ weights)).sum(axis=0)
    precision, z = (se**-2).sum(axis=0), beta / se
    ranked = np.array([np.copysign(normal_deviates(p.log_p), p.robust) for p in parts]) * signs
    stat = (weights * ranked).sum(axis=0) / np.sqrt(excess)
    # Cochran's Q, by generalised least squares.
    inverse = np.linalg.inv(overlap + 1e-6 * np.eye(len(parts)))
    along = inverse @ weights
    fitted = (along * z).sum(axis=0) ** 2 / (along * weights).sum(axis=0)
    q = (z * (inverse @ z)).sum(axis=0) - fitted
    log_p, df = chi2_log_pvalues(stat**2, 1), len(parts) - 1
    q_pvalue, i2 = np.exp(chi2_log_pvalues(q, df)), 1 - df / q.clip(df)
    sizes = [len(part.people) for part in parts]
    columns = {
        "af": np.average([0.5 + p.signs * (p.locus.af - 0.5) for p in parts], 0, sizes),
        "n_cohorts": np.full(len(q), len(parts)),
        "beta": (beta / se**2).sum(axis=0) / precision,
        "se": np.sqrt(excess / precision),
        "stat": stat,
        "pvalue": np.exp(log_p),
        "mlog10p": np.abs(log_p) / np.log(10),
        "cochran_q": q.clip(0),
        "i2": i2,
        "heterogeneity_pvalue": q_pvalue,
        "heterogeneous": (q_pvalue < _HETEROGENEOUS_P) & (i2 > _HETEROGENEOUS_I2),
    }
    # Shared donors add less than new ones.
    return columns, partial(_stacked, parts, float(np.median(excess)))


def _loads(parts: list[Part]) -> tuple[Floats, Floats, Floats]:
    """Weight the cohorts by their noise, so that a coefficient is one effect in all of them."""
    ranks = np.array([part.locus.rank for part in parts])
    shares = np.sqrt(ranks / ranks.sum())
    loads = np.array(
        [part.signs * share / part.locus.unit for part, share in zip(parts, shares, strict=True)]
    )
    unit = 1 / np.linalg.norm(loads, axis=0)
    return shares, loads * unit, unit


def _stacked(parts: list[Part], excess: float) -> Locus:
    (shares, loads, unit), loci = _loads(parts), [part.locus for part in parts]
    starts = offsets_of(np.array([len(each.y) for each in loci]))
    x = np.empty((len(unit), starts[-1]), np.float32)
    for k, each in enumerate(loci):
        np.multiply(each.x, loads[k, :, None].astype(np.float32), x[:, starts[k] : starts[k + 1]])
    return Locus(
        loci[0].variants,
        loci[0].af,
        x,
        np.concatenate([each.y * share for each, share in zip(loci, shares, strict=True)]),
        shares @ (loads * [each.r for each in loci]),
        np.sqrt(1.5 + np.arange(len(loci))) @ (loads * [each.key for each in loci]),
        unit,
        round(sum(each.rank for each in loci) / max(excess, 1)),
    )


def _overlap(parts: list[Part], lead: int) -> Floats:
    """Return the correlation of the cohorts' z-scores, from the residuals of shared donors."""
    residuals = np.zeros((len(parts), 1 + max(part.people.max() for part in parts)))
    for row, part in zip(residuals, parts, strict=True):
        row[part.people] = part.locus.y - part.locus.r[lead] * part.locus.x[lead]
    residuals /= np.linalg.norm(residuals, axis=1, keepdims=True).clip(1e-12)
    return residuals @ residuals.T
