"""airqtl's model: a state's interaction given every covariate's, with only a donor intercept."""

import numpy as np

from eqtlnet.arrays import Indices
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import pooled
from eqtlnet.models.glmm.solver import Fit
from eqtlnet.models.interaction.scores import WideScores, inverse_root


def quadratic_scores(block: GeneBlock, fit: Fit, crossed: Indices) -> WideScores:
    """Return scores for a variant's products with the terms ``crossed``, whose states come last.

    Units are donors here, but for an indicator that splits a few.
    """
    units, local, every = block.units, fit.local, np.arange(len(block.units.terms.basis))
    sizes, means, spread, apart = (each[0] for each in pooled(units, units.at_rest, every))
    # The errors are normal, so the genes' moments differ only by their two variances.
    noise, between = fit.point.dispersion[:, None], fit.point.variances[:, :1]
    shrunk = sizes / (noise + between * sizes)
    rows = spread[:, crossed] / noise[..., None, None]
    rows += (shrunk[..., None] * means[:, crossed])[..., None] * means[:, None]
    scores, basis = local.score[..., None] * apart[:, crossed], units.terms.basis[crossed]
    scores[..., basis > 0] += local.slope_score[..., basis[basis > 0] - 1]
    scores = units.by_donor(scores) + units.by_donor(local.score)[..., None] * means[:, crossed]
    explained = rows.reshape(len(rows), -1, len(every)) @ inverse_root(fit.information)
    return WideScores.of(scores[:, None], rows[..., crossed], explained.reshape(rows.shape))
