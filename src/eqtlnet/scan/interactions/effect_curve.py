"""A variant's fitted effect as a function of one cell state.

A variant's effects are its main effect, and then its interaction with each state.
"""

from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.scan.interactions.lead_effects import effects_in_cells

# A continuous state is followed over the central 95% of its cells, so as not to extrapolate.
_STATE_QUANTILES = [0.025, 0.975]
_N_POINTS = 50


class EffectCurve(NamedTuple):
    """A variant's effect and its standard error, at each of some values of a state."""

    value: Floats
    beta: Floats
    se: Floats


def strongest_state(effects: Floats, covariance: Floats) -> int:
    """Return the index of the state whose interaction has the largest Wald statistic."""
    wald_statistics = effects**2 / np.diag(covariance)
    return int(np.argmax(wald_statistics[1:]))


def effect_curve(
    effects: Floats, covariance: Floats, states: Floats, state_names: list[str], state_index: int
) -> EffectCurve:
    """Return the effect along one of the states (cells, states), with the others at their means.

    If the state is a level of a category, the category's other levels are set to 0 instead. A state
    with two values is evaluated at those alone.
    """
    values = np.unique(states[:, state_index])
    if len(values) != 2:
        low, high = np.quantile(states[:, state_index], _STATE_QUANTILES)
        values = np.linspace(low, high, _N_POINTS)
    contrasts = np.tile(np.append(1, states.mean(axis=0)), (len(values), 1))
    contrasts[:, 1 + _other_levels(states, state_names, state_index)] = 0
    contrasts[:, 1 + state_index] = values
    beta, se = effects_in_cells(contrasts, effects, covariance)
    return EffectCurve(values, beta, se)


def _other_levels(states: Floats, state_names: list[str], state_index: int) -> Indices:
    """Return the states that are other levels of this one's category, which no cell has with it."""
    # The indicator of a level is named "category=level".
    if "=" not in state_names[state_index]:
        return np.empty(0, int)
    category = state_names[state_index].partition("=")[0]
    is_same_category = np.array([name.startswith(f"{category}=") for name in state_names])
    is_exclusive = states[:, state_index] @ states == 0
    return np.flatnonzero(is_same_category & is_exclusive)
