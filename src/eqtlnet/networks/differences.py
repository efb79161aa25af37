"""Compares two cohorts' networks: how well their edges agree, and whether one effect differs."""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.finemapping.locus import Locus
from eqtlnet.stats.tail import chi2_log_pvalues

_MIN_EDGES_FOR_SLOPE = 3  # a line fits any two points


def edge_agreement(
    effects: Floats, other_effects: Floats, *, n_edges: int, n_other_edges: int
) -> dict[str, float]:
    """Return columns of ``edge_agreement``, from the effects of the edges that both networks have.

    A statistic is left out if too few edges are shared to define it.
    """
    n_shared = len(effects)
    columns: dict[str, float] = {
        "n_edges": n_edges,
        "n_other_edges": n_other_edges,
        "n_shared": n_shared,
    }
    if n_shared:
        columns["overlap"] = n_shared / min(n_edges, n_other_edges)
        columns["opposite_sign"] = float(np.mean(effects * other_effects < 0))
    if n_shared >= _MIN_EDGES_FOR_SLOPE and np.ptp(effects) and np.ptp(other_effects):
        slope = np.polyfit(effects, other_effects, 1)[0]
        columns["r"] = np.corrcoef(effects, other_effects)[0, 1]
        columns["slope"] = slope
        columns["scale"] = 1 / slope if 0 < slope < 1 else slope
    return columns


class EffectEstimate(NamedTuple):
    """An effect in one cohort, with residuals that give its covariance with another cohort's."""

    effect: float
    se: float
    residuals: Floats  # of unit length, by sample of the study; 0 for a sample that was not used

    @classmethod
    def from_locus(cls, locus: Locus, samples: Indices, n_samples: int) -> "EffectEstimate":
        """Return the effect of a locus's only variant, whose donors are the study's ``samples``."""
        r = locus.r[0]
        residuals = np.zeros(n_samples)
        residuals[samples] = (locus.y - r * locus.x[0]) / np.sqrt(1 - r**2)
        beta, se = locus.effects()
        return cls(beta[0], se[0], residuals)


def total_effect(cis: EffectEstimate, trans: EffectEstimate) -> EffectEstimate:
    """Return the Wald ratio of an instrument's effects on a target and on its regulator.

    By the delta method, its error is (trans error - ratio · cis error) / cis effect.
    """
    ratio = trans.effect / cis.effect
    errors = (trans.se * trans.residuals - ratio * cis.se * cis.residuals) / cis.effect
    se = float(np.linalg.norm(errors))
    return EffectEstimate(ratio, se, errors / se)


def difference_pvalue(
    first: EffectEstimate, second: EffectEstimate, first_shared: Indices, second_shared: Indices
) -> float:
    """Test whether two cohorts' effects differ, by a Wald test that allows for shared donors.

    ``first_shared`` and ``second_shared`` are those donors' samples in each study, in one order.
    """
    correlation = first.residuals[first_shared] @ second.residuals[second_shared]
    variance = first.se**2 + second.se**2 - 2 * first.se * second.se * correlation
    chi2 = (first.effect - second.effect) ** 2 / max(float(variance), 1e-300)
    return np.exp(chi2_log_pvalues(np.array(chi2), 1)).item()
