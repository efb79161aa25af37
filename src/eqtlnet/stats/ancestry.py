"""Detects population structure, and finds the genotype PCs that remove it.

Variants that are not in LD are correlated only if donors differ in ancestry or are related. With
Kₐ and Kᵦ the donors' similarity on two distant parts of the genome, the sum of r² over all pairs of
variants between the parts is the inner product of Kₐ and Kᵦ. Shuffling the donors of one part gives
that sum a null distribution, whose first three moments follow from traces.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from eqtlnet.arrays import Floats, Indices
from eqtlnet.stats.linalg.basis import orthonormal

# These four were chosen by judgement, not tuned. Each PC removes confounding but costs a degree of
# freedom, so PCs are added only on strong evidence, and never to over a fifth of the donors.
_STRUCTURE_LEVEL = 1e-3
_MAX_AUTOMATIC_PCS = 20
_MIN_DONORS_PER_PC = 5
_STRONG_PC_RATIO = 2  # a strong PC's variance, over that of the last candidate

_MAX_SKEWED_Z = 50  # beyond this the evidence is overwhelming, however skewed the null is
_MIN_THIRD_MOMENT = 1e-3  # caps the χ²'s degrees of freedom at a million, where it is normal


@dataclass(frozen=True)
class UnlinkedSimilarities:
    """The donors' genetic similarity on two sets of variants that are not in LD with each other.

    Attributes
    ----------
    first, second
        (donors, donors): the sum of x xᵀ over the dosages x of each set's variants.
    genome_wide
        The same sum over all the variants from which PCs are computed.
    """

    first: Floats
    second: Floats
    genome_wide: Floats

    def take(self, donors: Indices) -> "UnlinkedSimilarities":
        """Return the similarities of these donors alone."""
        block = np.ix_(donors, donors)
        return UnlinkedSimilarities(self.first[block], self.second[block], self.genome_wide[block])


@dataclass(frozen=True)
class Ancestry:
    """The genotype PCs that a cohort needs, and the evidence for them.

    Attributes
    ----------
    pcs
        (donors, k): the PCs to add to the covariates.
    n_strong
        How many of the first PCs have over twice the variance of the last candidate.
    pvalue, pvalue_after_pcs
        The test of population structure, before and after adjusting for ``pcs``.
    """

    pcs: Floats
    n_strong: int
    pvalue: float
    pvalue_after_pcs: float

    @property
    def has_residual_structure(self) -> bool:
        """Whether structure is still significant after adjusting for the PCs."""
        return self.pvalue_after_pcs < _STRUCTURE_LEVEL


def genotype_pcs(similarity: Floats, covariates: Floats, count: int) -> Floats:
    """Return the top PCs (donors, count), adjusted for covariates that include an intercept."""
    _, eigenvectors = np.linalg.eigh(_project_out(similarity, orthonormal(covariates)))
    return eigenvectors[:, ::-1][:, :count] * np.sqrt(len(eigenvectors))


def find_ancestry(sets: UnlinkedSimilarities, covariates: Floats) -> Ancestry:
    """Add PCs to the covariates until the two sets of variants are no longer correlated."""
    halves = sets.first, sets.second
    initial_pvalue = structure_pvalue(halves, covariates)
    candidates = covariates[:, :0]
    if initial_pvalue < _STRUCTURE_LEVEL:
        residual_df = len(covariates) - covariates.shape[1]
        max_pcs = min(_MAX_AUTOMATIC_PCS, residual_df // _MIN_DONORS_PER_PC)
        candidates = genotype_pcs(sets.genome_wide, covariates, max(max_pcs, 0))

    pvalue = initial_pvalue
    n_pcs = 0
    while pvalue < _STRUCTURE_LEVEL and n_pcs < candidates.shape[1]:
        n_pcs += 1
        pvalue = structure_pvalue(halves, np.hstack([covariates, candidates[:, :n_pcs]]))

    variances = np.einsum("dk,dk->k", sets.genome_wide @ candidates, candidates)
    n_strong = int((variances > _STRONG_PC_RATIO * variances.min(initial=np.inf)).sum())
    return Ancestry(candidates[:, :n_pcs], min(n_strong, n_pcs), initial_pvalue, pvalue)


def structure_pvalue(halves: tuple[Floats, Floats], covariates: Floats) -> float:
    """Test whether two similarity matrices agree more than they would with shuffled donors."""
    basis = orthonormal(covariates)
    rank = len(basis) - basis.shape[1]
    if rank < 2:
        return 1.0
    projection = np.eye(len(basis)) - basis @ basis.T
    standardised = []
    for similarity in halves:
        adjusted = _project_out(similarity, basis)
        adjusted -= np.trace(adjusted) / rank * projection
        # A donor's heterozygosity is alike on all chromosomes, and is no sign of ancestry.
        np.fill_diagonal(adjusted, 0)
        standardised.append(adjusted / max(float(np.linalg.norm(adjusted)), 1e-300))
    z = float(np.vdot(*standardised)) * rank / np.sqrt(2)
    if not 0 < z < _MAX_SKEWED_Z:
        return float(special.ndtr(-z))
    # Long LD leaves few independent variants, and the null is then skewed like a χ².
    third_moment = float(np.prod([np.vdot(matrix @ matrix, matrix) for matrix in standardised]))
    df = 1 / max(third_moment, _MIN_THIRD_MOMENT) ** 2
    return float(special.chdtrc(df, df + z * np.sqrt(2 * df)))


def _project_out(similarity: Floats, basis: Floats) -> Floats:
    """Return (I - QQᵀ) K (I - QQᵀ), for the similarity K and the orthonormal basis Q."""
    half_projected = similarity - basis @ (basis.T @ similarity)
    return half_projected - half_projected @ basis @ basis.T
