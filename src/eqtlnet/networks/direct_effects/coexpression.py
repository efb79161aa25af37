"""Each target's likeliest regulators, from co-expression alone.

Co-expression cannot make an edge. But once the genes' own instruments are removed, it is
independent of any instrument's test under the null, and so can say where to spend the error budget.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel

# Forward selection looks at only a target's most correlated regulators. Their number trades time
# against missing one, and was chosen by judgement.
_SHORTLIST_SIZE = 12


@kernel
def select_coexpressed(
    correlations: Floats,
    regulators: Floats,
    targets: Floats,
    self_index: Indices,
    min_partial_r2: float,
) -> tuple[Indices, Indices, Floats]:
    """Choose each target's regulators by forward selection.

    ``regulators`` and ``targets`` have unit-length rows, and ``correlations`` (targets, regulators)
    are their products. ``self_index`` is each target's row among the regulators, or -1.

    Returns
    -------
    target, regulator, sign
        For each chosen pair, its two rows and the sign of its partial correlation.
    """
    pairs = np.empty((len(targets) * _SHORTLIST_SIZE, 2), np.int64)
    signs = np.empty(len(targets) * _SHORTLIST_SIZE)
    n_pairs = 0
    for t in range(len(targets)):
        shortlist = _shortlist(correlations[t], self_index[t], np.sqrt(min_partial_r2))
        if len(shortlist) == 0:
            continue
        data = np.vstack((regulators[shortlist], targets[t : t + 1]))
        covariance = data @ data.T  # conditional on the regulators chosen so far
        last = len(shortlist)  # the target's row
        for _ in range(len(shortlist)):
            partial_r2 = covariance[last, :last] ** 2 / (
                np.maximum(np.diag(covariance)[:last], 1e-6) * max(covariance[last, last], 1e-9)
            )
            best = np.argmax(partial_r2)
            if partial_r2[best] < min_partial_r2:
                break
            pairs[n_pairs, 0] = t
            pairs[n_pairs, 1] = shortlist[best]
            signs[n_pairs] = np.sign(covariance[last, best])
            n_pairs += 1
            covariance -= np.outer(covariance[best], covariance[best] / covariance[best, best])
    return pairs[:n_pairs, 0], pairs[:n_pairs, 1], signs[:n_pairs]


@kernel
def _shortlist(correlations: Floats, excluded: int, threshold: float) -> Indices:
    """Return the ascending indices of the largest |correlations| above a threshold."""
    indices = np.full(_SHORTLIST_SIZE, -1)
    magnitudes = np.full(_SHORTLIST_SIZE, threshold)
    weakest = 0
    for j in range(len(correlations)):
        if abs(correlations[j]) > threshold and j != excluded:
            indices[weakest] = j
            magnitudes[weakest] = abs(correlations[j])
            weakest = int(magnitudes.argmin())
            threshold = magnitudes[weakest]
    return np.sort(indices[indices >= 0])
