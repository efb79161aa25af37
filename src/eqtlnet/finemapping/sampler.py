"""A Gibbs sampler over sets of causal variants, in which each of a few slots holds one or none.

Effects are normal with one of a few variances W. They and the noise's variance are integrated out.
Given the other slots, let d be a variant's residual sum of squares, c its product with the residual
of expression, and RSS that residual's sum of squares. The variant's Bayes factor is then

    (1 + W·d)^(-1/2) · (1 - c² / ((d + 1/W)·RSS))^(-rank/2).

Every conditional distribution is stored whole, because their mean is far less noisy than that of
the draws (Rao-Blackwellisation).
"""

import math
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.finemapping.gram import Gram, gram_row

N_SLOTS = 10  # the most signals in a gene; SuSiE's default is the same
_F32 = np.float32  # constants are cast, since one float64 would widen a whole vectorised loop


class SlotModel(NamedTuple):
    """The data and priors of one locus."""

    r: Floats  # each variant's correlation with expression
    variant_prior: Floats  # the probability that a filled slot holds each variant
    variances: Floats  # the values of W, ascending
    variance_prior: Floats  # the probability of each W
    rank: int  # the residual dimension of the locus


class GibbsChain(NamedTuple):
    """The conditional distributions that the sampler visited.

    Attributes
    ----------
    conditionals
        The distributions (rows, variants). Each sums to the probability that its slot is filled.
    conditioned_on
        For each of those rows, the variant in every other slot, or -1 (rows, slots).
    conditional_index
        The row that each update after the burn-in used (sweeps, slots).
    """

    conditionals: Floats
    conditioned_on: Indices
    conditional_index: Indices


@kernel
def sample_supports(
    gram: Gram, model: SlotModel, slot_log_odds: Floats, uniforms: Floats, n_burn_in: int
) -> tuple[GibbsChain, Floats, float]:
    """Sample sets of causal variants, conditional on there being at least one.

    ``slot_log_odds[k]`` is the prior for a slot to be filled when k others are. ``uniforms``
    (sweeps, slots, 2) choose each update's variant and its W.

    Returns
    -------
    chain
        The sweeps after the burn-in.
    size_probabilities
        Those of 0 to `N_SLOTS` signals, the first of which is 0.
    single_log_bf
        The ln of the mean Bayes factor of one variant alone.
    """
    n_variants = len(model.r)
    n_sweeps = len(uniforms)
    max_rows = n_sweeps * N_SLOTS
    conditionals = np.empty((max_rows, n_variants), _F32)
    p_filled = np.empty(max_rows)
    conditioned_on = np.empty((max_rows, N_SLOTS), np.int64)
    conditional_index = np.empty((n_sweeps, N_SLOTS), np.int64)
    workspace = np.empty((N_SLOTS + 2, n_variants), _F32)
    by_variance = np.empty((len(model.variances), n_variants), _F32)
    slot_variant = np.full(N_SLOTS, -1)
    slot_component = np.zeros(N_SLOTS, np.int64)  # the index of the slot's W
    size_weights = np.zeros(N_SLOTS + 1)
    n_rows = 0
    is_stale = True
    single_log_bf = 0.0
    for sweep in range(n_sweeps):
        for slot in range(N_SLOTS):
            # Consecutive empty slots are conditioned on the same variants, so they share a row.
            is_stale |= slot_variant[slot] >= 0
            slot_variant[slot] = -1
            filled_slots = np.flatnonzero(slot_variant >= 0)
            n_filled = len(filled_slots)
            if is_stale:
                log_bf = _slot_conditional(
                    gram,
                    model,
                    slot_variant[filled_slots],
                    slot_component[filled_slots],
                    workspace,
                    by_variance,
                    conditionals[n_rows],
                )
                p_filled[n_rows] = 1 / (1 + math.exp(min(-log_bf - slot_log_odds[n_filled], 99)))
                if n_filled == 0:
                    p_filled[n_rows] = 1
                    single_log_bf = log_bf
                conditioned_on[n_rows] = slot_variant
                n_rows += 1
            row = n_rows - 1
            probability = p_filled[row]
            conditional_index[sweep, slot] = row
            if sweep >= n_burn_in:
                size_weights[n_filled] += 1 - probability
                size_weights[n_filled + 1] += probability

            variant_draw, variance_draw = uniforms[sweep, slot]
            is_stale = variant_draw < probability
            if is_stale:
                slot_variant[slot] = _inverse_cdf(conditionals[row], variant_draw / probability)
                weights = by_variance[:, slot_variant[slot]]
                slot_component[slot] = _inverse_cdf(weights, variance_draw * weights.sum())
    for row in range(n_rows):
        for j in range(n_variants):
            conditionals[row, j] *= _F32(p_filled[row])
    chain = GibbsChain(conditionals[:n_rows], conditioned_on, conditional_index[n_burn_in:])
    return chain, size_weights / size_weights.sum(), single_log_bf


