"""Inclusion probabilities, credible sets, and the variants to call."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.compiled import kernel
from eqtlnet.finemapping.gram import Gram, gram_row, new_gram
from eqtlnet.finemapping.locus import Distinct, Locus
from eqtlnet.finemapping.prior import SizePrior
from eqtlnet.finemapping.sampler import N_SLOTS, Draws, sample_supports

COVERAGE, LEAST_PURITY = 0.95, 0.5
# A signal's variance over the noise's, and how common each size is.
EFFECT_VARIANCES, EFFECT_SHARES = (0.02, 0.08, 0.5), (0.45, 0.4, 0.15)
_SWEEPS, _BURN_IN = 64, 4
_MOST_FAILURES = 3
_LEAST_SELECTED = 0.01


@dataclass(frozen=True)
class Calls:
    """Per variant of a locus. ``credible_set`` is 0 outside any, and ``weight`` is per copy of alt.

    ``sets`` has each set's coverage and purity.
    """

    pip: Floats
    selected: Mask
    credible_set: Indices
    n_identical: Indices
    weight: Floats
    sets: Floats

    @classmethod
    def none(cls, count: int) -> "Calls":
        unknown, zeros = np.full(count, np.nan), np.zeros(count, int)
        return cls(unknown, zeros > 0, zeros, zeros, unknown, np.empty((0, 2)))

    @property
    def columns(self) -> dict[str, Array]:
        member = np.where(self.credible_set > 0, self.credible_set, np.nan)
        return {k: v for k, v in vars(self).items() if k != "sets"} | {"credible_set": member}


def posterior_calls(locus: Locus, prior: SizePrior, seed: int, sweeps: int = _SWEEPS) -> Calls:
    distinct = Distinct.of(locus)
    gram, sampled, sizes = _sample(locus, distinct, prior, _draws(seed, sweeps))
    present = 1 - sizes[0]
    pip, member, sets = _summarise(gram, sampled, distinct.sizes, present)
    pip = pip / distinct.sizes
    selected = np.zeros(len(pip), bool)  # the sets' leads; `Selection` adds the others
    for number in range(1, len(sets) + 1):
        selected[np.argmax(pip * (member == number))] = True
    group = distinct.group
    return Calls(
        pip[group],
        selected[group],
        member[group],
        distinct.sizes[group],
        np.full(len(group), np.nan),
        sets,
    )


class Selection:
    """The calls with the best expected F1 over many genes: the probabilities above half of it."""

    def __init__(self) -> None:
        self._expected, self._likely = 0.0, list[Floats]([np.empty(0)])

    def add(self, pip: Floats) -> None:
        self._expected += pip.sum()
        self._likely.append(pip[pip >= _LEAST_SELECTED])

    def threshold(self, n_causal: float) -> float:
        """``n_causal`` is the number expected in all genes, also those too weak to fine-map."""
        pip = np.sort(np.concatenate(self._likely))[::-1]
        f1 = 2 * np.cumsum(pip) / (np.arange(1, len(pip) + 1) + max(self._expected, n_causal))
        return max(float(f1.max(initial=0)) / 2, _LEAST_SELECTED)


def size_posterior(locus: Locus, prior: SizePrior, seed: int) -> Floats:
    """Return roughly the chance of each number of signals."""
    return _sample(locus, Distinct.of(locus), prior, _draws(seed, _SWEEPS // 4))[-1]


def _sample(
    locus: Locus, distinct: Distinct, prior: SizePrior, draws: Floats
) -> tuple[Gram, Draws, Floats]:
    r, rank = locus.r[distinct.first], locus.rank
    # A prior narrower than the lead's effect would leave a residual for its proxies to explain.
    widest = max(EFFECT_VARIANCES[-1], r[0] ** 2 / max(1 - r[0] ** 2, 1e-4))
    variances = rank * np.array([*EFFECT_VARIANCES[:-1], widest])
    shares = (distinct.sizes / len(locus.r)).astype(np.float32)
    model = r.astype(np.float32), shares, variances, np.array(EFFECT_SHARES), rank
    gram = new_gram(locus.x[distinct.first], ahead=32)
    sampled, sizes, log_single = sample_supports(
        gram, model, prior.slot_log_odds(rank), draws, _BURN_IN
    )
    # The odds of no signal against one are known exactly.
    sizes[0] = sizes[1] * math.exp(min(prior.log_odds_of_none - log_single, 50))
    return gram, sampled, sizes / sizes.sum()


@cache
def _draws(seed: int, sweeps: int) -> Floats:
    return np.random.default_rng(seed).random((_BURN_IN + sweeps, N_SLOTS, 2))


@kernel
def _summarise(
    gram: Gram, sampled: Draws, sizes: Indices, present: float
) -> tuple[Floats, Indices, Floats]:
    """Return the groups' probabilities and credible sets, and those sets' coverage and purity.

    Slots have no fixed meaning. So a signal is named by its lead, and takes from each sweep the
    slot whose distribution lies nearest to that. Where two slots share a signal, each may well be
    empty given the other, and then the other's variant stands for it.
    """
    rows, held, row_of = sampled
    n_sweeps, free = len(row_of), np.ones(row_of.shape, np.bool_)
    shares = np.zeros(len(rows), np.float32)
    for row in row_of.ravel():
        shares[row] += present / n_sweeps
    pip = np.minimum(shares @ rows, 1).astype(np.float64)
    rest, member = pip.copy(), np.zeros(len(pip), np.int64)
    sets, n_sets, failures = np.empty((N_SLOTS, 2)), 0, 0
    while n_sets < N_SLOTS and failures < _MOST_FAILURES and rest.sum() >= COVERAGE:
        closeness = gram_row(gram, int(np.argmax(rest))) ** 2
        near = np.flatnonzero((closeness >= LEAST_PURITY**2) & (member == 0))
        size, coverage, purity = 0, 0.0, 0.0
        if pip[near].sum() >= COVERAGE:
            scores, taken = rows @ (closeness * closeness), np.zeros(n_sweeps, np.int64)
            shares[:] = 0
            for sweep in range(n_sweeps):
                taken[sweep] = np.argmax(np.where(free[sweep], scores[row_of[sweep]], -1))
                shares[row_of[sweep, taken[sweep]]] += present / n_sweeps
            signal, is_open = shares @ rows, closeness * (member == 0)
            for row in np.flatnonzero(shares):
                others = held[row][held[row] >= 0]
                if len(others) and is_open[others].max() >= LEAST_PURITY**2:
                    empty = max(1 - rows[row].sum(), 0)
                    signal[others[np.argmax(is_open[others])]] += shares[row] * empty
            near = near[np.argsort(-signal[near] / sizes[near], kind="mergesort")]
            size, coverage, purity = _pure_set(gram[0], near, signal)
        if coverage < COVERAGE:
            rest[near], failures = 0, failures + 1
            continue
        for sweep in range(n_sweeps):
            free[sweep, taken[sweep]] = False
        sets[n_sets, 0], sets[n_sets, 1] = min(coverage, 1), purity
        n_sets += 1
        member[near[:size]], rest = n_sets, np.maximum(rest - signal, 0)
        rest[near[:size]] = 0
    return pip, member, sets[:n_sets]


@kernel
def _pure_set(x: Floats, ranked: Indices, signal: Floats) -> tuple[int, float, float]:
    """Move a set's members to the front of ``ranked``, passing over those that make it impure.

    Return its size, coverage and purity.
    """
    members, size, coverage, purity = np.empty((len(ranked), x.shape[1]), x.dtype), 0, 0.0, 1.0
    left = signal[ranked].sum()
    for place in range(len(ranked)):
        variant = ranked[place]
        if coverage >= COVERAGE or coverage + left < COVERAGE:
            break
        least = np.abs(members[:size] @ x[variant]).min() if size else 1.0
        left -= signal[variant]
        if least >= LEAST_PURITY:
            ranked[place], ranked[size], members[size] = ranked[size], variant, x[variant]
            size, coverage, purity = size + 1, coverage + signal[variant], min(purity, least)
    return size, coverage, purity
