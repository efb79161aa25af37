"""Computes genotype PCs, and finds donors of outlying ancestry, as SIGNET (Jiang 2023) does."""

import numpy as np

from eqtlnet.arrays import Array, Floats, Mask, chunk_slices
from eqtlnet.scan.variants import VariantFilter

# SIGNET's LD pruning: MAF ≥ 0.05, and r² ≤ 0.1 in windows of 200 variants, which are two steps.
_PCA_VARIANTS = VariantFilter(maf=0.05, max_missing=1)
_PRUNING_STEP = 100
_PRUNING_MAX_R2 = 0.1
# SIGNET removes donors who lie 6 SD out on a PC. Ten PCs is the default of EIGENSOFT's smartpca.
_OUTLIER_SD = 6
_N_OUTLIER_PCS = 10

_STEPS_PER_PRODUCT = 64  # one large matrix product is faster than many small ones


def ld_pruned_grm(calls: Array) -> Floats:
    """Return the donors' unscaled genetic relationship matrix (GRM), (donors, donors).

    It is the sum of x xᵀ over common variants pruned for LD, where x is a variant's centred calls
    over √(f(1 - f)), and f its allele frequency. ``calls`` is (variants, donors), negative if
    missing, with the variants in map order.
    """
    n_donors = calls.shape[1]
    all_donors = np.arange(n_donors)
    grm = np.zeros((n_donors, n_donors))
    pruned: Floats = np.empty((0, n_donors))
    pending: list[Floats] = []
    for step in chunk_slices(len(calls), _PRUNING_STEP):
        centred, frequency, _ = _PCA_VARIANTS.apply(calls[step], all_donors)
        standardised = centred / np.sqrt(frequency * (1 - frequency))[:, None]
        pruned = _prune_step(standardised, previous_step=pruned)
        pending.append(pruned)
        if len(pending) == _STEPS_PER_PRODUCT or step.stop == len(calls):
            stacked = np.vstack(pending)
            pending.clear()
            grm += stacked.T @ stacked
            del stacked  # frees it before the next is built
    return grm


def _prune_step(candidates: Floats, previous_step: Floats) -> Floats:
    """Keep each candidate that is in LD with no variant kept in this step or the previous one."""
    n_previous = len(previous_step)
    window = np.vstack([previous_step, candidates])
    unit_rows = window / np.linalg.norm(window, axis=1, keepdims=True)
    is_linked = (unit_rows @ unit_rows.T) ** 2 > _PRUNING_MAX_R2
    is_kept = np.arange(len(window)) < n_previous
    for j in range(n_previous, len(window)):
        is_kept[j] = not (is_linked[j] & is_kept).any()
    return window[n_previous:][is_kept[n_previous:]]


def principal_components(grm: Floats, n_pcs: int) -> tuple[Floats, Floats]:
    """Return the top PCs (donors, n_pcs) of unit variance, and the variance fraction of each."""
    column_centred = grm - grm.mean(axis=0)
    row_means = column_centred.mean(axis=1, keepdims=True)
    eigenvalues, eigenvectors = np.linalg.eigh(column_centred - row_means)
    pcs = eigenvectors[:, ::-1][:, :n_pcs] * np.sqrt(len(eigenvectors))
    variance_fractions = eigenvalues[::-1][:n_pcs] / eigenvalues.sum()
    return pcs, variance_fractions


def find_ancestry_outliers(grm: Floats) -> Mask:
    """Mark the donors who lie far out on any of the top PCs."""
    pcs, _ = principal_components(grm, _N_OUTLIER_PCS)
    return np.abs(pcs).max(axis=1) > _OUTLIER_SD
