"""A gene and its variants as a plain regression, in which noise is white and covariates gone."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, slices
from eqtlnet.compiled import kernel
from eqtlnet.models.scores import GeneScores
from eqtlnet.scan.pairs import EXPLAINED_SHARE
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.stats.basis import orthonormal
from eqtlnet.stats.tail import LARGEST_R2

_DOSAGES_AT_ONCE = 1 << 15  # so that every step finds them in cache
_LEAST_LEFT = 1e-5  # of a variant's sum of squares, given others; float32 knows it no better
_SAME_KEY = 1e-11


@dataclass(frozen=True)
class Locus:
    """Rows of ``x`` and ``y`` have unit length, so that their products are correlations.

    Attributes
    ----------
    variants, af
        The caller's numbers for the variants, and their alt frequencies.
    x, y
        (variants, donors) in float32, and (donors,).
    r
        x·y, in float64.
    key
        Each row's product with a fixed random vector, which tells identical variants.
    unit
        The effect per copy of alt that a coefficient of 1 stands for.
    rank
        The dimension of the space that they lie in.
    """

    variants: Indices
    af: Floats
    x: Floats
    y: Floats
    r: Floats
    key: Floats
    unit: Floats
    rank: int

    @classmethod
    def of(
        cls,
        gene: GeneScores,
        variants: Indices,
        dosages: Array,
        donors: Indices,
        keep: VariantFilter,
    ) -> "Locus":
        """``donors`` are columns of ``dosages``. Variants that cannot be tested are left out."""
        count, y = len(variants), gene.residuals
        x, (af, r, key, length) = np.empty((count, len(y)), np.float32), np.empty((4, count))
        tested, probes, done = np.empty(count, bool), np.array([y, _probe(len(y))]), 0
        for part in slices(count, max(32, _DOSAGES_AT_ONCE // len(y))):
            centred, own_af, verdicts = keep.apply(dosages[part], donors)
            own, tested[part] = slice(done, done + len(centred)), verdicts == TESTED
            _store(gene.whiten(centred), probes, x[own], (r[own], key[own], length[own]))
            af[own], done = own_af, own.stop
        unit = math.sqrt(gene.norm) / length[:done].clip(1e-150)
        locus = cls(variants[tested], af[:done], x[:done], y, r[:done], key[:done], unit, gene.rank)
        return locus.take(length[:done] ** 2 > EXPLAINED_SHARE * gene.typical_weight * len(y))

    def take(self, rows: Indices | Mask) -> "Locus":
        if np.array_equal(every := np.arange(len(self.r)), every[rows]):
            return self
        names = "variants", "af", "x", "r", "key", "unit"
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    def effects(self) -> tuple[Floats, Floats]:
        """Return each variant's beta and se, as the scan gives them."""
        left = 1 - np.minimum(self.r**2, LARGEST_R2)
        return self.r * self.unit, self.unit * np.sqrt(left / (self.rank - 1))

    def axes(self, rows: Indices | list[int], others: Floats | None = None) -> Floats:
        """Return orthonormal columns that span these variants, and any other columns."""
        columns = self.x[rows].T.astype(float)
        return orthonormal(columns if others is None else np.hstack([others, columns]), _LEAST_LEFT)

    def given(self, axes: Floats) -> "Locus":
        """Adjust for orthonormal columns, and leave out the variants that they explain."""
        if axes.shape[1] == 0:
            return self
        x, fitted = np.empty_like(self.x), self.y @ axes
        along, left = _adjust(self.x, np.ascontiguousarray(axes.T, np.float32), x)
        kept = np.flatnonzero(left > _LEAST_LEFT)
        length, rest = np.sqrt(left[kept]), math.sqrt(max(1 - float(fitted @ fitted), 1e-12))
        return Locus(
            variants=self.variants[kept],
            af=self.af[kept],
            x=x[: len(kept)],
            y=(self.y - axes @ fitted) / rest,
            r=((self.r - along @ fitted)[kept] / (length * rest)).clip(-1, 1),
            key=self.key[kept],
            unit=self.unit[kept] * rest / length,
            rank=self.rank - axes.shape[1],
        )


@dataclass(frozen=True)
class Distinct:
    """Variants that are identical, whichever allele is alt, as one.

    Groups are ordered by their correlation, strongest first, so the input's order does not matter.
    ``first`` is a row of each group, and ``group`` each row's group.
    """

    first: Indices
    sizes: Indices
    group: Indices

    @classmethod
    def of(cls, locus: Locus) -> "Distinct":
        return cls(*_distinct(np.abs(locus.key), np.abs(locus.r)))


@cache
def _probe(size: int) -> Floats:
    return np.random.default_rng(0).normal(size=size)


@kernel
def _store(white: Floats, probes: Floats, x: Floats, found: tuple[Floats, Floats, Floats]) -> None:
    for j in range(len(white)):
        squares = first = second = 0.0
        for d in range(white.shape[1]):
            squares += white[j, d] * white[j, d]
            first += white[j, d] * probes[0, d]
            second += white[j, d] * probes[1, d]
        scale = 1 / math.sqrt(max(squares, 1e-300))
        found[0][j], found[1][j], found[2][j] = first * scale, second * scale, math.sqrt(squares)
        for d in range(white.shape[1]):
            x[j, d] = white[j, d] * scale


@kernel
def _adjust(x: Floats, axes: Floats, out: Floats) -> tuple[Floats, Floats]:
    """Return each row's coefficients and what they leave. Rows that are kept go to ``out``."""
    along, left, kept = np.empty((len(x), len(axes))), np.empty(len(x)), 0
    for j in range(len(x)):
        row, own = x[j], out[kept]
        for k in range(len(axes)):
            total, squares, source = np.float32(0), np.float32(0), own if k else row
            for d in range(len(row)):
                total += row[d] * axes[k, d]
            for d in range(len(row)):
                own[d] = source[d] - total * axes[k, d]
            for d in range(len(row)):
                squares += own[d] * own[d]
            along[j, k], left[j] = total, squares
        own *= np.float32(1 / math.sqrt(max(left[j], _LEAST_LEFT)))
        kept += left[j] > _LEAST_LEFT
    return along, left


@kernel
def _distinct(key: Floats, strength: Floats) -> tuple[Indices, Indices, Indices]:
    order = np.argsort(key)
    group = np.empty(len(key), np.int64)
    first = np.empty(len(key), np.int64)
    count = 0
    for i in range(len(key)):
        if i == 0 or key[order[i]] - key[order[i - 1]] > _SAME_KEY:
            first[count] = order[i]
            count += 1
        group[order[i]] = count - 1
    ranked = np.argsort(-strength[first[:count]].astype(np.float32), kind="mergesort")
    place, sizes = np.empty(count, np.int64), np.zeros(count, np.int64)
    for i in range(count):
        place[ranked[i]] = i
    for j in range(len(key)):
        group[j] = place[group[j]]
        sizes[group[j]] += 1
    return first[ranked], sizes, group
