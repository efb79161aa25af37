"""Describes how eQTLs change with the states: in each cell, and as a profile for clustering.

Both follow Nathan et al. (2022). A variant's effects are its main effect, and then its interaction
with each state.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.tail import chi2_log_pvalues

_FAMILYWISE_ALPHA = 0.05  # as in the paper


def cell_contrasts(states: Floats) -> Floats:
    """Return the row (1, s) of each cell, for states s given as (cells, states)."""
    return np.insert(states, 0, 1, axis=1)


def effects_in_cells(
    contrasts: Floats, effects: Floats, covariance: Floats
) -> tuple[Floats, Floats]:
    """Return one variant's effect in each cell, and the standard error of that effect.

    With a cell's contrast c, effects b and their covariance V, these are cᵀb and √(cᵀVc).
    """
    return contrasts @ effects, np.sqrt(np.vecdot(contrasts @ covariance, contrasts))


def count_significant_states(effects: Floats, variances: Floats) -> Indices:
    """Count each gene's interactions whose Wald test passes Bonferroni's correction.

    Both arrays are (genes, 1 + states). The correction is for all genes and states together.
    """
    wald_chi2 = effects**2 / variances
    log_p = chi2_log_pvalues(wald_chi2[:, 1:], 1)
    return (log_p < np.log(_FAMILYWISE_ALPHA / log_p.size)).sum(axis=1)


def interaction_profiles(effects: Floats) -> Floats:
    """Return each gene's interactions, signed by its main effect and scaled to a largest of ±1.

    ``effects`` are (genes, 1 + states). A positive entry then says that the state strengthens the
    eQTL, whichever allele is alt.
    """
    profiles = effects[:, 1:] * np.copysign(1, effects[:, :1])
    profiles /= np.abs(profiles).max(axis=1, keepdims=True)
    return profiles
