"""The fixed effects that the donors' levels and slopes are adjusted for."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.models.glmm.donors import DonorDesign, pool_by_donor
from eqtlnet.models.glmm.units import Units
from eqtlnet.stats.linalg.basis import independent_columns

# A state that fewer donors inform is not tested. This trades testing rare states against resting a
# test on a handful of donors, and was chosen by judgement.
MIN_INFORMATIVE_DONORS = 5
# A slope's covariates may take at most half of its donors' degrees of freedom; also by judgement.
_MIN_DONORS_PER_COVARIATE = 2


@dataclass(frozen=True)
class SlopeDesign:
    """The design of a multivariate regression, in which each donor is one observation.

    With K states, a donor has 1 + K *coordinates*: its level at the mean state, and a slope per
    state. Each column of the design acts on one coordinate. The *level columns* come first. They
    are the other fixed effects and the batches, less what the states explain of them within donors.
    The columns on a slope are donor-level covariates, and so stand for covariate × state.
    """

    states: Indices  # (states,): their indices among the terms
    centre: Floats  # (states,): the mean over donors of each state
    is_cell_level: Mask  # (states,): whether each varies within donors
    values: Floats  # (donors, columns)
    coordinate: Indices  # (columns,): the coordinate that each acts on, ascending
    to_level_columns: Floats  # (terms + batches, level columns): makes the second from the first
    within_products: Floats  # (level columns, level columns): their cross-products within donors
    is_batch: Mask  # (level columns,)
    rank: int  # the number of donors, less the columns that only differences between them inform

    @classmethod
    def from_units(cls, units: Units, states: Indices, ancestry: Indices) -> "SlopeDesign":
        """Build the design. ``states`` and ``ancestry``, the genotype PCs, are indices of terms."""
        design = DonorDesign.from_units(units)
        n_donors, n_columns = design.means.shape
        level_terms = np.setdiff1d(range(n_columns), states)
        donor_terms = np.setdiff1d(design.donor_level_columns, states)
        is_cell_level = np.diag(design.within)[states] > 0
        centre = design.means[:, states].mean(axis=0)

        to_level_columns = _residualise_on_states(design.within, states, level_terms)
        slope_terms = [
            _slope_covariates(n_available, donor_terms, ancestry)
            for n_available in _donors_per_slope(units, states, is_cell_level)
        ]
        slope_columns = [design.means[:, terms] for terms in slope_terms]
        values = np.hstack([design.means @ to_level_columns, *slope_columns])
        coordinate = np.repeat(range(1 + len(states)), [len(level_terms), *map(len, slope_terms)])

        is_between_donors = np.append(True, ~is_cell_level)[coordinate]
        is_between_donors[: len(level_terms)] = np.isin(level_terms, donor_terms)
        centred_states = design.means[:, states] - centre
        is_kept = _mark_independent(values, coordinate, is_between_donors, centred_states)
        return cls(
            states,
            centre,
            is_cell_level,
            values=values[:, is_kept],
            coordinate=coordinate[is_kept],
            to_level_columns=to_level_columns,
            within_products=to_level_columns.T @ design.within @ to_level_columns,
            is_batch=level_terms >= design.n_fixed,
            rank=n_donors - int((is_between_donors & is_kept).sum()),
        )


def count_informative_donors(units: Units, states: Indices) -> Indices:
    """Count the donors who inform each state's slope.

    Those are the donors in whom the state varies, and those in whom it is constant but not at its
    commonest value.
    """
    moments = pool_by_donor(units, units.base_moments, states)
    is_varying = np.einsum("dkk->kd", moments.scatter[0]) > 1e-9 * moments.weight
    n_uninformative = np.zeros(len(states), int)
    for k, donor_means in enumerate(moments.mean[0].T):
        constant_values = donor_means[~is_varying[k]].round(9)
        n_uninformative[k] = np.unique(constant_values, return_counts=True)[1].max(initial=0)
    return units.n_donors - n_uninformative


def _residualise_on_states(products: Floats, states: Indices, terms: Indices) -> Floats:
    """Return the matrix that takes all columns to the residuals of ``terms`` on ``states``.

    The regression is within donors, where ``products`` are the columns' cross-products.
    """
    matrix = np.eye(len(products))[:, terms]
    inverse = np.linalg.pinv(products[np.ix_(states, states)], 1e-10, hermitian=True)
    matrix[states] = -inverse @ products[np.ix_(states, terms)]
    return matrix


def _donors_per_slope(units: Units, states: Indices, is_cell_level: Mask) -> Floats:
    """Return the degrees of freedom that each state's slope has.

    The slopes of donor-level states must divide the donors among themselves and the level.
    """
    n_competing = 1 + (~is_cell_level).sum()
    n_available = np.where(is_cell_level, units.n_donors, units.n_donors / n_competing)
    return np.minimum(n_available, count_informative_donors(units, states))


def _slope_covariates(n_donors: float, donor_terms: Indices, ancestry: Indices) -> Indices:
    """Choose the largest set of covariates that a slope can afford.

    That is all donor-level terms, or the intercept and the genotype PCs, or the intercept alone.
    """
    ancestry_terms = np.union1d([0], np.intersect1d(donor_terms, ancestry))
    for terms in (donor_terms, ancestry_terms):
        if _MIN_DONORS_PER_COVARIATE * len(terms) <= n_donors:
            return terms
    return donor_terms[:1]


def _mark_independent(
    values: Floats, coordinate: Indices, is_between_donors: Mask, centred_states: Floats
) -> Mask:
    """Mark the columns to keep, since a donor's covariate times its state can repeat another.

    Only columns on the slopes of donor-level states are ever dropped.
    """
    factors = np.column_stack([np.ones(len(values)), centred_states])
    columns = (values * factors[:, coordinate])[:, is_between_donors]
    is_on_level = coordinate[is_between_donors] == 0
    is_kept = np.ones(len(coordinate), bool)
    is_kept[is_between_donors] = independent_columns(columns.T @ columns) | is_on_level
    return is_kept
