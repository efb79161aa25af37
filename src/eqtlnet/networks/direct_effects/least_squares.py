"""Two-stage least squares of each target on its candidate regulators, with an L0 penalty."""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel


@kernel
def fit_targets(
    z: Floats,
    y: Floats,
    index_maps: tuple[Indices, Indices],
    candidates: tuple[Indices, Indices, Indices, Floats],
    rank: int,
) -> tuple[Floats, Floats, Floats]:
    """Fit each target on its candidates, and drop those that have no direct effect.

    Parameters
    ----------
    z, y
        Unit-length instruments (regulators, donors), and expression (genes, donors).
    index_maps
        Each instrument's gene; and each gene's instrument, or -1.
    candidates
        The targets; where each one's run of candidates starts, and where the last ends; and for
        each candidate its instrument, and its penalty as a χ².
    rank
        The number of donors, less the covariates.

    Returns
    -------
    effects, standard_errors
        An entry per candidate, which is NaN if it was dropped.
    residuals
        The targets less their regulators' fitted effects (targets, donors).
    """
    gene_of_instrument, instrument_of_gene = index_maps
    targets, starts, instruments, penalties = candidates
    effects = np.full(len(instruments), np.nan)
    standard_errors = np.full(len(instruments), np.nan)
    residuals = np.empty((len(targets), y.shape[1]))
    for t in range(len(targets)):
        start = starts[t]
        stop = starts[t + 1]
        m = stop - start
        # The rows are the m instruments, their m regulators, and the target.
        data = np.empty((2 * m + 1, y.shape[1]))
        for a in range(m):
            data[a] = z[instruments[start + a]]
            data[m + a] = y[gene_of_instrument[instruments[start + a]]]
        data[2 * m] = y[targets[t]]
        df = rank
        if instrument_of_gene[targets[t]] >= 0:
            # The target's own eQTL acts on it directly, and on its regulators through any cycle.
            target_z = z[instrument_of_gene[targets[t]]]
            for a in range(len(data)):
                data[a] -= (data[a] * target_z).sum() * target_z
            df -= 1
        weights = _eliminate_backward(
            data @ data.T,
            penalties[start:stop],
            df,
            effects[start:stop],
            standard_errors[start:stop],
        )
        residuals[t] = weights @ data[m:]
    return effects, standard_errors, residuals


@kernel
def _eliminate_backward(
    products: Floats, penalties: Floats, df: int, effects: Floats, standard_errors: Floats
) -> Floats:
    """Drop the weakest of m candidates until each one's Wald χ² is at least its penalty.

    ``products`` are those of the instruments, the regulators and the target. A dropped candidate's
    instrument stays in the first stage. The survivors' estimates are written to the last two
    arguments. Return the weights on the regulators and the target that give the residual.
    """
    m = len(penalties)
    zy = products[:m, m:].copy()
    yy = products[m:, m:].copy()
    # The products of the genes' first-stage predictions.
    predicted = zy.T @ np.linalg.solve(products[:m, :m] + 1e-6 * np.eye(m), zy)
    active = np.arange(m)
    weights = np.zeros(m + 1)
    weights[m] = 1
    while len(active):
        inverse = np.linalg.inv(predicted[active][:, active] + 1e-10 * np.eye(len(active)))
        estimates = inverse @ predicted[m][active]
        weights[active] = -estimates
        noise_variance = max((weights * (yy @ weights)).sum(), 1e-12) / (df - len(active))
        variances = np.diag(inverse) * noise_variance
        chi2_per_penalty = estimates**2 / variances / penalties[active]
        weakest = np.argmin(chi2_per_penalty)
        if chi2_per_penalty[weakest] >= 1:
            effects[active] = estimates
            standard_errors[active] = np.sqrt(variances)
            break
        weights[active[weakest]] = 0
        active = np.delete(active, weakest)
    return weights