@kernel
def _slot_conditional(
    gram: Gram,
    model: SlotModel,
    other_variants: Indices,
    other_components: Indices,
    workspace: Floats,
    by_variance: Floats,
    out: Floats,
) -> float:
    """Compute a filled slot's distribution over variants, given the other slots.

    The probabilities go to ``out``, and their unnormalised terms for each W to ``by_variance``.
    Return the ln of the prior mean of the Bayes factor.
    """
    r, variant_prior, variances, variance_prior, rank = model
    n_variants = len(r)
    # d, c and RSS of the module's formula, by Cholesky elimination on every variant at once.
    d = workspace[-1]
    c = workspace[-2]
    rss = 1.0
    for j in range(n_variants):
        d[j] = 1
        c[j] = r[j]
    for a in range(len(other_variants)):
        pivot = other_variants[a]
        ld = gram_row(gram, pivot)
        column = workspace[a]
        scale = _F32(1 / math.sqrt(max(d[pivot], 0) + 1 / variances[other_components[a]]))
        y_loading = c[pivot] * scale
        rss -= y_loading * y_loading
        for j in range(n_variants):
            column[j] = ld[j]
        for b in range(a):
            factor = workspace[b, pivot]
            earlier_column = workspace[b]
            for j in range(n_variants):
                column[j] -= factor * earlier_column[j]
        for j in range(n_variants):
            column[j] *= scale
            d[j] -= column[j] * column[j]
            c[j] -= y_loading * column[j]

    # Bayes factors would overflow, so they are taken relative to the best fit at the widest W.
    inverse_rss = _F32(1 / max(rss, 1e-6))
    ridge = _F32(1 / variances[-1])
    for pivot in other_variants:
        c[pivot] = 0
    for j in range(n_variants):
        d[j] = max(d[j], _F32(0))
        c[j] = c[j] * c[j] * inverse_rss  # from here on, c holds c² / RSS
        out[j] = c[j] / (d[j] + ridge)
    # Numbers that are not negative have the order of their bits, whose maximum vectorises.
    bits = out.view(np.int32)
    largest_bits = np.int32(0)
    for j in range(n_variants):
        largest_bits = max(largest_bits, bits[j])
    bits[0] = largest_bits
    least_unexplained = max(_F32(1) - out[0], _F32(1e-6))

    out[:] = 0
    for k in range(len(variances)):
        ridge = _F32(1 / variances[k])
        terms = by_variance[k]
        rescale = _F32(1) / least_unexplained
        weight = _F32(variance_prior[k] / math.sqrt(variances[k]))
        for j in range(n_variants):
            inverse = _F32(1) / (d[j] + ridge)
            ratio = max((_F32(1) - c[j] * inverse) * rescale, _F32(1))
            terms[j] = weight * variant_prior[j] * np.sqrt(inverse) / _half_power(ratio, rank)
            out[j] += terms[j]
    for pivot in other_variants:
        out[pivot] = 0
    total = _F32(0)
    for j in range(n_variants):
        total += out[j]
    if total < 1e-30:
        return -np.inf
    for j in range(n_variants):
        out[j] *= _F32(1) / total
    return math.log(total) - rank / 2 * math.log(least_unexplained)


@inlined
def _half_power(base: np.float32, exponent: int) -> np.float32:
    """Return base^(exponent/2), for an exponent under 2¹⁸.

    It works by repeated squaring, which unlike exp and log vectorises.
    """
    result = np.sqrt(base) if exponent & 1 else _F32(1)
    for bit in range(1, 18):
        result *= base if exponent >> bit & 1 else _F32(1)
        base *= base
    return result


@inlined
def _inverse_cdf(weights: Floats, point: float) -> int:
    """Return the index at which the cumulative weight passes ``point``, or the last with any."""
    index = 0
    for j in range(len(weights)):
        if weights[j] > 0:
            index = j
            point -= weights[j]
            if point < 0:
                break
    return index
