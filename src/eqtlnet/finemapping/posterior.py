"""Bayesian fine-mapping: posterior inclusion probabilities (PIPs), and the variants to call."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.finemapping.credible_sets import find_credible_sets
from eqtlnet.finemapping.gram import Gram, new_gram
from eqtlnet.finemapping.locus import Locus, PerfectLDGroups
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.sampler import N_SLOTS, GibbsChain, SlotModel, sample_supports

# The prior of an effect is a mixture of three normals. These are their variances, as multiples of
# the noise's, and their weights. A variance v is a variant that explains about v / (1 + v) of
# expression: 2%, 7% and 33%. Small variances favour weak further signals; the large one keeps a
# strong eQTL from being split over its proxies. No fit or source is recorded for the values, so
# take them as judgement. `validation/finemapping.py` measures the calibration that they give.
EFFECT_VARIANCES = (0.02, 0.08, 0.5)
EFFECT_VARIANCE_WEIGHTS = (0.45, 0.4, 0.15)
# These trade time against Monte Carlo error, which at 64 sweeps is a few hundredths in a PIP that
# depends on another uncertain signal.
_N_SWEEPS = 64
_N_BURN_IN_SWEEPS = 4
_MIN_SELECTED_PIP = 0.01  # a floor, by judgement, that also bounds how many PIPs must be stored


class CredibleSet(NamedTuple):
    """One credible set of a locus."""

    number: int  # in the locus, from 1
    members: Indices  # rows of the locus
    pip: Floats  # of the members
    coverage: float
    purity: float

    def columns(self, lead: int) -> dict[str, float]:
        """Return columns of the output table. ``lead`` indexes the member that names the set."""
        return {
            "credible_set": self.number,
            "n_variants": len(self.members),
            "coverage": self.coverage,
            "purity": self.purity,
            "pip": self.pip[lead],
        }


@dataclass(frozen=True)
class FinemapCalls:
    """The result of fine-mapping one locus. All fields but the last have an entry per variant.

    Attributes
    ----------
    pip
        The posterior inclusion probability: the chance that the variant is causal.
    selected
        Whether the variant is called causal.
    credible_set
        The number of its credible set, from 1, or 0 outside any.
    n_identical
        The number of variants with the same dosages, itself included.
    weight
        The sparse regression's coefficient per copy of alt; NaN for the Bayesian method.
    set_statistics
        Each credible set's coverage and purity (sets, 2).
    """

    pip: Floats
    selected: Mask
    credible_set: Indices
    n_identical: Indices
    weight: Floats
    set_statistics: Floats

    @classmethod
    def not_finemapped(cls, n_variants: int) -> "FinemapCalls":
        """Return the result for a locus that was not fine-mapped."""
        missing = np.full(n_variants, np.nan)
        zeros = np.zeros(n_variants, int)
        return cls(
            pip=missing,
            selected=np.zeros(n_variants, bool),
            credible_set=zeros,
            n_identical=zeros,
            weight=missing,
            set_statistics=np.empty((0, 2)),
        )

    @property
    def columns(self) -> dict[str, Array]:
        """The columns of the output table, in which a variant outside any set has NaN."""
        return {
            "pip": self.pip,
            "selected": self.selected,
            "credible_set": np.where(self.credible_set > 0, self.credible_set, np.nan),
            "n_identical": self.n_identical,
            "weight": self.weight,
        }

    def credible_sets(self) -> Iterator[CredibleSet]:
        """Yield the credible sets, in order of their numbers."""
        for number, (coverage, purity) in enumerate(self.set_statistics, 1):
            members = np.flatnonzero(self.credible_set == number)
            yield CredibleSet(number, members, self.pip[members], coverage, purity)


def posterior_calls(
    locus: Locus, prior: SizePrior, seed: int, n_sweeps: int = _N_SWEEPS
) -> FinemapCalls:
    """Fine-map a locus by Gibbs sampling. Identical variants share their probability equally.

    Only each credible set's lead is selected here. Other variants are selected by a PIP threshold,
    which depends on all genes.
    """
    groups = PerfectLDGroups.from_locus(locus)
    posterior = _sample(locus, groups, prior, _uniform_draws(seed, n_sweeps))
    p_any_signal = 1 - posterior.size_probabilities[0]
    group_pip, credible_set, sets = find_credible_sets(
        posterior.gram, posterior.chain, groups.sizes, p_any_signal
    )
    pip = group_pip / groups.sizes
    is_set_lead = np.zeros(len(pip), bool)
    for set_number in range(1, len(sets) + 1):
        is_set_lead[np.argmax(pip * (credible_set == set_number))] = True
    return FinemapCalls(
        pip=pip[groups.group],
        selected=is_set_lead[groups.group],
        credible_set=credible_set[groups.group],
        n_identical=groups.sizes[groups.group],
        weight=np.full(len(groups.group), np.nan),
        set_statistics=sets,
    )


def size_posterior(locus: Locus, prior: SizePrior, seed: int) -> Floats:
    """Return the probabilities of 0 to `N_SLOTS` signals, roughly, from a short chain."""
    groups = PerfectLDGroups.from_locus(locus)
    return _sample(locus, groups, prior, _uniform_draws(seed, _N_SWEEPS // 4)).size_probabilities


class PipThresholder:
    """Collects many genes' PIPs, to find the threshold whose calls have the best expected F1.

    Calling the top k variants has an expected F1 of about 2·(their summed PIPs) / (k + the number
    of causal variants). At its maximum, the calls are the variants with a PIP above half of it.
    """

    def __init__(self) -> None:
        self._total_pip = 0.0
        self._candidate_pips: list[Floats] = [np.empty(0)]

    def add(self, pip: Floats) -> None:
        """Add one gene's PIPs."""
        self._total_pip += pip.sum()
        self._candidate_pips.append(pip[pip >= _MIN_SELECTED_PIP])

    def threshold(self, n_causal: float) -> float:
        """Return the PIP from which to call variants.

        ``n_causal`` is the number expected in all genes, including those too weak to fine-map.
        """
        pip = np.sort(np.concatenate(self._candidate_pips))[::-1]
        n_calls = np.arange(1, len(pip) + 1)
        expected_f1 = 2 * np.cumsum(pip) / (n_calls + max(self._total_pip, n_causal))
        return max(float(expected_f1.max(initial=0)) / 2, _MIN_SELECTED_PIP)


