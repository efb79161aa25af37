"""The model of airqtl's interaction test, in which donors have a random intercept but no slopes.

The variant is multiplied by every covariate, and a state's interaction is tested given the others.
"""

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import pool_by_donor, within_donor_scores
from eqtlnet.models.glmm.solver import GlmmFit
from eqtlnet.models.interaction.scores import MultiEffectScores, inverse_root


def quadratic_scores(block: GeneBlock, fit: GlmmFit, crossed: Indices) -> MultiEffectScores:
    """Return the scores of a variant's products with the terms in ``crossed``, states last.

    ``fit`` must have normal errors and no batches. Its units are then the donors, unless an
    indicator splits a few of them.
    """
    units = block.units
    n_terms = units.terms.n_terms
    # With normal errors, genes share their moments and differ only in their two variances.
    moments = pool_by_donor(units, units.base_moments, np.arange(n_terms))
    n_cells, means, scatter, unit_deviations = (moment[0] for moment in moments)
    error_variance = fit.parameters.dispersion[:, None]
    mean_precision = n_cells / (error_variance + fit.parameters.donor_variance * n_cells)

    # (genes, donors, crossed, terms): each donor's information, from within and between donors.
    information = scatter[:, crossed] / error_variance[..., None, None]
    information += (mean_precision[..., None] * means[:, crossed])[..., None] * means[:, None]

    scores = within_donor_scores(units, fit, crossed, unit_deviations[:, crossed])
    scores = scores + units.sum_by_donor(fit.expansion.score)[..., None] * means[:, crossed]
    explained = information.reshape(len(information), -1, n_terms) @ inverse_root(fit.information)
    return MultiEffectScores.from_donor_arrays(
        scores[:, None], information[..., crossed], explained.reshape(information.shape)
    )
