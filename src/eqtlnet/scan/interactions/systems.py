"""Solves each variant's small linear system of effects, for many variants at once.

A variant has n effects. The first are *conditioning* effects, such as its main effect, and the
others are its interactions with the states, which are tested given those. A *system* is the scores'
covariance (n, n), with a further column for each kind of score. Gauss-Jordan sweeps turn it into
the effects' covariance and their estimates.

Variants are the last axis of every array and the innermost loop, ``v``, so that loops vectorise.
The kernels take them in batches, with these arrays:

    system    (n, n + kinds, variants)
    rotated   the same shape: the states' part of the system, on the calibration's axes
    chi2      (kinds + states + 1, variants): the three χ² of `Solution`, in their order
    work      (n + 1, variants): each diagonal entry before any adjustment, and a row of scratch

Counts of variants are unsigned, which spares Numba its check for negative indices. Constants are
float32, so that the screen's float32 arithmetic is not promoted.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask, chunk_slices, round_up
from eqtlnet.compiled import inlined, kernel
from eqtlnet.models.interaction.scores import MultiEffectScores
from eqtlnet.scan.interactions.products import DosageCodings, ScoreProducts

# The most variance that an effect is credited with explaining, since an r² is known only to about
# a tenth. Chosen by judgement.
MAX_EXPLAINED = 0.9
# An effect is not estimable if its pivot is under this fraction of its unadjusted diagonal entry.
# That is well above the rounding error of float32.
_PIVOT_TOLERANCE = 3e-5

_VARIANTS_AT_ONCE = 256
_PRODUCTS_AT_ONCE = 1 << 18
_ZERO = np.float32(0)
_ONE = np.float32(1)
_TINY = np.float32(1e-30)


class JointCalibration(NamedTuple):
    """What the joint test needs of the genes' `ScoreCalibration`, as a kernel can take it."""

    axes: Floats  # (genes, states, axes): uncorrelated combinations of the states' scores
    scales: Floats  # (genes, axes): the variance of each, over the model's
    between_donors: Floats  # (genes, states): the fraction of information in donors' levels
    r2_per_chi2: Floats  # (genes,): what turns the conditioning effects' χ² into an r²

    def take(self, genes: slice) -> "JointCalibration":
        return JointCalibration(*(array[genes] for array in self))


@dataclass(frozen=True)
class Solution:
    """The solved systems of one gene's variants.

    Attributes
    ----------
    covariance
        (n, n, variants): the model's covariance of the effects.
    effects
        (kinds, n, variants): the estimates from each kind of score.
    conditioning_chi2
        (kinds, variants): the χ² of the conditioning effects.
    marginal_chi2
        (states, variants): each state's χ² given only those, from the last kind of score.
    joint_chi2
        (variants,): the calibrated χ² of all states together.
    is_estimable
        (variants,): whether every state's interaction could be estimated.
    """

    covariance: Floats
    effects: Floats
    conditioning_chi2: Floats
    marginal_chi2: Floats
    joint_chi2: Floats
    is_estimable: Mask