class _Posterior(NamedTuple):
    """A sampled posterior, over one representative of each group of identical variants."""

    gram: Gram
    chain: GibbsChain
    size_probabilities: Floats  # of 0 to N_SLOTS signals


def _sample(
    locus: Locus, groups: PerfectLDGroups, prior: SizePrior, uniforms: Floats
) -> _Posterior:
    """Sample models with at least one signal, and then add the probability of none."""
    r = locus.r[groups.representatives]
    # A prior narrower than the lead's effect would leave a residual for its proxies to explain.
    lead_variance = r[0] ** 2 / max(1 - r[0] ** 2, 1e-4)
    widest_variance = max(EFFECT_VARIANCES[-1], lead_variance)
    model = SlotModel(
        r=r.astype(np.float32),
        variant_prior=(groups.sizes / len(locus.r)).astype(np.float32),
        variances=locus.rank * np.array([*EFFECT_VARIANCES[:-1], widest_variance]),
        variance_prior=np.array(EFFECT_VARIANCE_WEIGHTS),
        rank=locus.rank,
    )
    gram = new_gram(locus.x[groups.representatives], n_precomputed=32)
    chain, size_weights, single_log_bf = sample_supports(
        gram, model, prior.slot_log_odds(locus.rank), uniforms, _N_BURN_IN_SWEEPS
    )
    # The odds of no signal against one are known exactly.
    size_weights[0] = size_weights[1] * math.exp(min(prior.log_odds_of_none - single_log_bf, 50))
    return _Posterior(gram, chain, size_weights / size_weights.sum())


@cache
def _uniform_draws(seed: int, n_sweeps: int) -> Floats:
    """Return the sampler's random numbers. All genes share them, so their order does not matter."""
    return np.random.default_rng(seed).random((_N_BURN_IN_SWEEPS + n_sweeps, N_SLOTS, 2))
