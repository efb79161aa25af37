"""A gene and its variants as a plain regression: noise is whitened and covariates are removed."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask, chunk_slices
from eqtlnet.compiled import kernel
from eqtlnet.models.scores.donor_scores import GeneScores
from eqtlnet.scan.pairs import MIN_VARIANCE_FRACTION
from eqtlnet.scan.variants import TESTED, VariantFilter
from eqtlnet.stats.linalg.basis import orthonormal
from eqtlnet.stats.tail import MAX_R2

_DOSAGES_PER_BLOCK = 1 << 15  # so that every step finds them in the processor's cache
# A variant is collinear with others if they leave less of its variance; float32 resolves no better.
_MIN_RESIDUAL_VARIANCE = 1e-5
_FINGERPRINT_TOLERANCE = 1e-11  # allows for rounding in float64


@dataclass(frozen=True)
class Locus:
    """One gene's expression and its variants, ready for ordinary least squares.

    ``y`` and the rows of ``x`` have unit length, so that their products are correlations.

    Attributes
    ----------
    variants, af
        The caller's indices of the variants, and their alt allele frequencies.
    x, y
        Genotypes (variants, donors) in float32, and expression (donors,).
    r
        Each variant's correlation with expression, x·y, in float64.
    fingerprint
        Each variant's product with a fixed random vector, which reveals identical variants.
    effect_scale
        For each variant, the effect per copy of alt that a coefficient of 1 stands for.
    rank
        The dimension of the space that x and y lie in: the donors, less what was adjusted for.
    """

    variants: Indices
    af: Floats
    x: Floats
    y: Floats
    r: Floats
    fingerprint: Floats
    effect_scale: Floats
    rank: int

    @classmethod
    def from_dosages(
        cls,
        gene: GeneScores,
        variants: Indices,
        dosages: Array,
        donors: Indices,
        variant_filter: VariantFilter,
    ) -> "Locus":
        """Build a locus from ``dosages`` (variants, samples), whose columns ``donors`` are used.

        Variants that fail the filter, or that the covariates explain, are left out.
        """
        n_variants = len(variants)
        y = gene.residuals
        x = np.empty((n_variants, len(y)), np.float32)
        af, r, fingerprint, norms = np.empty((4, n_variants))
        is_tested = np.empty(n_variants, bool)
        probes = np.array([y, _fingerprint_vector(len(y))])
        n_tested = 0
        for block in chunk_slices(n_variants, max(32, _DOSAGES_PER_BLOCK // len(y))):
            centred, block_af, verdicts = variant_filter.apply(dosages[block], donors)
            is_tested[block] = verdicts == TESTED
            rows = slice(n_tested, n_tested + len(centred))
            _normalise(
                gene.whiten(centred), probes, x[rows], r[rows], fingerprint[rows], norms[rows]
            )
            af[rows] = block_af
            n_tested = rows.stop
        norms = norms[:n_tested]
        locus = cls(
            variants=variants[is_tested],
            af=af[:n_tested],
            x=x[:n_tested],
            y=y,
            r=r[:n_tested],
            fingerprint=fingerprint[:n_tested],
            effect_scale=math.sqrt(gene.norm) / norms.clip(1e-150),
            rank=gene.rank,
        )
        return locus.take(norms**2 > MIN_VARIANCE_FRACTION * gene.typical_weight * len(y))

    def take(self, rows: Indices | Mask) -> "Locus":
        """Return the locus with only these variants. Nothing is copied if that is all of them."""
        all_rows = np.arange(len(self.r))
        if np.array_equal(all_rows, all_rows[rows]):
            return self
        return replace(
            self,
            variants=self.variants[rows],
            af=self.af[rows],
            x=self.x[rows],
            r=self.r[rows],
            fingerprint=self.fingerprint[rows],
            effect_scale=self.effect_scale[rows],
        )

    def effects(self) -> tuple[Floats, Floats]:
        """Return each variant's marginal beta and standard error, as the scan gives them."""
        unexplained = 1 - np.minimum(self.r**2, MAX_R2)
        return self.r * self.effect_scale, self.effect_scale * np.sqrt(
            unexplained / (self.rank - 1)
        )

    def orthonormal_basis(
        self, rows: Indices | list[int], extra_columns: Floats | None = None
    ) -> Floats:
        """Return an orthonormal basis (donors, k) of any extra columns and of these variants."""
        columns = self.x[rows].T.astype(float)
        if extra_columns is not None:
            columns = np.hstack([extra_columns, columns])
        return orthonormal(columns, _MIN_RESIDUAL_VARIANCE)

    def condition_on(self, basis: Floats) -> "Locus":
        """Condition on an orthonormal basis (donors, k), and drop the variants that it explains."""
        if basis.shape[1] == 0:
            return self
        x = np.empty_like(self.x)
        y_loadings = self.y @ basis
        x_loadings, x_variance = _project_out(self.x, np.ascontiguousarray(basis.T, np.float32), x)
        rows = np.flatnonzero(x_variance > _MIN_RESIDUAL_VARIANCE)
        x_norms = np.sqrt(x_variance[rows])
        y_norm = math.sqrt(max(1 - float(y_loadings @ y_loadings), 1e-12))
        partial_r = (self.r - x_loadings @ y_loadings)[rows] / (x_norms * y_norm)
        return Locus(
            variants=self.variants[rows],
            af=self.af[rows],
            x=x[: len(rows)],
            y=(self.y - basis @ y_loadings) / y_norm,
            r=partial_r.clip(-1, 1),
            fingerprint=self.fingerprint[rows],
            effect_scale=self.effect_scale[rows] * y_norm / x_norms,
            rank=self.rank - basis.shape[1],
        )


