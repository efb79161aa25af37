"""CausalEQTL's check of a call: does expression differ between a variant's genotype classes?"""

import numpy as np

from eqtlnet.arrays import Array
from eqtlnet.models.scores.donor_scores import GeneScores
from eqtlnet.stats.linalg.basis import orthonormal
from eqtlnet.stats.tail import MAX_R2, log_pvalues


def genotype_anova(gene: GeneScores, dosages: Array) -> dict[str, float]:
    """Return the F test of expression across genotypes, adjusted for the covariates.

    ``dosages`` (donors,) are rounded to genotypes, and a negative one is missing. The result is
    empty if there is only one genotype class.
    """
    is_called = dosages >= 0
    genotypes = np.rint(dosages)
    indicators = np.array([genotypes == 1, genotypes == 2], float)
    class_frequencies = indicators[:, is_called].mean(axis=1, keepdims=True)
    whitened = gene.whiten((indicators - class_frequencies) * is_called)
    contrasts = orthonormal(whitened.T)
    n_contrasts = contrasts.shape[1]
    if n_contrasts == 0:
        return {}
    r2 = min(((gene.residuals @ contrasts) ** 2).sum(), MAX_R2)
    df = gene.rank - n_contrasts
    return {
        "n_classes": n_contrasts + 1,
        "stat": r2 / (1 - r2) * df / n_contrasts,
        "df": df,
        "pvalue": np.exp(log_pvalues(np.array([r2]), df, n_contrasts)[0]),
    }
