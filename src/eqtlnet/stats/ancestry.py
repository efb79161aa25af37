"""Tests whether variants that are not in LD are correlated, and finds the PCs that end it.

With Kₐ and Kᵦ the donors' similarity on two distant parts of the genome, the sum of r² over all
pairs of variants between the sets is the inner product of Kₐ and Kᵦ. Shuffling the donors of one
set gives it a distribution whose first three moments follow from traces.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.basis import orthonormal

MOST_AUTOMATIC_PCS = 20
_LEVEL = 1e-3


@dataclass(frozen=True)
class UnlinkedSets:
    """Sums of x xᵀ (donors, donors) over two sets of variants, and over all that give the PCs."""

    first: Floats
    second: Floats
    whole: Floats

    def among(self, donors: Indices) -> "UnlinkedSets":
        places = np.ix_(donors, donors)
        return UnlinkedSets(self.first[places], self.second[places], self.whole[places])


@dataclass(frozen=True)
class Ancestry:
    """Genotype PCs (donors, k), and the test's p-value before and after them.

    The first ``n_strong`` have over twice the variance of the last that was tried.
    """

    pcs: Floats
    n_strong: int
    pvalue: float
    pvalue_after: float

    @property
    def remains(self) -> bool:
        return self.pvalue_after < _LEVEL


def genotype_pcs(similarity: Floats, covariates: Floats, count: int) -> Floats:
    """Return the top PCs (donors, count), given covariates that include an intercept."""
    _, axes = np.linalg.eigh(_adjusted(similarity, orthonormal(covariates)))
    return axes[:, ::-1][:, :count] * np.sqrt(len(axes))


def find_ancestry(sets: UnlinkedSets, covariates: Floats) -> Ancestry:
    """Add PCs to the covariates until the halves of the genome are no longer correlated."""
    halves = sets.first, sets.second
    first = pvalue = structure_pvalue(halves, covariates)
    pcs, count = covariates[:, :0], 0
    if first < _LEVEL:
        most = min(MOST_AUTOMATIC_PCS, (len(covariates) - covariates.shape[1]) // 5)
        pcs = genotype_pcs(sets.whole, covariates, max(most, 0))
    while pvalue < _LEVEL and count < pcs.shape[1]:
        count += 1
        pvalue = structure_pvalue(halves, np.hstack([covariates, pcs[:, :count]]))
    variances = np.einsum("dk,dk->k", sets.whole @ pcs, pcs)
    n_strong = int((variances > 2 * variances.min(initial=np.inf)).sum())
    return Ancestry(pcs[:, :count], min(n_strong, count), first, pvalue)


def structure_pvalue(halves: tuple[Floats, Floats], covariates: Floats) -> float:
    """Return the chance of as much correlation between the halves with shuffled donors."""
    axes = orthonormal(covariates)
    rank = len(axes) - axes.shape[1]
    if rank < 2:
        return 1.0
    projection = np.eye(len(axes)) - axes @ axes.T
    parts = []
    for half in halves:
        adjusted = _adjusted(half, axes)
        adjusted -= np.trace(adjusted) / rank * projection
        # A donor's own heterozygosity is alike on all chromosomes, and is no ancestry.
        np.fill_diagonal(adjusted, 0)
        parts.append(adjusted / max(float(np.linalg.norm(adjusted)), 1e-300))
    z = float(np.vdot(*parts)) * rank / np.sqrt(2)
    if not 0 < z < 50:
        return float(special.ndtr(-z))
    # Long LD leaves few independent variants, and the null is then skewed like a chi-square.
    df = 1 / max(float(np.prod([np.vdot(part @ part, part) for part in parts])), 1e-3) ** 2
    return float(special.chdtrc(df, df + z * np.sqrt(2 * df)))


def _adjusted(similarity: Floats, axes: Floats) -> Floats:
    one_side = similarity - axes @ (axes.T @ similarity)
    return one_side - one_side @ axes @ axes.T
