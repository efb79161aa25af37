"""Solves each variant's small system of effects. Loops run over variants, so they vectorise."""

import math
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.compiled import kernel
from eqtlnet.models.interaction.scores import WideScores

Products = tuple[Floats, Floats, Floats]  # of squares, explained and scores; variants come last
# What a gene's joint test needs: its matrix, the states' shares between donors, and what turns the
# main effect's χ² into r².
JointRule = tuple[Floats, Floats, Floats]

MOST_EXPLAINED = 0.9  # an r² is known to about a tenth
_LEAST_PIVOT = 3e-5  # of its diagonal entry, and well above the rounding of float32
_VARIANTS_AT_ONCE = 256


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
        self._dtype, x = dtype, x.astype(dtype, copy=False)
        self._x, self._squares, self._narrow = x.T, (x * x).T, x.astype(np.float32, copy=False).T
        self._carriers: Floats | None = None if carriers is None else carriers.astype(dtype).T

    def products(self, scores: WideScores) -> Products:
        squares = _times(scores.squares.astype(self._dtype, copy=False), self._squares)
        own: Floats = scores.scores.astype(self._dtype, copy=False)
        explained, found = _times(scores.explained, self._narrow), _times(own, self._x)
        if (carriers := self._carriers) is not None:
            first = np.cumsum(range(own.shape[2]))
            squares[:, 0] = _times(scores.squares[:, 0], carriers**2)
            squares[:, first[1:]] = _times(scores.squares[:, first[1:]], carriers * self._x)
            explained[:, 0] = _times(scores.explained[:, 0], carriers.astype(np.float32))
            found[:, :, 0] = _times(own[:, :, 0], carriers)
        return squares, explained, found


def solve(products: Products, rule: JointRule) -> Solution:
    """Solve for the one gene that the arguments hold."""
    (_, kinds, size, count), n_states = products[2].shape, rule[1].shape[1]
    system, rest = np.empty((size, size + kinds, count)), np.empty((kinds + n_states + 2, count))
    _solve_gene(products, rule, system, rest)
    effects, given, alone = system[:, size:].swapaxes(0, 1), rest[:kinds], rest[kinds:-2]
    return Solution(system[:, :size], effects, given, alone, rest[-2], rest[-1] > 0)


def _times(rows: Floats, columns: Floats) -> Floats:
    return (rows.reshape(-1, len(columns)) @ columns).reshape(*rows.shape[:-1], -1)


@kernel
def _solve_gene(products: Products, rule: JointRule, system: Floats, rest: Floats) -> None:
    size, width, count = system.shape
    own, own_rest = (
        np.empty((size, width, _VARIANTS_AT_ONCE)),
        np.empty((len(rest), _VARIANTS_AT_ONCE)),
    )
    work = np.empty((3 * size + 1, _VARIANTS_AT_ONCE))
    for start in range(0, count, _VARIANTS_AT_ONCE):
        length = min(_VARIANTS_AT_ONCE, count - start)
        _solve_run(products, rule, 0, start, length, own, own_rest, work)
        for a in range(size):
            for b in range(width):
                for v in range(length):
                    system[a, b, np.uint64(start + v)] = own[a, b, v]
        for a in range(len(rest)):
            for v in range(length):
                rest[a, np.uint64(start + v)] = own_rest[a, v]


@kernel
def joint_hits(products: Products, rule: JointRule, limit: float) -> tuple[Indices, Indices]:
    """Return the genes and variants whose joint χ² is at least ``limit``."""
    (n_genes, kinds, size, count), dtype = products[2].shape, products[2].dtype
    system = np.empty((size, size + kinds, _VARIANTS_AT_ONCE), dtype)
    rest = np.empty((kinds + rule[1].shape[1] + 2, _VARIANTS_AT_ONCE), dtype)
    work, found = np.empty((3 * size + 1, _VARIANTS_AT_ONCE), dtype), 0
    hits, joint = np.empty(n_genes * count, np.int32), rest[-2]
    for gene in range(n_genes):
        for start in range(0, count, _VARIANTS_AT_ONCE):
            length = min(_VARIANTS_AT_ONCE, count - start)
            _solve_run(products, rule, gene, start, length, system, rest, work)
            for v in range(length):
                if joint[v] >= limit:
                    hits[found] = gene * count + start + v
                    found += 1
    return hits[:found] // count, hits[:found] % count


@kernel
def _solve_run(
    products: Products,
    rule: JointRule,
    gene: int,
    start: int,
    length: int,
    system: Floats,
    rest: Floats,
    work: Floats,
) -> None:
    """Invert ``system`` by Gauss and Jordan, with the scores as further columns."""
    (squares, explained, scores), (matrix, between, per_chi) = products, rule
    (size, width), n_states, first = system.shape[:2], between.shape[1], np.uint64(start)
    kinds, n_given, one, span = width - size, size - n_states, np.float32(1), np.uint64(length)
    most = np.float32(MOST_EXPLAINED)
    joint, estimable, pivots = len(rest) - 2, len(rest) - 1, 3 * size
    for a in range(size):
        for b in range(a + 1):
            entry = a * (a + 1) // 2 + b
            for v in range(span):
                system[a, b, v] = squares[gene, entry, first + v]
            if a == b:
                for v in range(span):
                    work[a, v] = system[a, a, v] * np.float32(_LEAST_PIVOT)
            for q in range(explained.shape[2]):
                for v in range(span):
                    system[a, b, v] -= (
                        explained[gene, a, q, first + v] * explained[gene, b, q, first + v]
                    )
            for v in range(span * np.uint64(a != b)):
                system[b, a, v] = system[a, b, v]
        for kind in range(kinds):
            for v in range(span):
                system[a, size + kind, v] = scores[gene, kind, a, first + v]
    rest[:] = 0
    rest[estimable] = 1
    for k in range(size):
        for j in range(n_states * (k == n_given)):
            a, share, per = n_given + j, np.float32(between[gene, j]), np.float32(per_chi[gene])
            for v in range(span):
                score, left = (
                    system[a, width - 1, v],
                    one - share * min(per * rest[kinds - 1, v], most),
                )
                rest[kinds + j, v] = score * score / system[a, a, v]
                work[size + j, v] = score / math.sqrt(left)
        for v in range(span):
            work[pivots, v] = (
                one / system[k, k, v] if system[k, k, v] > work[k, v] else np.float32(0)
            )
            system[k, k, v] = one
        for kind in range(kinds * (k < n_given)):
            for v in range(span):
                rest[kind, v] += system[k, size + kind, v] ** 2 * work[pivots, v]
        for v in range(span * np.uint64(k >= n_given)):
            rest[estimable, v] *= work[pivots, v] > 0
        for b in range(width):
            for v in range(span):
                system[k, b, v] *= work[pivots, v]
        for a in range(size):
            if a != k:
                for v in range(span):
                    work[pivots, v], system[a, k, v] = system[a, k, v], 0
                for b in range(width):
                    for v in range(span):
                        system[a, b, v] -= work[pivots, v] * system[k, b, v]
    for a in range(n_states):
        work[2 * size + a] = 0
        for b in range(n_states):
            factor = np.float32(matrix[gene, a, b])
            for v in range(span):
                work[2 * size + a, v] += factor * work[size + b, v]
        for b in range(a + 1):
            twice, row, column = np.float32(1 + (a != b)), n_given + a, n_given + b
            for v in range(span):
                both = work[2 * size + a, v] * work[2 * size + b, v]
                rest[joint, v] += twice * both * system[row, column, v] * rest[estimable, v]
