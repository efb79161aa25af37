"""The compiled loops behind `ScoreCovariance`: low-rank updates and quadratic forms."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel

_ROWS_PER_BATCH = 32  # few enough for a batch's temporaries to stay in cache
_MAX_RANK_FOR_LOOPS = 2  # BLAS is slower than a plain loop on so thin a product


@kernel
def low_rank_update(
    x: Floats, left: Floats, right: Floats, diagonal: Floats, scale: Floats, out: Floats
) -> Floats:
    """Write ``(x · diagonal + x @ left.T @ right) · scale`` to ``out``, which may be x itself.

    x is (vectors, donors), ``left`` and ``right`` are (rank, donors), and the others (donors,).
    """
    updates = np.empty((_ROWS_PER_BATCH, x.shape[1]))
    is_thin = len(left) <= _MAX_RANK_FOR_LOOPS
    for start in range(0, len(x), _ROWS_PER_BATCH):
        batch = x[start : start + _ROWS_PER_BATCH]
        if not is_thin:
            np.dot(batch @ left.T, right, updates[: len(batch)])
        for j in range(len(batch)):
            vector = batch[j]
            update = updates[0 if is_thin else j]
            target = out[start + j]
            for c in range(len(left) if is_thin else 0):
                coefficient = 0.0
                for d in range(len(vector)):
                    coefficient += vector[d] * left[c, d]
                for d in range(len(vector)):
                    update[d] = coefficient * right[c, d] + (update[d] if c else 0.0)
            for d in range(len(vector)):
                update[d] = (vector[d] * diagonal[d] + update[d]) * scale[d]
            # The copy is a separate loop, as a target that may overlap x would stop vectorisation.
            for d in range(len(vector)):
                target[d] = update[d]
    return out


@kernel
def weighted_squares(x: Floats, weights: Floats) -> Floats:
    """Return Σ w·x² for each row of x (vectors, donors)."""
    out = np.empty(len(x))
    for i in range(len(x)):
        total = 0.0
        for d in range(len(weights)):
            total += weights[d] * x[i, d] * x[i, d]
        out[i] = total
    return out


@kernel
def pair_variances(
    x: Floats,
    variants: Indices,
    rows: Indices,
    weights: Floats,
    design_columns: Floats,
    mixing_columns: Floats,
) -> Floats:
    """Return xᵀMx = Σ w·x² - |Bᵀx|² for each pair of a variant and a row of the table of M.

    x is (variants, donors). ``design_columns`` (covariates, donors) and ``mixing_columns`` (rows,
    covariates, covariates) are the transposes of those fields of `ScoreCovariance`.
    """
    n_covariates, n_donors = design_columns.shape
    weighted_batch = np.zeros((_ROWS_PER_BATCH, n_donors))
    cross_batch = np.empty((_ROWS_PER_BATCH, n_covariates))
    out = np.empty(len(variants))
    for start in range(0, len(variants), _ROWS_PER_BATCH):
        n_pairs = min(_ROWS_PER_BATCH, len(variants) - start)
        for i in range(n_pairs):
            dosages = x[variants[start + i]]
            row_weights = weights[rows[start + i]]
            weighted = weighted_batch[i]
            total = 0.0
            for d in range(n_donors):
                product = dosages[d] * row_weights[d]
                weighted[d] = product
                total += dosages[d] * product
            out[start + i] = total

        np.dot(weighted_batch, design_columns.T, cross_batch)
        for i in range(n_pairs):
            cross = cross_batch[i]
            mixing = mixing_columns[rows[start + i]]
            explained = 0.0
            for k in range(n_covariates):
                component = 0.0
                for c in range(n_covariates):
                    component += cross[c] * mixing[k, c]
                explained += component * component
            out[start + i] -= explained
    return out
