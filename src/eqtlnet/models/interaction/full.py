"""Nathan et al.'s test: the mixed model fitted with and without a variant's interactions."""

from dataclasses import dataclass, replace

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.solver import LEAST_VARIANCE, Fit

_TOLERANCE = 1e-4  # in standard errors
_LARGEST_INFLATION = 1e8  # of a variance, by the other terms
_LARGEST_ERROR = 30  # in natural logs; the estimate is then on its way to infinity


@dataclass(frozen=True)
class FullFits:
    """Per pair. The terms are the design's, the genotype, and its products with the states.

    Attributes
    ----------
    effects, covariance
        Of those terms.
    variances, dispersion
        The donors' and the batches' variance, and the family's own parameter.
    joint
        The likelihood-ratio statistic of all interactions.
    conditional, alone, main, total
        The same for each state given the others; for each in a model with no other state; for the
        genotype in a model with none; and for it and all interactions. NaN if not asked for.
    """

    status: Array
    effects: Floats
    covariance: Floats
    variances: Floats
    dispersion: Floats
    joint: Floats
    conditional: Floats
    alone: Floats
    main: Floats
    total: Floats


def fit_pairs(block: GeneBlock, dosages: Floats, states: Indices, *, all_tests: bool) -> FullFits:
    """Fit each of the block's genes with its own row of ``dosages`` (genes, donors)."""
    units, genotype = block.units, len(block.units.terms.basis)
    terms = units.terms.with_products(dosages[:, units.donor], np.append(0, states))
    every, converged = np.arange(len(terms.basis)), np.ones(len(dosages), bool)
    products = every[genotype + 1 :]

    def fit(columns: Indices, near: tuple[Indices, Fit] | None) -> tuple[Indices, Fit]:
        start = None
        if near is not None:
            effects = np.zeros((len(dosages), len(every) + units.batches.shape[1]))
            batches = np.arange(len(every), effects.shape[1])
            effects[:, np.append(near[0], batches)] = near[1].point.effects
            start = replace(near[1].point, effects=effects[:, np.append(columns, batches)])
        found = block.fit(terms.select(columns), _TOLERANCE, start)
        converged[~found.converged] = False
        return columns, found

    def without(*dropped: Indices | int) -> Floats:
        columns = np.setdiff1d(every, np.hstack(dropped))
        return fit(columns, null)[1].deviance

    null = fit(every[: genotype + 1], None)
    full = fit(every, null)[1]
    conditional, alone = np.full((2, len(dosages), len(states)), np.nan)
    main, total = np.full((2, len(dosages)), np.nan)
    for k in range(len(states) * all_tests):
        others = np.delete(states, k), np.delete(products, k)
        conditional[:, k] = without(products[k]) - full.deviance
        alone[:, k] = without(*others, products[k]) - without(*others)
    if all_tests:
        main = without(states, products, genotype) - without(states, products)
        total = without(products, genotype) - full.deviance
    information = np.where(
        converged[:, None, None], full.information, np.eye(len(full.information.T))
    )
    covariance = np.linalg.inv(information)[:, every[:, None], every]
    errors, own = (
        np.einsum("gkk->gk", each)[:, genotype : len(every)] for each in (covariance, information)
    )
    estimable = (errors * own < _LARGEST_INFLATION) & (errors > 0)
    estimable &= block.family.is_quadratic | (errors < _LARGEST_ERROR**2)
    status = np.where(
        converged, np.where(estimable.all(axis=1), "ok", "not_estimable"), "not_converged"
    )
    variances = full.point.variances * (full.point.variances > LEAST_VARIANCE)
    numbers = [full.point.effects[:, every], covariance, variances, full.point.dispersion]
    tests = [
        each.clip(0) for each in (null[1].deviance - full.deviance, conditional, alone, main, total)
    ]
    return FullFits(
        status, *(np.where(status == "ok", each.T, np.nan).T for each in numbers + tests)
    )