@dataclass(frozen=True)
class PerfectLDGroups:
    """Groups of variants that are identical, whichever allele is alt.

    Groups are ordered by their correlation with expression, strongest first, so that results do not
    depend on the order of the input.

    Attributes
    ----------
    representatives
        For each group, the row in the locus of one member.
    sizes
        Each group's number of variants.
    group
        Each variant's group.
    """

    representatives: Indices
    sizes: Indices
    group: Indices

    @classmethod
    def from_locus(cls, locus: Locus) -> "PerfectLDGroups":
        return cls(*_group_by_fingerprint(np.abs(locus.fingerprint), np.abs(locus.r)))


@cache
def _fingerprint_vector(n_donors: int) -> Floats:
    return np.random.default_rng(0).normal(size=n_donors)


@kernel
def _normalise(
    whitened: Floats, probes: Floats, x: Floats, r: Floats, fingerprint: Floats, norms: Floats
) -> None:
    """Scale the rows of ``whitened`` to unit length, and fill the last four arguments.

    The two rows of ``probes`` are expression and the fingerprint vector.
    """
    for j in range(len(whitened)):
        squares = 0.0
        expression_product = 0.0
        random_product = 0.0
        for d in range(whitened.shape[1]):
            squares += whitened[j, d] * whitened[j, d]
            expression_product += whitened[j, d] * probes[0, d]
            random_product += whitened[j, d] * probes[1, d]
        scale = 1 / math.sqrt(max(squares, 1e-300))
        r[j] = expression_product * scale
        fingerprint[j] = random_product * scale
        norms[j] = math.sqrt(squares)
        for d in range(whitened.shape[1]):
            x[j, d] = whitened[j, d] * scale


@kernel
def _project_out(x: Floats, basis: Floats, out: Floats) -> tuple[Floats, Floats]:
    """Regress each row of x on the orthonormal rows of ``basis``.

    Unit-length residuals are packed into the first rows of ``out``, skipping collinear variants.
    Return the loadings (variants, k) and the residual variances of all variants.
    """
    loadings = np.empty((len(x), len(basis)))
    variances = np.empty(len(x))
    n_written = 0
    for j in range(len(x)):
        row = x[j]
        residual = out[n_written]
        for k in range(len(basis)):
            loading = np.float32(0)
            squares = np.float32(0)
            source = residual if k else row
            for d in range(len(row)):
                loading += row[d] * basis[k, d]
            for d in range(len(row)):
                residual[d] = source[d] - loading * basis[k, d]
            for d in range(len(row)):
                squares += residual[d] * residual[d]
            loadings[j, k] = loading
            variances[j] = squares
        residual *= np.float32(1 / math.sqrt(max(variances[j], _MIN_RESIDUAL_VARIANCE)))
        n_written += variances[j] > _MIN_RESIDUAL_VARIANCE
    return loadings, variances


@kernel
def _group_by_fingerprint(
    fingerprint: Floats, strength: Floats
) -> tuple[Indices, Indices, Indices]:
    """Return the fields of `PerfectLDGroups`."""
    order = np.argsort(fingerprint)
    group = np.empty(len(order), np.int64)
    representatives = np.empty(len(order), np.int64)
    n_groups = 0
    for i in range(len(order)):
        if i == 0 or fingerprint[order[i]] - fingerprint[order[i - 1]] > _FINGERPRINT_TOLERANCE:
            representatives[n_groups] = order[i]
            n_groups += 1
        group[order[i]] = n_groups - 1

    group_strength = strength[representatives[:n_groups]].astype(np.float32)
    by_strength = np.argsort(-group_strength, kind="mergesort")
    new_index = np.empty(n_groups, np.int64)
    sizes = np.zeros(n_groups, np.int64)
    for i in range(n_groups):
        new_index[by_strength[i]] = i
    for j in range(len(group)):
        group[j] = new_index[group[j]]
        sizes[group[j]] += 1
    return representatives[by_strength], sizes, group
