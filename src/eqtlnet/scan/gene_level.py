"""Gene-level p-values, which allow for the number of variants in a window and their LD."""

import numpy as np

from eqtlnet.arrays import Floats, Indices, slices
from eqtlnet.execute.journal import digest
from eqtlnet.execute.rehearsal import FITTING
from eqtlnet.execute.workers import Workers
from eqtlnet.scan.scanner import Tally
from eqtlnet.stats.beta_approximation import permutation_pvalues
from eqtlnet.stats.cauchy import combined_log_pvalues
from eqtlnet.stats.tail import log_pvalues


def gene_pvalues(tally: Tally, genes: Indices, df: int, workers: Workers) -> dict[str, Floats]:
    """Return columns of the genes table, for genes that have cis variants."""
    totals = tally.genes
    best = totals.robust_r2[genes]
    log_p = combined_log_pvalues(
        totals.cauchy[genes], totals.n_variants[genes], log_pvalues(best, df)
    )
    columns = {}
    if tally.null_maxima:

        def fit(part: slice) -> Floats:
            null = np.array([tally.null_maxima[gene] for gene in genes[part]])
            result = permutation_pvalues(best[part], null, df)
            return np.array([result.log_pvalue, result.empirical, result.shape1, result.shape2])

        columns["pvalue_cauchy"] = np.exp(log_p)
        step = f"{FITTING} permutations {digest(genes, best)}"
        log_p, *rest = np.hstack(list(workers.each(step, fit, slices(len(genes), 256))))
        columns |= dict(zip(("pvalue_empirical", "beta_shape1", "beta_shape2"), rest, strict=True))
    return {"pvalue": np.exp(log_p), "mlog10p": np.abs(log_p) / np.log(10), **columns}
