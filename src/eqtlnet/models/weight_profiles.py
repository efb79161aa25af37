"""Gathers genes whose weights have nearly the same shape over donors."""

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices

_TYPICAL_THRESHOLD = 15.0  # χ² at p = 1e-4
_COST_OF_BAND = 0.7  # in tests of one gene


def similar_profiles(weights: Floats, most: int) -> list[Indices]:
    """Split genes (genes, donors) into bands, for as long as that makes the screen cheaper."""
    logs = np.log(weights)
    logs -= logs.mean(axis=1, keepdims=True)
    bands: list[Indices] = [np.arange(len(logs))]
    splits = [_split(logs, bands[0])]
    while len(bands) < most:
        best = int(np.argmax([gain for gain, _ in splits]))
        if splits[best][0] < _COST_OF_BAND:
            break
        bands[best : best + 1] = halves = splits[best][1]
        splits[best : best + 1] = [_split(logs, half) for half in halves]
    return bands


def central_profile(weights: Floats) -> Floats:
    profile = np.exp(np.log(weights).mean(axis=0))
    return profile / profile.mean()


def _costs(logs: Floats) -> Floats:
    """Return the share of each gene's pairs that a bound from the central profile lets through."""
    slack = -(logs - logs.mean(axis=0)).min(axis=1)
    return special.chdtrc(1, _TYPICAL_THRESHOLD * np.exp(-slack))


def _split(logs: Floats, genes: Indices) -> tuple[float, list[Indices]]:
    """Return the gain from the best cut across the direction of the costliest genes."""
    own = logs[genes]
    costs, apart = _costs(own), own - own.mean(axis=0)
    axis = apart[np.argmax(costs)]
    for _ in range(3):
        axis = (costs * (apart @ axis)) @ apart
        axis /= max(np.abs(axis).max(), 1e-300)
    along = apart @ axis
    options: list[tuple[float, list[Indices]]] = [(0.0, [])]
    for high in (along > 0, along > along.max() / 2, along > along.min() / 2):
        if high.any() and not high.all():
            gain = costs.sum() - _costs(own[high]).sum() - _costs(own[~high]).sum()
            options.append((gain, [genes[high], genes[~high]]))
    return max(options, key=lambda option: option[0])
