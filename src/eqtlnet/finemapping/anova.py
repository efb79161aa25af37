"""CausalEQTL's check: does expression differ between a variant's genotype classes?"""

import numpy as np

from eqtlnet.arrays import Array
from eqtlnet.models.scores import GeneScores
from eqtlnet.stats.basis import orthonormal
from eqtlnet.stats.tail import LARGEST_R2, log_pvalues


def genotype_anova(gene: GeneScores, dosages: Array) -> dict[str, float]:
    """Return the F test given the covariates. Dosages are rounded; a negative one is missing."""
    called, calls = dosages >= 0, np.rint(dosages)
    classes = np.array([calls == 1, calls == 2], float)
    white = gene.whiten((classes - classes[:, called].mean(axis=1, keepdims=True)) * called)
    axes = orthonormal(white.T)
    if (k := axes.shape[1]) == 0:
        return {}
    r2, df = min(((gene.residuals @ axes) ** 2).sum(), LARGEST_R2), gene.rank - k
    pvalue = np.exp(log_pvalues(np.array([r2]), df, k)[0])
    return {"n_classes": k + 1, "stat": r2 / (1 - r2) * df / k, "df": df, "pvalue": pvalue}
