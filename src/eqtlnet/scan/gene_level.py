"""Gene-level p-values, which allow for the number of variants in a window and their LD."""

import numpy as np

from eqtlnet.arrays import Floats, Indices, chunk_slices
from eqtlnet.execute.checkpoints import digest
from eqtlnet.execute.workers import Workers
from eqtlnet.scan.scanner import ScanTotals
from eqtlnet.stats.beta_approximation import permutation_pvalues
from eqtlnet.stats.cauchy import combined_log_pvalues
from eqtlnet.stats.tail import log_pvalues

_GENES_AT_ONCE = 256


def gene_pvalues(
    totals: ScanTotals, genes: Indices, df: int, workers: Workers
) -> dict[str, Floats]:
    """Return the p-value columns of the genes table, for genes that have cis variants.

    ``pvalue`` is the Cauchy combination of a gene's cis p-values. If the scan ran permutations, it
    is their Beta approximation instead, and the combination becomes ``pvalue_cauchy``.
    """
    gene_totals = totals.genes
    max_r2 = gene_totals.max_robust_r2[genes]
    cauchy_log_p = combined_log_pvalues(
        gene_totals.cauchy_sum[genes], gene_totals.n_variants[genes], log_pvalues(max_r2, df)
    )
    if not totals.null_maxima:
        return _pvalue_columns(cauchy_log_p)

    def fit_betas(part: slice) -> Floats:
        """Return the permutation tests of some of the genes, as rows (4, genes)."""
        null_maxima = np.array([totals.null_maxima[gene] for gene in genes[part]])
        tests = permutation_pvalues(max_r2[part], null_maxima, df)
        return np.array([tests.log_pvalue, tests.empirical, tests.shape1, tests.shape2])

    step = f"permutations {digest(genes, max_r2)}"
    fits = workers.stream_resumable(
        step, fit_betas, chunk_slices(len(genes), _GENES_AT_ONCE), feeds_later_steps=True
    )
    beta_log_p, empirical, shape1, shape2 = np.hstack(list(fits))
    return _pvalue_columns(beta_log_p) | {
        "pvalue_cauchy": np.exp(cauchy_log_p),
        "pvalue_empirical": empirical,
        "beta_shape1": shape1,
        "beta_shape2": shape2,
    }


def _pvalue_columns(log_p: Floats) -> dict[str, Floats]:
    return {"pvalue": np.exp(log_p), "mlog10p": np.abs(log_p) / np.log(10)}
