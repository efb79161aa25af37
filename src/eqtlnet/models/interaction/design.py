"""What the donors' levels and slopes are adjusted for."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.models.glmm.donors import DonorDesign, pooled
from eqtlnet.models.glmm.units import Units
from eqtlnet.stats.basis import independent_columns

FEWEST_SUPPORTERS = 5


@dataclass(frozen=True)
class SlopeDesign:
    """A donor has 1 + K coordinates: its level at the mean state, and a slope per state.

    Column q of the design is ``values[:, q]`` on coordinate ``coordinate[q]``. The columns on the
    level are the other fixed effects and the batches, less what the states explain within donors.

    Attributes
    ----------
    states, centre
        The states' places among the terms, and their means.
    of_cells
        Per state, whether it varies within donors.
    onto_levels
        (terms and batches, columns on the level): makes the second from the first.
    within, is_batch
        The products of the columns on the level within donors, and which of them are batches.
    rank
        The donors, less the columns that only they inform.
    """

    states: Indices
    centre: Floats
    of_cells: Mask
    values: Floats
    coordinate: Indices
    onto_levels: Floats
    within: Floats
    is_batch: Mask
    rank: int

    @classmethod
    def of(cls, units: Units, states: Indices, ancestry: Indices) -> "SlopeDesign":
        """``ancestry`` are the terms to cross with a state that has no room for all."""
        design = DonorDesign.of(units)
        (n_donors, width), within = design.means.shape, design.within
        others, own = np.setdiff1d(range(width), states), np.setdiff1d(design.donor_level, states)
        onto = np.eye(width)[:, others]
        inverse = np.linalg.pinv(within[np.ix_(states, states)], 1e-10, hermitian=True)
        onto[states] = -inverse @ within[np.ix_(states, others)]
        centre = design.means[:, states].mean(axis=0)
        of_cells, crossed = np.diag(within)[states] > 0, []
        # Slopes between donors must share the donors' degrees of freedom with the level.
        room = np.where(of_cells, n_donors, n_donors / (1 + (~of_cells).sum()))
        for count in np.minimum(room, supporters(units, states)):
            options = own, np.union1d([0], np.intersect1d(own, ancestry)), own[:1]
            crossed.append(
                next(each for each in options if 2 * len(each) <= count or len(each) == 1)
            )
        values = np.hstack([design.means @ onto, *(design.means[:, each] for each in crossed)])
        coordinate = np.repeat(range(1 + len(states)), [len(others), *map(len, crossed)])
        # A product of a donor's own covariate and state can repeat other columns.
        between = np.append(True, ~of_cells)[coordinate]
        between[: len(others)] = np.isin(others, own)
        factors = np.column_stack([np.ones(n_donors), design.means[:, states] - centre])
        columns = (values * factors[:, coordinate])[:, between]
        keep = np.ones(len(coordinate), bool)
        keep[between] = independent_columns(columns.T @ columns) | (coordinate[between] == 0)
        return cls(
            states,
            centre,
            of_cells,
            values[:, keep],
            coordinate[keep],
            onto,
            onto.T @ within @ onto,
            others >= design.n_fixed,
            n_donors - int((between & keep).sum()),
        )


def supporters(units: Units, states: Indices) -> Indices:
    """Count, for each state, the donors in whom it varies or differs from its commonest value."""
    weight, means, spread, _ = pooled(units, units.at_rest, states)
    varies = np.einsum("dkk->kd", spread[0]) > 1e-9 * weight
    constants = (own[~varying].round(9) for own, varying in zip(means[0].T, varies, strict=True))
    commonest = [np.unique(each, return_counts=True)[1].max(initial=0) for each in constants]
    return units.n_donors - np.array(commonest, int)
