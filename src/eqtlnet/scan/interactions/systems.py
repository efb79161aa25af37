"""Solves each variant's small system of effects. Loops run over variants, so they vectorise."""

import math
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, round_up, slices
from eqtlnet.compiled import inlined, kernel
from eqtlnet.models.interaction.scores import WideScores

Products = tuple[Floats, Floats, Floats]  # of squares, explained and scores; variants come last
# The calibration's axes, scales and shares between donors, and what turns the given χ² into r².
JointRule = tuple[Floats, Floats, Floats, Floats]

MOST_EXPLAINED = 0.9  # an r² is known to about a tenth
_LEAST_PIVOT = 3e-5  # of its diagonal entry, and well above the rounding of float32
_VARIANTS_AT_ONCE = 256
_PRODUCTS_AT_ONCE = 1 << 18
_ZERO, _TINY = np.float32(0), np.float32(1e-30)


@dataclass(frozen=True)
class Solution:
    """One gene's variants, which are the last axis.

    Attributes
    ----------
    inverse, effects
        (n, n, variants) and (kinds, n, variants): the model's covariance, and the estimates.
    given
        (kinds, variants): the χ² of the given effects.
    alone
        (states, variants): each state's χ² given those only, from the last kind of score.
    joint
        (variants,): the states' calibrated χ².
    """

    inverse: Floats
    effects: Floats
    given: Floats
    alone: Floats
    joint: Floats
    estimable: Mask


class Dosages:
    """Centred dosages (variants, donors), in the forms that products take.

    With ``carriers``, the first effect is that of carrying alt, not of the dosage.
    """

    def __init__(self, x: Floats, carriers: Floats | None, dtype: type) -> None:
        # Transposed views cost BLAS nothing, and copies would cost more than the products.
        self._forms: list[Floats] = [
            each.astype(dtype, copy=False).T for each in (carriers, x) if each is not None
        ]
        self._narrow = [each.astype(np.float32, copy=False) for each in self._forms]
        self._squares: list[Floats] = [
            a * b for k, a in enumerate(self._forms) for b in self._forms[: k + 1]
        ]

    def products(self, scores: WideScores) -> Products:
        if len(self._forms) == 1:
            squares = _times(scores.squares, self._squares[0])
            found = _times(scores.scores, self._forms[0])
            return squares, _times(scores.explained, self._narrow[0]), found
        # An entry of the covariance takes the form of both of its effects.
        of_effects = np.arange(scores.scores.shape[2]) > 0
        of_entries = of_effects[np.array(np.tril_indices(len(of_effects)))].sum(axis=0)
        return (
            _by_form(scores.squares, of_entries, self._squares),
            _by_form(scores.explained, of_effects, self._narrow),
            _by_form(scores.scores[:, 0], of_effects, self._forms)[:, None],
        )


