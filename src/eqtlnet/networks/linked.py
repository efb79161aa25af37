"""Neighbouring genes have correlated instruments, so one regulator makes several candidates."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.compiled import kernel
from eqtlnet.scan.windows import chromosome_of

_LINKAGE_CHI2 = 6.63  # p = 0.01


@dataclass(frozen=True)
class Credit:
    """The candidates that are credited, their shares of the evidence, and those they explain."""

    best: Indices
    probability: Floats
    members: Indices
    starts: Indices

    def others(self, number: int) -> Indices:
        return self.members[self.starts[number] + 1 : self.starts[number + 1]]


def in_linkage(correlation: Floats, n_donors: int) -> Mask:
    return correlation**2 * n_donors > _LINKAGE_CHI2


def credit_linked(
    pairs: tuple[Indices, Indices],
    r: Floats,
    *,
    df: Indices,
    directions: Floats,
    tss: Indices,
    strength: Floats,
    separate_r2: float,
) -> Credit:
    """Give each target's signal to the instrument that fits it best.

    ``pairs`` are regulators and targets, and ``r`` each instrument's correlation with its target.
    A linked candidate stays an edge of its own if, given the better one, its r² is still above
    ``separate_r2``. Of identical instruments, the one with the most ``strength`` in cis is first.
    """
    regulator, target = pairs
    chromosome = chromosome_of(tss)[regulator]
    fit = (r**2).astype(np.float32)
    order = np.lexsort((tss[regulator], -strength[regulator], -fit, chromosome, target))
    locus = target[order].astype(np.int64) << 32 | chromosome[order]
    linked_r2 = _LINKAGE_CHI2 / directions.shape[1]
    owner = _owners(locus, regulator[order], r[order], directions, linked_r2, separate_r2)
    log_likelihood = (-df / 2 * np.log1p(-(r**2)))[order]
    weight = np.exp(log_likelihood - log_likelihood[owner])
    best = np.flatnonzero(owner == np.arange(len(owner)))
    by_owner = np.argsort(owner, kind="stable")
    starts = np.searchsorted(owner[by_owner], np.append(best, len(owner)))
    return Credit(order[best], 1 / np.bincount(owner, weight)[best], order[by_owner], starts)


@kernel
def _owners(
    locus: Indices,
    regulator: Indices,
    r: Floats,
    directions: Floats,
    linked_r2: float,
    separate_r2: float,
) -> Indices:
    owner = np.full(len(r), -1)
    for best in range(len(r)):
        if owner[best] >= 0:
            continue
        owner[best] = best
        for other in range(best + 1, len(r)):
            if locus[other] != locus[best]:
                break
            if owner[other] >= 0:
                continue
            ld = np.dot(directions[regulator[best]], directions[regulator[other]])
            left = (1 - ld * ld) * (1 - r[best] ** 2)
            separate = ld * ld < 0.99 and (r[other] - ld * r[best]) ** 2 > separate_r2 * left
            if ld * ld > linked_r2 and not separate:
                owner[other] = best
    return owner
