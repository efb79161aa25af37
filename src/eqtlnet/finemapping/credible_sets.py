"""Summarises a Gibbs chain as posterior inclusion probabilities (PIPs) and credible sets.

A *variant* here stands for a group of identical ones. A set's *coverage* is the probability that it
holds a causal variant, and its *purity* is the least |r| between its members.
"""

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.finemapping.gram import Gram, gram_row
from eqtlnet.finemapping.sampler import N_SLOTS, GibbsChain

# The defaults of SuSiE (Wang et al. 2020).
_MIN_COVERAGE = 0.95
_MIN_PURITY = 0.5
_MAX_FAILED_LEADS = 3  # bounds, by judgement, the time spent on signals too diffuse for a set


@kernel
def find_credible_sets(
    gram: Gram, chain: GibbsChain, group_sizes: Indices, p_any_signal: float
) -> tuple[Floats, Indices, Floats]:
    """Compute PIPs, and build a credible set around each lead in turn.

    Slots have no fixed meaning across sweeps. So a signal is named by its lead, and takes from each
    sweep the slot whose distribution lies in closest LD with that lead.

    Returns
    -------
    pip
        Each variant's PIP.
    credible_set
        The number of each variant's set, from 1, or 0 outside any.
    sets
        Each set's coverage and purity (sets, 2).
    """
    conditionals, _, conditional_index = chain
    n_sweeps = len(conditional_index)
    weights = np.zeros(len(conditionals), np.float32)
    for row in conditional_index.ravel():
        weights[row] += p_any_signal / n_sweeps
    pip = np.minimum(weights @ conditionals, 1).astype(np.float64)

    unassigned_pip = pip.copy()
    is_slot_free = np.ones(conditional_index.shape, np.bool_)
    credible_set = np.zeros(len(pip), np.int64)
    sets = np.empty((N_SLOTS, 2))
    n_sets = 0
    n_failures = 0
    while (
        n_sets < N_SLOTS
        and n_failures < _MAX_FAILED_LEADS
        and unassigned_pip.sum() >= _MIN_COVERAGE
    ):
        lead_r2 = gram_row(gram, int(np.argmax(unassigned_pip))) ** 2
        candidates = np.flatnonzero((lead_r2 >= _MIN_PURITY**2) & (credible_set == 0))
        size = 0
        coverage = 0.0
        purity = 0.0
        if pip[candidates].sum() >= _MIN_COVERAGE:
            affinity = conditionals @ (lead_r2 * lead_r2)
            slots = np.zeros(n_sweeps, np.int64)
            weights[:] = 0
            for sweep in range(n_sweeps):
                rows = conditional_index[sweep]
                slots[sweep] = np.argmax(np.where(is_slot_free[sweep], affinity[rows], -1))
                weights[rows[slots[sweep]]] += p_any_signal / n_sweeps
            signal_pip = _signal_pip(chain, weights, lead_r2 * (credible_set == 0))
            order = np.argsort(-signal_pip[candidates] / group_sizes[candidates], kind="mergesort")
            candidates = candidates[order]
            size, coverage, purity = _grow_pure_set(gram.x, candidates, signal_pip)
        if coverage < _MIN_COVERAGE:
            unassigned_pip[candidates] = 0
            n_failures += 1
            continue

        for sweep in range(n_sweeps):
            is_slot_free[sweep, slots[sweep]] = False
        sets[n_sets, 0] = min(coverage, 1)
        sets[n_sets, 1] = purity
        n_sets += 1
        members = candidates[:size]
        credible_set[members] = n_sets
        unassigned_pip = np.maximum(unassigned_pip - signal_pip, 0)
        unassigned_pip[members] = 0
    return pip, credible_set, sets[:n_sets]


@inlined
def _signal_pip(chain: GibbsChain, weights: Floats, lead_r2: Floats) -> Floats:
    """Return each variant's probability of being one signal's causal variant.

    That is the weighted sum of the signal's conditional distributions. Where two slots share a
    signal, each may well be empty given the other, and then the other slot's variant stands for it.
    ``lead_r2`` is LD with the signal's lead, and 0 for variants that are already in a set.
    """
    signal_pip = weights @ chain.conditionals
    for row in np.flatnonzero(weights):
        other_variants = chain.conditioned_on[row][chain.conditioned_on[row] >= 0]
        if len(other_variants) and lead_r2[other_variants].max() >= _MIN_PURITY**2:
            p_empty = max(1 - chain.conditionals[row].sum(), 0)
            proxy = other_variants[np.argmax(lead_r2[other_variants])]
            signal_pip[proxy] += weights[row] * p_empty
    return signal_pip


@kernel
def _grow_pure_set(x: Floats, candidates: Indices, signal_pip: Floats) -> tuple[int, float, float]:
    """Add candidates in order until the set has its coverage, skipping any that make it impure.

    The members are moved to the front of ``candidates``. Return the size, coverage and purity.
    """
    member_x = np.empty((len(candidates), x.shape[1]), x.dtype)
    size = 0
    coverage = 0.0
    purity = 1.0
    unvisited_pip = signal_pip[candidates].sum()
    for i in range(len(candidates)):
        variant = candidates[i]
        if coverage >= _MIN_COVERAGE or coverage + unvisited_pip < _MIN_COVERAGE:
            break
        weakest_ld = np.abs(member_x[:size] @ x[variant]).min() if size else 1.0
        unvisited_pip -= signal_pip[variant]
        if weakest_ld >= _MIN_PURITY:
            candidates[i] = candidates[size]
            candidates[size] = variant
            member_x[size] = x[variant]
            size += 1
            coverage += signal_pip[variant]
            purity = min(purity, weakest_ld)
    return size, coverage, purity
