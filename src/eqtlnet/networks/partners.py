"""Each target's likeliest regulators, from co-expression alone.

Co-expression cannot make an edge. But once the genes' own instruments are removed, it is
independent of any instrument's test under the null, and so can say where to spend the error budget.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import kernel

_SHORTLIST = 12


@kernel
def partners(
    correlations: Floats, regulators: Floats, targets: Floats, own: Indices, least: float
) -> tuple[Indices, Indices, Floats]:
    """Return pairs of a target and a regulator, and their signs, by forward selection.

    Rows have unit length, ``own`` is each target's row among the regulators, and ``least`` the
    partial r² that a regulator needs.
    """
    found = np.empty((len(targets) * _SHORTLIST, 2), np.int64)
    signs = np.empty(len(targets) * _SHORTLIST)
    count = 0
    for t in range(len(targets)):
        rows = _strongest(correlations[t], own[t], np.sqrt(least))
        if len(rows) == 0:
            continue
        data = np.vstack((regulators[rows], targets[t : t + 1]))
        left, last = data @ data.T, len(rows)
        for _ in range(len(rows)):
            shares = left[last, :last] ** 2 / (
                np.maximum(np.diag(left)[:last], 1e-6) * max(left[last, last], 1e-9)
            )
            best = np.argmax(shares)
            if shares[best] < least:
                break
            found[count, 0] = t
            found[count, 1] = rows[best]
            signs[count] = np.sign(left[last, best])
            count += 1
            left -= np.outer(left[best], left[best] / left[best, best])
    return found[:count, 0], found[:count, 1], signs[:count]


@kernel
def _strongest(values: Floats, skipped: int, floor: float) -> Indices:
    rows, sizes, weakest = np.full(_SHORTLIST, -1), np.full(_SHORTLIST, floor), 0
    for j in range(len(values)):
        if abs(values[j]) > floor and j != skipped:
            rows[weakest], sizes[weakest] = j, abs(values[j])
            weakest = int(sizes.argmin())
            floor = sizes[weakest]
    return np.sort(rows[rows >= 0])