def solve(scores: WideScores, rule: JointRule, x: Floats, carriers: Floats | None) -> Solution:
    """Solve for the one gene that the first two arguments hold."""
    (_, kinds, size, _), n_states = scores.scores.shape, rule[2].shape[1]
    system, rest = np.empty((size, size + kinds, len(x))), np.empty((kinds + n_states + 1, len(x)))
    # The products must still be in cache when they are used.
    per_variant = scores.explained[0, ..., 0].size + 2 * x.shape[1]
    for part in slices(len(x), round_up(_PRODUCTS_AT_ONCE // per_variant + 1, _VARIANTS_AT_ONCE)):
        dosages = Dosages(x[part], None if carriers is None else carriers[part], np.float64)
        _solve_gene(dosages.products(scores), rule, part.start, system, rest)
    effects, given, alone = system[:, size:].swapaxes(0, 1), rest[:kinds], rest[kinds:-1]
    estimable = (np.einsum("kkv->kv", system[:, :size])[-n_states:] > 0).all(axis=0)
    return Solution(system[:, :size], effects, given, alone, rest[-1], estimable)


def _times(rows: Floats, columns: Floats) -> Floats:
    return (rows.reshape(-1, len(columns)) @ columns).reshape(*rows.shape[:-1], -1)


def _by_form(rows: Floats, form: Array, columns: list[Floats]) -> Floats:
    """Multiply the entries of the second axis, each by its own form of the dosages."""
    result = np.empty((*rows.shape[:-1], columns[0].shape[1]), rows.dtype)
    for number, own in enumerate(columns):
        result[:, form == number] = _times(rows[:, form == number], own)
    return result


@kernel
def _solve_gene(
    products: Products, rule: JointRule, first: int, system: Floats, rest: Floats
) -> None:
    (size, width), count = system.shape[:2], products[0].shape[2]
    run = np.empty((2, size, width, _VARIANTS_AT_ONCE))
    own_rest = np.empty((len(rest), _VARIANTS_AT_ONCE))
    work = np.empty((size + 1, _VARIANTS_AT_ONCE))
    for start in range(0, count, _VARIANTS_AT_ONCE):
        own = run[0]
        span = np.uint64(min(_VARIANTS_AT_ONCE, count - start))
        place = np.uint64(first + start)
        _test_jointly(products, rule, (0, start, span), own, run[1], own_rest, work)
        for k in range(size - rule[2].shape[1], size):
            _sweep(own, k, span, work)
        for a in range(size):
            for b in range(width):
                for v in range(span):
                    system[a, b, place + v] = own[a, b, v]
        for a in range(len(rest)):
            for v in range(span):
                rest[a, place + v] = own_rest[a, v]


@kernel
def joint_hits(products: Products, rule: JointRule, limit: float) -> tuple[Indices, Indices]:
    """Return the genes and variants whose joint χ² is at least ``limit``."""
    (n_genes, kinds, size, count), dtype = products[2].shape, products[2].dtype
    run = np.empty((2, size, size + kinds, _VARIANTS_AT_ONCE), dtype)
    rest = np.empty((kinds + rule[2].shape[1] + 1, _VARIANTS_AT_ONCE), dtype)
    work, found = np.empty((size + 1, _VARIANTS_AT_ONCE), dtype), 0
    hits, joint, system, turned = np.empty(n_genes * count, np.int32), rest[-1], run[0], run[1]
    for gene in range(n_genes):
        for start in range(0, count, _VARIANTS_AT_ONCE):
            length = min(_VARIANTS_AT_ONCE, count - start)
            _test_jointly(
                products, rule, (gene, start, np.uint64(length)), system, turned, rest, work
            )
            for v in range(length):
                if joint[v] >= limit:
                    hits[found] = gene * count + start + v
                    found += 1
    return hits[:found] // count, hits[:found] % count


@inlined
def _test_jointly(
    products: Products,
    rule: JointRule,
    run: tuple[int, int, np.uint64],
    system: Floats,
    turned: Floats,
    rest: Floats,
    work: Floats,
) -> None:
    """Leave ``system`` swept by the given effects, and in ``rest`` the χ² that `Solution` names."""
    (axes, scales, between, per_chi), (gene, _, span) = rule, run
    size, n_states = len(system), between.shape[1]
    kinds, n_given, one = system.shape[1] - size, size - n_states, np.float32(1)
    _fill(products, run, system, work)
    rest[:] = 0
    for k in range(n_given):
        _sweep(system, k, span, work)
        for kind in range(kinds):
            for v in range(span):
                rest[kind, v] += system[k, size + kind, v] ** 2 / max(system[k, k, v], _TINY)
    # The states' block is turned to the calibration's axes, with its scores as the last column.
    per, most = np.float32(per_chi[gene]), np.float32(MOST_EXPLAINED)
    for a in range(n_states):
        row, share = n_given + a, np.float32(between[gene, a])
        for v in range(span):
            score = system[row, size + kinds - 1, v]
            left = one - share * min(per * rest[kinds - 1, v], most)
            rest[kinds + a, v] = score * score / system[row, row, v]
            work[size, v] = score / math.sqrt(left)
        for b in range(n_states):
            factor = np.float32(axes[gene, a, b])
            for v in range(span):
                turned[b, size, v] = factor * work[size, v] + (turned[b, size, v] if a else _ZERO)
    for a in range(n_states):
        for j in range(n_states):
            turned[size - 1, j] = 0
            for i in range(n_states):
                factor = np.float32(axes[gene, i, a])
                for v in range(span):
                    turned[size - 1, j, v] += factor * system[n_given + i, n_given + j, v]
        for b in range(a + 1):
            turned[a, b] = 0
            for j in range(n_states):
                factor = np.float32(axes[gene, j, b])
                for v in range(span):
                    turned[a, b, v] += factor * turned[size - 1, j, v]
    for k in range(n_states):
        weight = np.float32(1 / scales[gene, k])
        for v in range(span):
            work[size, v] = one / max(turned[k, k, v], _TINY)
            rest[len(rest) - 1, v] += weight * turned[k, size, v] ** 2 * work[size, v]
        for a in range(k + 1, n_states):
            for v in range(span):
                turned[a, size, v] -= turned[a, k, v] * work[size, v] * turned[k, size, v]
            for b in range(k + 1, a + 1):
                for v in range(span):
                    turned[a, b, v] -= turned[a, k, v] * work[size, v] * turned[b, k, v]


@inlined
def _fill(
    products: Products, run: tuple[int, int, np.uint64], system: Floats, least: Floats
) -> None:
    """Write the covariance with the scores as further columns, and the smallest usable pivots."""
    (squares, explained, scores), (gene, start, span) = products, run
    size, first = len(system), np.uint64(start)
    for a in range(size):
        for b in range(a + 1):
            entry = a * (a + 1) // 2 + b
            for v in range(span):
                system[a, b, v] = least[a, v] = squares[gene, entry, first + v]
            left, right, count = explained[gene, a], explained[gene, b], explained.shape[2]
            for q in range(count % 4):
                for v in range(span):
                    system[a, b, v] -= left[q, first + v] * right[q, first + v]
            for q in range(count % 4, count, 4):  # fewer trips to memory
                for v in range(span):
                    u = first + v
                    pair = left[q, u] * right[q, u] + left[q + 1, u] * right[q + 1, u]
                    system[a, b, v] -= (
                        pair + left[q + 2, u] * right[q + 2, u] + left[q + 3, u] * right[q + 3, u]
                    )
            for v in range(span * np.uint64(a != b)):
                system[b, a, v] = system[a, b, v]
        for kind in range(scores.shape[1]):
            for v in range(span):
                system[a, size + kind, v] = scores[gene, kind, a, first + v]


@inlined
def _sweep(system: Floats, k: int, span: np.uint64, work: Floats) -> None:
    """One step of Gauss and Jordan's inversion. An effect that is not estimable gets zeros."""
    size, width, one = len(system), system.shape[1], np.float32(1)
    for v in range(span):
        usable = system[k, k, v] > work[k, v] * np.float32(_LEAST_PIVOT)
        work[size, v], system[k, k, v] = one / system[k, k, v] if usable else _ZERO, one
    for b in range(width):
        for v in range(span):
            system[k, b, v] *= work[size, v]
    for a in range(size):
        if a != k:
            for v in range(span):
                work[size, v], system[a, k, v] = system[a, k, v], 0
            for b in range(width):
                for v in range(span):
                    system[a, b, v] -= work[size, v] * system[k, b, v]
