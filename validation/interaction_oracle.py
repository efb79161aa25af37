"""An interaction test that knows the simulation's true variances, as a ceiling on power.

Each donor's cells give, for each gene, an intercept and a slope of log expression on one state.
Generalised least squares then regresses both on the causal variant's dosage.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from eqtlnet.arrays import Array, Floats, indices_by_label
from eqtlnet.simulation.scenario import Scenario
from eqtlnet.simulation.simulated_cohort import SimulatedCohort

# The coefficients are the mean intercept and slope, and then the dosage's effect on each.
_N_COEFFICIENTS = 4
_INTERACTION_INDEX = 3


class DonorLines(NamedTuple):
    """One donor's line of log expression against the state, for every gene."""

    estimates: Floats  # (genes, 2): the intercept and the slope
    covariance: Floats  # (genes, 2, 2): sampling noise plus the variance between donors


def oracle_pvalues(cohort: SimulatedCohort, scenario: Scenario) -> pd.Series:
    """Return Wald p-values of the true interactions, by gene, in a cohort with one state."""
    counts = sparse.vstack(list(cohort.counts())).tocsr()
    library_sizes = np.asarray(counts.sum(axis=1))
    (state_effects,) = cohort.cell_effects
    truth = cohort.true_interactions
    gene_indices = pd.Index(cohort.genes["gene_id"]).get_indexer(truth["gene_id"])
    variant_indices = pd.Index(cohort.variants["variant_id"]).get_indexer(truth["variant_id"])
    dosages = cohort.dosages[variant_indices]
    mean_slopes = state_effects.effects[:, 0, gene_indices].mean(axis=0)

    information = np.zeros((len(truth), _N_COEFFICIENTS, _N_COEFFICIENTS))
    score = np.zeros((len(truth), _N_COEFFICIENTS))
    for donor, cells in indices_by_label(cohort.donor_of_cell).items():
        state = state_effects.values[cells, :1]
        depth = _true_depth(
            library_sizes[cells], state, cohort.levels[donor], state_effects.effects[donor]
        )
        expected = depth * np.exp(state * mean_slopes)
        lines = _fit_lines(counts[cells][:, gene_indices].toarray(), expected, state, scenario)
        design = np.array([np.kron([1, dosage], np.eye(2)) for dosage in dosages[:, donor]])
        weighted_design = design.mT @ np.linalg.inv(lines.covariance)
        information += weighted_design @ design
        score += (weighted_design @ lines.estimates[..., None])[..., 0]

    covariance = np.linalg.pinv(information)
    interactions = np.vecdot(covariance[:, _INTERACTION_INDEX], score)
    z_scores = interactions / np.sqrt(covariance[:, _INTERACTION_INDEX, _INTERACTION_INDEX])
    return pd.Series(2 * stats.norm.sf(np.abs(z_scores)), truth["gene_id"])


def _true_depth(library_sizes: Array, state: Floats, intercepts: Floats, slopes: Floats) -> Floats:
    """Return one donor's library sizes (cells, 1), without the part that follows the state."""
    total_expression = np.exp(state * slopes + intercepts).sum(axis=1, keepdims=True)
    depth = library_sizes / total_expression
    depth *= np.exp(intercepts).sum()
    return depth


def _fit_lines(counts: Array, expected: Floats, state: Floats, scenario: Scenario) -> DonorLines:
    """Fit one donor's lines by a single scoring step from the mean slopes.

    ``counts`` is (cells, genes) and ``state`` is (cells, 1). ``expected`` is the counts' mean under
    the mean slopes, up to a factor per gene. A count has the variance μ + αμ², where α is the
    overdispersion of the simulation's log-normal noise.
    """
    overdispersion = np.expm1(scenario.cell_sd**2)
    weights = expected / expected.sum(axis=0)
    totals = counts.sum(axis=0) + 1e-6  # a gene with no reads gets a huge but finite variance
    state_mean = (weights * state).sum(axis=0)
    centred_state = state - state_mean
    state_variance = (weights * centred_state**2).sum(axis=0)

    slope_information = totals * state_variance
    slopes = (counts * centred_state).sum(axis=0) / slope_information
    intercepts = np.log((totals + 0.5) / expected.sum(axis=0)) - state_mean * slopes

    slope_excess = overdispersion * (weights**2 * centred_state**2).sum(axis=0) / state_variance**2
    slope_noise = 1 / slope_information + slope_excess
    intercept_excess = overdispersion * (weights**2).sum(axis=0)
    intercept_noise = 1 / totals + intercept_excess + state_mean**2 * slope_noise
    noise_covariance = -state_mean * slope_noise
    covariance = np.array(
        [
            [intercept_noise + scenario.donor_sd**2, noise_covariance],
            [noise_covariance, slope_noise + scenario.slope_sd**2],
        ]
    )
    return DonorLines(np.column_stack([intercepts, slopes]), covariance.transpose(2, 0, 1))