def solve(
    scores: MultiEffectScores,
    calibration: JointCalibration,
    dosages: Floats,
    carriers: Floats | None,
) -> Solution:
    """Solve the systems of centred dosages (variants, donors), for the one gene in ``scores``."""
    _, n_kinds, n_effects, _ = scores.scores.shape
    n_states = calibration.between_donors.shape[1]
    n_variants, n_donors = dosages.shape
    system = np.empty((n_effects, n_effects + n_kinds, n_variants))
    chi2 = np.empty((n_kinds + n_states + 1, n_variants))

    # The products must still be in cache when they are used.
    values_per_variant = scores.explained[0, ..., 0].size + 2 * n_donors
    part_size = round_up(_PRODUCTS_AT_ONCE // values_per_variant + 1, _VARIANTS_AT_ONCE)
    for part in chunk_slices(n_variants, part_size):
        part_carriers = None if carriers is None else carriers[part]
        codings = DosageCodings(dosages[part], part_carriers, np.float64)
        _solve_gene(codings.multiply(scores), calibration, part.start, system, chi2)

    covariance = system[:, :n_effects]
    state_variances = np.einsum("kkv->kv", covariance)[-n_states:]
    return Solution(
        covariance=covariance,
        effects=system[:, n_effects:].swapaxes(0, 1),
        conditioning_chi2=chi2[:n_kinds],
        marginal_chi2=chi2[n_kinds:-1],
        joint_chi2=chi2[-1],
        is_estimable=(state_variances > 0).all(axis=0),
    )


@kernel
def _solve_gene(
    products: ScoreProducts,
    calibration: JointCalibration,
    first_variant: int,
    system_out: Floats,
    chi2_out: Floats,
) -> None:
    """Write one gene's fully swept systems and their χ², from the column ``first_variant`` on."""
    n_effects, width = system_out.shape[:2]
    n_variants = products.squares.shape[2]
    n_states = calibration.between_donors.shape[1]
    buffers = np.empty((2, n_effects, width, _VARIANTS_AT_ONCE))
    chi2 = np.empty((len(chi2_out), _VARIANTS_AT_ONCE))
    work = np.empty((n_effects + 1, _VARIANTS_AT_ONCE))
    for start in range(0, n_variants, _VARIANTS_AT_ONCE):
        system = buffers[0]
        batch_size = np.uint64(min(_VARIANTS_AT_ONCE, n_variants - start))
        out_start = np.uint64(first_variant + start)
        _fill_system(products, 0, start, batch_size, system, work)
        _test_jointly(calibration, 0, batch_size, system, buffers[1], chi2, work)
        for k in range(n_effects - n_states, n_effects):
            _sweep(system, k, batch_size, work)
        for a in range(n_effects):
            for b in range(width):
                for v in range(batch_size):
                    system_out[a, b, out_start + v] = system[a, b, v]
        for a in range(len(chi2_out)):
            for v in range(batch_size):
                chi2_out[a, out_start + v] = chi2[a, v]


@kernel
def joint_hits(
    products: ScoreProducts, calibration: JointCalibration, min_chi2: float
) -> tuple[Indices, Indices]:
    """Return the genes and variants of the pairs whose joint χ² is at least ``min_chi2``."""
    n_genes, n_kinds, n_effects, n_variants = products.scores.shape
    n_states = calibration.between_donors.shape[1]
    dtype = products.scores.dtype
    buffers = np.empty((2, n_effects, n_effects + n_kinds, _VARIANTS_AT_ONCE), dtype)
    chi2 = np.empty((n_kinds + n_states + 1, _VARIANTS_AT_ONCE), dtype)
    work = np.empty((n_effects + 1, _VARIANTS_AT_ONCE), dtype)
    hits = np.empty(n_genes * n_variants, np.int32)
    joint_chi2 = chi2[-1]
    system = buffers[0]
    rotated = buffers[1]
    n_hits = 0
    for gene in range(n_genes):
        for start in range(0, n_variants, _VARIANTS_AT_ONCE):
            batch_size = min(_VARIANTS_AT_ONCE, n_variants - start)
            _fill_system(products, gene, start, np.uint64(batch_size), system, work)
            _test_jointly(calibration, gene, np.uint64(batch_size), system, rotated, chi2, work)
            for v in range(batch_size):
                if joint_chi2[v] >= min_chi2:
                    hits[n_hits] = gene * n_variants + start + v
                    n_hits += 1
    return hits[:n_hits] // n_variants, hits[:n_hits] % n_variants


@inlined
def _fill_system(
    products: ScoreProducts,
    gene: int,
    start: int,
    batch_size: np.uint64,
    system: Floats,
    work: Floats,
) -> None:
    """Write the systems of a batch of variants, and their unadjusted diagonals to ``work``."""
    squares, explained, scores = products
    n_effects = len(system)
    n_covariates = explained.shape[2]
    first = np.uint64(start)
    for a in range(n_effects):
        for b in range(a + 1):
            entry = a * (a + 1) // 2 + b
            for v in range(batch_size):
                # The last b is a, which leaves the diagonal entry in ``work``.
                system[a, b, v] = work[a, v] = squares[gene, entry, first + v]
            row_a = explained[gene, a]
            row_b = explained[gene, b]
            for q in range(n_covariates % 4):
                for v in range(batch_size):
                    system[a, b, v] -= row_a[q, first + v] * row_b[q, first + v]
            # Four covariates at a time make fewer trips to memory.
            for q in range(n_covariates % 4, n_covariates, 4):
                for v in range(batch_size):
                    u = first + v
                    system[a, b, v] -= (
                        row_a[q, u] * row_b[q, u]
                        + row_a[q + 1, u] * row_b[q + 1, u]
                        + row_a[q + 2, u] * row_b[q + 2, u]
                        + row_a[q + 3, u] * row_b[q + 3, u]
                    )
            if a != b:
                for v in range(batch_size):
                    system[b, a, v] = system[a, b, v]
        for kind in range(scores.shape[1]):
            for v in range(batch_size):
                system[a, n_effects + kind, v] = scores[gene, kind, a, first + v]


@inlined
def _test_jointly(
    calibration: JointCalibration,
    gene: int,
    batch_size: np.uint64,
    system: Floats,
    rotated: Floats,
    chi2: Floats,
    work: Floats,
) -> None:
    """Sweep the conditioning effects out of ``system``, and fill ``chi2``."""
    axes, scales, between_donors, r2_per_chi2 = calibration
    n_effects = len(system)
    n_states = between_donors.shape[1]
    n_kinds = system.shape[1] - n_effects
    n_conditioning = n_effects - n_states
    scratch = n_effects  # the spare row of ``work``
    score_column = n_effects  # of ``rotated``

    chi2[:] = 0
    for k in range(n_conditioning):
        _sweep(system, k, batch_size, work)
        for kind in range(n_kinds):
            for v in range(batch_size):
                chi2[kind, v] += system[k, n_effects + kind, v] ** 2 / max(system[k, k, v], _TINY)

    # Scale each state's score for the variance that the main effect explains, and rotate it.
    r2_factor = np.float32(r2_per_chi2[gene])
    max_r2 = np.float32(MAX_EXPLAINED)
    for a in range(n_states):
        row = n_conditioning + a
        between_fraction = np.float32(between_donors[gene, a])
        for v in range(batch_size):
            score = system[row, n_effects + n_kinds - 1, v]
            unexplained = _ONE - between_fraction * min(r2_factor * chi2[n_kinds - 1, v], max_r2)
            chi2[n_kinds + a, v] = score * score / system[row, row, v]
            work[scratch, v] = score / math.sqrt(unexplained)
        for b in range(n_states):
            loading = np.float32(axes[gene, a, b])
            for v in range(batch_size):
                partial_sum = rotated[b, score_column, v] if a > 0 else _ZERO
                rotated[b, score_column, v] = loading * work[scratch, v] + partial_sum

    _rotate_covariance(axes, gene, batch_size, system, rotated)
    _sum_joint_chi2(scales, gene, batch_size, rotated, chi2, work)


@inlined
def _rotate_covariance(
    axes: Floats, gene: int, batch_size: np.uint64, system: Floats, rotated: Floats
) -> None:
    """Write the lower triangle of AᵀVA to ``rotated``, for the axes A and the states' block V."""
    n_states = axes.shape[1]
    n_conditioning = len(system) - n_states
    scratch = len(system) - 1  # a row that no state uses, for one row of AᵀV
    for a in range(n_states):
        for j in range(n_states):
            rotated[scratch, j] = 0
            for i in range(n_states):
                loading = np.float32(axes[gene, i, a])
                for v in range(batch_size):
                    entry = system[n_conditioning + i, n_conditioning + j, v]
                    rotated[scratch, j, v] += loading * entry
        for b in range(a + 1):
            rotated[a, b] = 0
            for j in range(n_states):
                loading = np.float32(axes[gene, j, b])
                for v in range(batch_size):
                    rotated[a, b, v] += loading * rotated[scratch, j, v]


@inlined
def _sum_joint_chi2(
    scales: Floats, gene: int, batch_size: np.uint64, rotated: Floats, chi2: Floats, work: Floats
) -> None:
    """Add up each axis's χ² given the axes before it, over its scale, by Gaussian elimination."""
    n_states = scales.shape[1]
    score_column = len(rotated)
    inverse_pivot = len(rotated)  # the spare row of ``work``
    joint_row = len(chi2) - 1
    for k in range(n_states):
        weight = np.float32(1 / scales[gene, k])
        for v in range(batch_size):
            work[inverse_pivot, v] = _ONE / max(rotated[k, k, v], _TINY)
            chi2[joint_row, v] += weight * rotated[k, score_column, v] ** 2 * work[inverse_pivot, v]
        for a in range(k + 1, n_states):
            for v in range(batch_size):
                multiplier = rotated[a, k, v] * work[inverse_pivot, v]
                rotated[a, score_column, v] -= multiplier * rotated[k, score_column, v]
            for b in range(k + 1, a + 1):
                for v in range(batch_size):
                    multiplier = rotated[a, k, v] * work[inverse_pivot, v]
                    rotated[a, b, v] -= multiplier * rotated[b, k, v]


@inlined
def _sweep(system: Floats, k: int, batch_size: np.uint64, work: Floats) -> None:
    """Do the step of Gauss-Jordan inversion for effect k. One that is not estimable gets zeros."""
    n_effects = len(system)
    width = system.shape[1]
    scratch = n_effects  # the spare row of ``work``
    for v in range(batch_size):
        is_estimable = system[k, k, v] > work[k, v] * np.float32(_PIVOT_TOLERANCE)
        work[scratch, v] = _ONE / system[k, k, v] if is_estimable else _ZERO
        system[k, k, v] = _ONE
    for b in range(width):
        for v in range(batch_size):
            system[k, b, v] *= work[scratch, v]
    for a in range(n_effects):
        if a != k:
            for v in range(batch_size):
                work[scratch, v] = system[a, k, v]
                system[a, k, v] = 0
            for b in range(width):
                for v in range(batch_size):
                    system[a, b, v] -= work[scratch, v] * system[k, b, v]
