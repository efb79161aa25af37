"""The exact test, in float64, of chosen pairs of a variant and a gene.

For centred dosages x, and a gene's score u with covariance M,

    beta = xᵀu / xᵀMx        r² = (xᵀu)² / (xᵀMx · uᵀM⁺u)

Pairs are passed as two arrays of equal length, ``variant`` and ``gene``, which hold row indices.
"""

import math
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.compiled import kernel
from eqtlnet.models.scores.donor_scores import DonorScores
from eqtlnet.scan.variants import EXPLAINED_BY_COVARIATES, TESTED, VariantFilter, carrier_dosages
from eqtlnet.stats.tail import MAX_R2, deviate, log_pvalues, log_tail, tail_table

_STATISTICS = ("beta", "se", "stat", "pvalue", "mlog10p", "r2", "robust_r2")

# Both limits tell a variance from rounding error, and were chosen by judgement. The covariates
# explain a variant if xᵀMx is under this fraction of the donors' total weight.
MIN_VARIANCE_FRACTION = 1e-9
# The dosage explains carrier status if it leaves under this fraction of the dosage's variance.
_MIN_DOMINANCE_VARIANCE = 1e-8


@dataclass(frozen=True)
class PreparedVariants:
    """The testable variants of a block, prepared for one set of donors.

    Attributes
    ----------
    statuses
        For every variant of the block, its filter status: tested, or why it is left out.
    indices
        The tested variants' indices in the block. The arrays below have a row for each.
    af
        The frequency of ``alt``.
    dosages, rotated
        (variants, donors): centred dosages, and the same in the covariance's basis.
    variance
        xᵀMx under the first band's floor, which is every gene's M if they share one.
    """

    statuses: Indices
    indices: Indices
    af: Floats
    dosages: Floats
    rotated: Floats
    variance: Floats

    @classmethod
    def prepare(
        cls, dosages: Array, donors: Indices, *, scores: DonorScores, variant_filter: VariantFilter
    ) -> "PreparedVariants":
        """Filter and centre dosages (variants, samples), of which ``donors`` are columns.

        Besides those that fail the filter, variants that the covariates explain are left out.
        """
        centred, af, statuses = variant_filter.apply(dosages, donors)
        indices = np.flatnonzero(statuses == TESTED)
        covariance = scores.covariance
        floor_row = int(scores.floor.rows[0])
        rotated = covariance.rotate(centred)
        variance = covariance.row_variances(rotated, floor_row)
        min_variance = MIN_VARIANCE_FRACTION * covariance.typical_weight(floor_row) * len(donors)
        is_testable = variance > min_variance
        if is_testable.all():
            return cls(statuses, indices, af, centred, rotated, variance)
        statuses[indices[~is_testable]] = EXPLAINED_BY_COVARIATES
        return cls(
            statuses,
            indices[is_testable],
            af[is_testable],
            centred[is_testable],
            rotated[is_testable],
            variance[is_testable],
        )


@dataclass(frozen=True)
class Associations:
    """A table of tested pairs.

    Attributes
    ----------
    variant, gene
        (pairs,): the index of each pair's variant, and of its gene.
    columns
        The pairs' statistics by name, with a row per pair.
    """

    variant: Indices
    gene: Indices
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.variant)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.variant, self.gene, *self.columns.values()))

    def take(self, rows: Indices | Mask) -> "Associations":
        """Return a table of these rows."""
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Associations(self.variant[rows], self.gene[rows], columns)

    @classmethod
    def concatenate(cls, parts: "list[Associations]") -> "Associations":
        """Join one or more tables that have the same columns. A single table is not copied."""
        if len(parts) == 1:
            return parts[0]
        variant = np.concatenate([part.variant for part in parts])
        gene = np.concatenate([part.gene for part in parts])
        columns = {
            name: np.concatenate([part.columns[name] for part in parts])
            for name in parts[0].columns
        }
        return cls(variant, gene, columns)


def associate(
    scores: DonorScores, variants: PreparedVariants, variant: Indices, gene: Indices
) -> Associations:
    """Test pairs for an additive effect.

    ``beta``, ``se`` and ``r2`` are on the scale of expression. ``stat``, ``pvalue``, ``mlog10p``
    and ``robust_r2`` come from the robust score, which is made of ranks.
    """
    statistics = _pair_statistics(
        pair_products(variants.dosages, variant, scores.score, gene),
        pair_products(variants.dosages, variant, scores.robust_score, gene),
        pair_variances(scores, variants, variant, gene),
        scores.norm[gene],
        scores.df,
        tail_table(scores.df),
    )
    columns = dict(zip(_STATISTICS, statistics, strict=True))
    return Associations(variant, gene, {"af": variants.af[variant], **columns})


