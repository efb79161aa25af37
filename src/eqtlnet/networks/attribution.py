"""Attributes each trans signal to one of several linked regulators.

Neighbouring genes have instruments in LD, so one true regulator makes several candidates for the
same target. A *signal* is such a cluster of candidates. Here, as in both methods that use it, the
``variant`` of a pair is the index of an instrument, and its column ``r`` is that instrument's
correlation with the target.
"""

from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, offsets_from_sizes
from eqtlnet.compiled import kernel
from eqtlnet.networks.genes import LINKAGE_CHI2
from eqtlnet.networks.instruments import Instruments
from eqtlnet.scan.pairs import Associations
from eqtlnet.scan.windows import chromosome_of

# A regulator's reliability is the fraction of its residual variance that is real, and not
# measurement error. It is unknown, so it gets a uniform prior on this grid.
_RELIABILITIES = np.linspace(0.05, 0.95, 10)
# The next two bound the Bayes factor for mediation, to between 0.2 and about 24. That weight was
# chosen by judgement with the yeast cross of docs/validation.md in view, and not fitted.
# The prior that a variant acts through a gene but not its level, as by changing the protein.
_UNMEDIATED_PRIOR = 0.2
# A cap, because a neighbour that is itself downstream looks much like a mediator.
_MAX_MEDIATION_FACTOR = 30
_N_ATTRIBUTION_ROUNDS = 10  # a fixed number, by judgement, with no test of convergence
_INSEPARABLE_R2 = 0.99  # instruments in closer LD are always one signal


def pair_keys(gene: Indices, label: Indices) -> Indices:
    """Pack a gene and another index into one integer, which sorts by gene first."""
    return gene.astype(np.int64) << 32 | label


def group_max(group: Indices, values: Floats) -> Floats:
    """Return the largest value in each group, for groups numbered from 0."""
    maxima = np.full(group.max(initial=-1) + 1, -np.inf)
    np.maximum.at(maxima, group, values)
    return maxima


def group_min(group: Indices, values: Floats) -> Floats:
    """Do what `group_max` does, for the smallest value."""
    return -group_max(group, -values)


def cluster_into_signals(
    pairs: Associations, instruments: Instruments, independent_r2: float
) -> Indices:
    """Return each pair's signal, numbered from 0.

    A signal is a target's best instrument and the linked ones that it explains. A linked instrument
    is a signal of its own if its r², conditional on the better one, is above ``independent_r2``.
    """
    instrument = pairs.variant
    r = pairs.columns["r"]
    chromosome = chromosome_of(instruments.loci)[instrument]
    strength = (r**2).astype(np.float32)  # rounded, so that position breaks near ties
    order = np.lexsort((instruments.loci[instrument], -strength, chromosome, pairs.gene))
    leads = _signal_leads(
        pair_keys(pairs.gene[order], chromosome[order]),
        instrument[order],
        r[order],
        instruments.unit_dosages,
        LINKAGE_CHI2 / instruments.unit_dosages.shape[1],
        independent_r2,
    )
    signal = np.empty(len(pairs), int)
    signal[order] = np.unique(leads, return_inverse=True)[1]
    return signal


def log_likelihood_ratio(r: Floats, df: Indices | int) -> Floats:
    """Return the ln likelihood ratio of a regression with correlation r, against no effect."""
    return -df / 2 * np.log1p(-np.minimum(r**2, 1 - 1e-7))


