"""Neighbouring genes have correlated instruments, so one regulator makes several candidates."""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_of
from eqtlnet.compiled import kernel
from eqtlnet.networks.genes import LINKAGE_CHI2
from eqtlnet.networks.instruments import Instruments
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.windows import chromosome_of

_RELIABILITIES = np.linspace(0.05, 0.95, 10)  # the share of a regulator's noise that is real
_UNMEDIATED = 0.2  # the prior that a variant acts through a gene but not through its level
_MOST_MEDIATION = 30  # a neighbour that is downstream too looks much the same
_ROUNDS = 10


def linked_groups(pairs: Associations, instruments: Instruments, separate_r2: float) -> Indices:
    """Number the signals from 0. A signal is a target's best instrument, and those it explains.

    A linked one is a signal of its own if, given the better one, its r² is above ``separate_r2``.
    """
    row, r, directions = pairs.variant, pairs.columns["r"], instruments.directions
    chromosome = chromosome_of(instruments.loci)[row]
    order = np.lexsort((instruments.loci[row], -(r**2).astype(np.float32), chromosome, pairs.gene))
    locus = pairs.gene[order].astype(np.int64) << 32 | chromosome[order]
    linked_r2, group = LINKAGE_CHI2 / directions.shape[1], np.empty(len(row), int)
    owner = _owners(locus, row[order], r[order], directions, linked_r2, separate_r2)
    group[order] = np.unique(owner, return_inverse=True)[1]
    return group


def log_fits(r: Floats, df: Indices | int) -> Floats:
    return -df / 2 * np.log1p(-np.minimum(r**2, 1 - 1e-7))


def log_mediation(pairs: Associations, instruments: Instruments) -> Floats:
    """Return the ln Bayes factor that the regulator's own noise reaches the target too.

    If the effect passes through it, their residual correlation is the ratio of the instrument's
    z-scores, times the regulator's reliability. Otherwise it is like that with any other gene.
    """
    row, r = pairs.variant, pairs.columns["r"]
    seen, own = instruments.residual_correlation(row, pairs.gene, r), instruments.r[row]
    ratio, chance = r / own * np.sqrt((1 - own**2) / (1 - r**2)), instruments.background[row]
    spread = chance + (_RELIABILITIES[:, None] * (instruments.se / instruments.beta)[row]) ** 2
    logs = (seen**2 / chance - (seen - _RELIABILITIES[:, None] * ratio) ** 2 / spread) / 2
    factor = (np.exp(logs.clip(max=50)) * np.sqrt(chance / spread)).mean(axis=0)
    # A variant explains more of a mediator than of anything downstream, but for measurement error.
    excess = largest(row, np.abs(ratio))[row].clip(1)
    return np.log(_UNMEDIATED + (1 - _UNMEDIATED) * factor.clip(max=_MOST_MEDIATION)) - 2 * np.log(
        excess
    )


@dataclass(frozen=True)
class Credit:
    """Candidates by signal, likeliest first: signal k has ``members[starts[k]:starts[k + 1]]``."""

    members: Indices
    starts: Indices
    probability: Floats

    @classmethod
    def of(cls, group: Indices, row: Indices, evidence: Floats) -> "Credit":
        """A regulator that is credited with many other targets is likelier for this one too."""
        likelihood = np.exp(evidence - largest(group, evidence)[group])
        probability = np.zeros(len(row))
        for _ in range(_ROUNDS):
            weights = likelihood * (1 + np.bincount(row, probability)[row] - probability)
            probability = weights / np.bincount(group, weights)[group]
        members = np.lexsort((row, -probability.astype(np.float32), group))
        return cls(members, offsets_of(np.bincount(group)), probability)

    @property
    def best(self) -> Indices:
        return self.members[self.starts[:-1]]

    def others(self, signals: Indices) -> list[Indices]:
        return [self.members[self.starts[k] + 1 : self.starts[k + 1]] for k in signals.tolist()]


def largest(group: Indices, values: Floats) -> Floats:
    found = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(found, group, values)
    return found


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
