"""Clusters genes into bands whose weights have nearly the same shape, or profile, over donors.

The screen bounds the variance xᵀMx of all of a band's genes from one central profile. The closer a
gene is to that profile, the tighter is its bound, and the fewer of its pairs need an exact test.
Costs here are in units of the exact tests of all of one gene's pairs.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices

_TYPICAL_THRESHOLD = 15.0  # χ² on one degree of freedom at p = 1e-4
# The cost of one more band, whose variance is computed for every variant. Chosen by judgement.
_COST_OF_BAND = 0.7
_N_POWER_ITERATIONS = 3


class _Split(NamedTuple):
    """A way to cut a band in two."""

    saving: float  # the cost of the whole, less that of the halves
    halves: list[Indices]  # their genes; empty if no cut saves anything


def cluster_by_profile(weights: Floats, max_bands: int) -> list[Indices]:
    """Return each band's genes, given the weights (genes, donors).

    Bands are split greedily, for as long as a split saves more than the new band costs.
    """
    log_profiles = np.log(weights)
    log_profiles -= log_profiles.mean(axis=1, keepdims=True)
    bands: list[Indices] = [np.arange(len(log_profiles))]
    splits = [_best_split(log_profiles, bands[0])]
    while len(bands) < max_bands:
        best = int(np.argmax([split.saving for split in splits]))
        if splits[best].saving < _COST_OF_BAND:
            break
        halves = splits[best].halves
        bands[best : best + 1] = halves
        splits[best : best + 1] = [_best_split(log_profiles, half) for half in halves]
    return bands


def central_profile(weights: Floats) -> Floats:
    """Return the geometric mean over genes of weights (genes, donors), scaled to a mean of 1."""
    profile = np.exp(np.log(weights).mean(axis=0))
    return profile / profile.mean()


def _gene_costs(log_profiles: Floats) -> Floats:
    """Return the fraction of each gene's null pairs that pass the screen, if these form a band."""
    # The bound is set by the donor in whom the gene falls furthest below the central profile.
    log_slack = -(log_profiles - log_profiles.mean(axis=0)).min(axis=1)
    return special.chdtrc(1, _TYPICAL_THRESHOLD * np.exp(-log_slack))


def _best_split(log_profiles: Floats, genes: Indices) -> _Split:
    """Try three cuts of a band across the direction in which its costliest genes deviate."""
    band_profiles = log_profiles[genes]
    costs = _gene_costs(band_profiles)
    position = _positions_on_costly_axis(band_profiles, costs)
    splits = [_Split(0.0, [])]
    for cut in (0, position.max() / 2, position.min() / 2):
        is_above = position > cut
        if is_above.any() and not is_above.all():
            cost_above = _gene_costs(band_profiles[is_above]).sum()
            cost_below = _gene_costs(band_profiles[~is_above]).sum()
            saving = costs.sum() - cost_above - cost_below
            splits.append(_Split(saving, [genes[is_above], genes[~is_above]]))
    return max(splits, key=lambda split: split.saving)


def _positions_on_costly_axis(log_profiles: Floats, costs: Floats) -> Floats:
    """Project the genes onto their first principal component, with each weighted by its cost."""
    deviations = log_profiles - log_profiles.mean(axis=0)
    axis = deviations[np.argmax(costs)]
    for _ in range(_N_POWER_ITERATIONS):
        axis = (costs * (deviations @ axis)) @ deviations
        axis /= max(np.abs(axis).max(), 1e-300)
    return deviations @ axis