def mediation_log_bayes_factor(pairs: Associations, instruments: Instruments) -> Floats:
    """Return each pair's ln Bayes factor that the regulator's own noise reaches the target too.

    If the effect passes through the regulator, their residual correlation is the ratio of the
    instrument's z-scores, times the regulator's reliability. Otherwise it is like the regulator's
    correlation with any other gene.
    """
    instrument = pairs.variant
    trans_r = pairs.columns["r"]
    cis_r = instruments.cis_r[instrument]
    observed = instruments.residual_correlation(instrument, pairs.gene, trans_r)
    z_ratio = trans_r / cis_r * np.sqrt((1 - cis_r**2) / (1 - trans_r**2))

    # A ratio of normal densities (reliabilities, pairs), averaged over the reliabilities.
    reliability = _RELIABILITIES[:, None]
    null_variance = instruments.background_r2[instrument]
    relative_error = (instruments.se / instruments.beta)[instrument]
    mediated_variance = null_variance + (reliability * relative_error) ** 2
    exponent = (
        observed**2 / null_variance - (observed - reliability * z_ratio) ** 2 / mediated_variance
    ) / 2
    factor = np.mean(
        np.exp(exponent.clip(max=50)) * np.sqrt(null_variance / mediated_variance), axis=0
    )
    bounded = _UNMEDIATED_PRIOR + (1 - _UNMEDIATED_PRIOR) * factor.clip(max=_MAX_MEDIATION_FACTOR)

    # A variant explains more of a mediator than of anything downstream, but for measurement error.
    # So a regulator is penalised if its instrument has a larger z-score for any target.
    largest_z_ratio = group_max(instrument, np.abs(z_ratio))[instrument].clip(1)
    return np.log(bounded) - 2 * np.log(largest_z_ratio)


@dataclass(frozen=True)
class Attribution:
    """The probability that each candidate is its signal's regulator.

    Attributes
    ----------
    members, starts
        Signal k's candidates, likeliest first, are the pairs ``members[starts[k]:starts[k + 1]]``.
    probability
        An entry per pair. Those of a signal sum to 1.
    """

    members: Indices
    starts: Indices
    probability: Floats

    @classmethod
    def from_evidence(
        cls, signal: Indices, instrument: Indices, log_likelihood: Floats
    ) -> "Attribution":
        """Combine each pair's own evidence with a prior that is learnt by iteration.

        A regulator's prior weight is 1 plus its expected number of other targets.
        """
        likelihood = np.exp(log_likelihood - group_max(signal, log_likelihood)[signal])
        probability = np.zeros(len(instrument))
        for _ in range(_N_ATTRIBUTION_ROUNDS):
            prior = 1 + np.bincount(instrument, probability)[instrument] - probability
            weights = likelihood * prior
            probability = weights / np.bincount(signal, weights)[signal]
        members = np.lexsort((instrument, -probability.astype(np.float32), signal))
        return cls(members, offsets_from_sizes(np.bincount(signal)), probability)

    @property
    def best(self) -> Indices:
        """The index of each signal's likeliest pair."""
        return self.members[self.starts[:-1]]

    def alternatives(self, signals: Indices, regulator: Indices) -> list[tuple[Indices, Floats]]:
        """Return these signals' runners-up and their probabilities, given each pair's regulator."""
        runners_up = (
            self.members[self.starts[k] + 1 : self.starts[k + 1]] for k in signals.tolist()
        )
        return [(regulator[rows], self.probability[rows]) for rows in runners_up]


@kernel
def _signal_leads(
    block: Indices,
    instrument: Indices,
    r: Floats,
    unit_dosages: Floats,
    linked_r2: float,
    independent_r2: float,
) -> Indices:
    """Return the index of the pair that leads each pair's signal.

    Pairs come in blocks of one target and chromosome, strongest first.
    """
    leads = np.full(len(r), -1)
    for lead in range(len(r)):
        if leads[lead] >= 0:
            continue
        leads[lead] = lead
        for other in range(lead + 1, len(r)):
            if block[other] != block[lead]:
                break
            if leads[other] >= 0:
                continue
            ld = np.dot(unit_dosages[instrument[lead]], unit_dosages[instrument[other]])
            unexplained = (1 - ld * ld) * (1 - r[lead] ** 2)
            is_independent = (
                ld * ld < _INSEPARABLE_R2
                and (r[other] - ld * r[lead]) ** 2 > independent_r2 * unexplained
            )
            if ld * ld > linked_r2 and not is_independent:
                leads[other] = lead
    return leads
