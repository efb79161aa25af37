"""The exact test, in float64, of chosen pairs of a variant and a gene."""

import math
from dataclasses import dataclass

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, Mask
from eqtlnet.compiled import kernel
from eqtlnet.models.scores import DonorScores
from eqtlnet.scan.variants import EXPLAINED, TESTED, VariantFilter
from eqtlnet.stats.tail import LARGEST_R2, deviate, log_pvalues, log_tail, tail_table

_STATISTICS = ("beta", "se", "stat", "pvalue", "mlog10p", "r2", "robust_r2")
EXPLAINED_SHARE = 1e-9


@dataclass(frozen=True)
class Variants:
    """A block's testable variants, on one set of donors.

    Attributes
    ----------
    verdicts
        For every variant of the block, why it is left out or that it is tested.
    places
        The tested variants' places in the block. The other arrays have a row for each.
    x, rotated
        Centred dosages, and the same in the covariance's basis.
    variance
        xᵀMx under the first band's floor, which is every gene's M if they share one.
    """

    verdicts: Indices
    places: Indices
    af: Floats
    x: Floats
    rotated: Floats
    variance: Floats

    @classmethod
    def prepare(
        cls, dosages: Array, donors: Indices, *, scores: DonorScores, keep: VariantFilter
    ) -> "Variants":
        x, af, verdicts = keep.apply(dosages, donors)
        places = np.flatnonzero(verdicts == TESTED)
        covariance, row = scores.covariance, int(scores.floor.rows[0])
        rotated = covariance.rotate(x)
        variance = covariance.row_variances(rotated, row)
        usable = variance > EXPLAINED_SHARE * covariance.typical_weight(row) * len(donors)
        if usable.all():
            return cls(verdicts, places, af, x, rotated, variance)
        verdicts[places[~usable]] = EXPLAINED
        return cls(
            verdicts, places[usable], af[usable], x[usable], rotated[usable], variance[usable]
        )


@dataclass(frozen=True)
class Associations:
    """Tested pairs: each one's variant and gene, and named columns of statistics."""

    variant: Indices
    gene: Indices
    columns: dict[str, Array]

    def __len__(self) -> int:
        return len(self.variant)

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in (self.variant, self.gene, *self.columns.values()))

    def take(self, rows: Indices | Mask) -> "Associations":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return Associations(self.variant[rows], self.gene[rows], columns)

    @classmethod
    def concatenate(cls, parts: "list[Associations]") -> "Associations":
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.concatenate([part.variant for part in parts]),
            np.concatenate([part.gene for part in parts]),
            {name: np.concatenate([p.columns[name] for p in parts]) for name in parts[0].columns},
        )


def associate(
    scores: DonorScores, variants: Variants, variant: Indices, gene: Indices
) -> Associations:
    """Test pairs. Effects and ``r2`` are on the scale of expression; the rest is from ranks."""
    values = _statistics(
        pair_products(variants.x, variant, scores.score, gene),
        pair_products(variants.x, variant, scores.robust_score, gene),
        pair_variances(scores, variants, variant, gene),
        scores.norm[gene],
        scores.df,
        tail_table(scores.df),
    )
    columns = dict(zip(_STATISTICS, values, strict=True))
    return Associations(variant, gene, {"af": variants.af[variant], **columns})


def with_dominance(scores: DonorScores, variants: Variants, pairs: Associations) -> Associations:
    """Add the test of carrying ``alt`` at all, given the dosage; NaN with under three genotypes."""
    used, variant = np.unique(pairs.variant, return_inverse=True)
    variant, gene, covariance = variant.astype(np.int32), pairs.gene, scores.covariance
    x = variants.x[used]
    carries = np.minimum(x + 2 * variants.af[used, None], 1)
    carries -= carries.mean(axis=1, keepdims=True)
    dosage, carrier, both = (
        covariance.variances(covariance.rotate(vectors), variant, scores.row[gene])
        for vectors in (x, carries, x + carries)
    )
    slope = (both - dosage - carrier) / (2 * dosage)
    left = carrier - slope**2 * dosage
    left[left <= 1e-8 * dosage] = np.nan

    def given_dosage(score: Floats) -> Floats:
        own = pair_products(carries, variant, score, gene)
        return own - slope * pair_products(x, variant, score, gene)

    df, beta = scores.df - 1, given_dosage(scores.score) / left
    unexplained = scores.norm[gene] * (1 - pairs.columns["r2"])
    r2 = given_dosage(scores.robust_score) ** 2 / left / (1 - pairs.columns["robust_r2"])
    columns = {
        "dominance_beta": beta,
        "dominance_se": np.sqrt(np.maximum(unexplained / left - beta**2, 0) / df),
        "dominance_pvalue": np.exp(log_pvalues(r2, df)),
    }
    return Associations(pairs.variant, gene, pairs.columns | columns)


def pair_variances(
    scores: DonorScores, variants: Variants, variant: Indices, gene: Indices
) -> Floats:
    if scores.covariance.is_shared:
        return variants.variance[variant]
    return scores.covariance.variances(variants.rotated, variant, scores.row[gene])


@kernel
def pair_products(x: Floats, variant: Indices, scores: Floats, gene: Indices) -> Floats:
    out = np.empty(len(variant))
    for i in range(len(variant)):
        dosages, score = x[variant[i]], scores[gene[i]]
        total = 0.0
        for d in range(len(dosages)):
            total += dosages[d] * score[d]
        out[i] = total
    return out


@kernel
def _statistics(
    product: Floats, robust: Floats, variance: Floats, norm: Floats, df: int, table: Floats
) -> Floats:
    out = np.empty((len(_STATISTICS), len(product)))
    for i in range(len(product)):
        beta = product[i] / variance[i]
        r2 = min(beta * product[i] / norm[i], LARGEST_R2)
        robust_r2 = min(robust[i] * robust[i] / variance[i], LARGEST_R2)
        log_p = min(log_tail(table, deviate(robust_r2, df)), 0.0)
        out[0, i] = beta
        out[1, i] = math.sqrt(norm[i] * (1 - r2) / (variance[i] * df))
        out[2, i] = math.copysign(math.sqrt(df * robust_r2 / (1 - robust_r2)), robust[i])
        out[3, i] = math.exp(log_p)
        out[4, i] = abs(log_p) / math.log(10)
        out[5, i] = r2
        out[6, i] = robust_r2
    return out