def with_dominance(
    scores: DonorScores, variants: PreparedVariants, pairs: Associations
) -> Associations:
    """Add to tested pairs the test of carrying ``alt`` at all, given the dosage.

    Its columns are NaN for a variant with under three genotypes.
    """
    distinct_variants, variant = np.unique(pairs.variant, return_inverse=True)
    variant = variant.astype(np.int32)
    gene = pairs.gene
    dosages = variants.dosages[distinct_variants]
    carriers = carrier_dosages(dosages, variants.af[distinct_variants])

    def variance(vectors: Floats) -> Floats:
        """Return xᵀMx of each pair, for any coding x of its variant."""
        covariance = scores.covariance
        return covariance.variances(covariance.rotate(vectors), variant, scores.row[gene])

    # Regress carrier status on the dosage. Their covariance follows from the variance of their sum.
    dosage_variance = variance(dosages)
    carrier_variance = variance(carriers)
    sum_variance = variance(dosages + carriers)
    slope = (sum_variance - dosage_variance - carrier_variance) / (2 * dosage_variance)
    residual_variance = carrier_variance - slope**2 * dosage_variance
    residual_variance[residual_variance <= _MIN_DOMINANCE_VARIANCE * dosage_variance] = np.nan

    def residual_product(score: Floats) -> Floats:
        """Multiply a score by what the dosage leaves of carrier status."""
        carrier_product = pair_products(carriers, variant, score, gene)
        return carrier_product - slope * pair_products(dosages, variant, score, gene)

    df = scores.df - 1
    beta = residual_product(scores.score) / residual_variance
    unexplained = scores.norm[gene] * (1 - pairs.columns["r2"])
    robust_unexplained = 1 - pairs.columns["robust_r2"]
    partial_r2 = residual_product(scores.robust_score) ** 2 / residual_variance / robust_unexplained
    columns = {
        "dominance_beta": beta,
        "dominance_se": np.sqrt(np.maximum(unexplained / residual_variance - beta**2, 0) / df),
        "dominance_pvalue": np.exp(log_pvalues(partial_r2, df)),
    }
    return Associations(pairs.variant, gene, pairs.columns | columns)


def pair_variances(
    scores: DonorScores, variants: PreparedVariants, variant: Indices, gene: Indices
) -> Floats:
    """Return xᵀMx of each pair."""
    if scores.covariance.is_shared:
        return variants.variance[variant]
    return scores.covariance.variances(variants.rotated, variant, scores.row[gene])


@kernel
def pair_products(dosages: Floats, variant: Indices, scores: Floats, gene: Indices) -> Floats:
    """Return xᵀu of each pair, from dosages (variants, donors) and scores (genes, donors)."""
    products = np.empty(len(variant))
    for i in range(len(variant)):
        x = dosages[variant[i]]
        u = scores[gene[i]]
        total = 0.0
        for donor in range(len(x)):
            total += x[donor] * u[donor]
        products[i] = total
    return products


@kernel
def _pair_statistics(
    product: Floats, robust_product: Floats, variance: Floats, norm: Floats, df: int, table: Floats
) -> Floats:
    """Return a row for each of `_STATISTICS`, from the pairs' two xᵀu, their xᵀMx and uᵀM⁺u."""
    statistics = np.empty((len(_STATISTICS), len(product)))
    for i in range(len(product)):
        beta = product[i] / variance[i]
        r2 = min(beta * product[i] / norm[i], MAX_R2)
        robust_r2 = min(robust_product[i] * robust_product[i] / variance[i], MAX_R2)
        log_p = min(log_tail(table, deviate(robust_r2, df)), 0.0)
        statistics[0, i] = beta
        statistics[1, i] = math.sqrt(norm[i] * (1 - r2) / (variance[i] * df))
        abs_t = math.sqrt(df * robust_r2 / (1 - robust_r2))
        statistics[2, i] = math.copysign(abs_t, robust_product[i])
        statistics[3, i] = math.exp(log_p)
        statistics[4, i] = abs(log_p) / math.log(10)
        statistics[5, i] = r2
        statistics[6, i] = robust_r2
    return statistics
