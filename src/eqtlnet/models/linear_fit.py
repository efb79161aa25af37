"""A group's fitted linear model: the little that is stored, and the scores that it rebuilds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import ClassVar, Self

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices, indices_by_label
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.expression.moments import DonorMoments
from eqtlnet.models.linear import LinearModel
from eqtlnet.models.protocol import MIN_DF, MIN_DONORS, GroupData
from eqtlnet.models.scores.donor_scores import ScoreSet


@dataclass(frozen=True)
class LinearFit:
    """The `ScanFit` of the linear model. Genes that lack the same donors are fitted together."""

    marker_array: ClassVar[str] = "n_cells"

    moments: DonorMoments  # of the fitted genes, neither rotated nor adjusted for the covariates
    kinship: Floats | None  # (donors, donors)
    ratio: Floats  # (genes,): λ, the ratio of donor to residual variance

    @classmethod
    def estimate(cls, group: GroupData, advance: Advance) -> tuple[Self, Array]:
        """Return the fit of the genes that can be fitted, and every gene's status."""
        moments = group.adjusted_moments()
        kinship = group.kinship
        status = np.full(len(moments.means), "too_few_donors", object)
        ratio = np.zeros(len(status))
        for genes, donors in _missingness_patterns(moments):
            if len(donors) < MIN_DONORS:
                continue
            model = _model_of_subset(moments, kinship, genes, donors, group.workers)
            if model.df >= MIN_DF:
                fit = model.fit()
                status[genes] = np.where(fit.is_variable, "ok", "constant")
                ratio[genes] = fit.ratio
        advance(1)
        fitted_genes = np.flatnonzero(status == "ok")
        return cls(moments.select(fitted_genes), kinship, ratio[fitted_genes]), status

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        """Return the genes' scores, with a set for each pattern of missing donors."""
        score_sets = []
        for genes, donors in _missingness_patterns(self.moments):
            model = _model_of_subset(self.moments, self.kinship, genes, donors, workers)
            score_sets.append(ScoreSet(genes, donors, model.scores(self.ratio[genes])))
        return score_sets

    @property
    def phenotypes(self) -> tuple[Floats, Floats]:
        """Donors' expression, and their covariates, which end with genotype PCs and factors."""
        return self.moments.means, self.moments.covariate_means

    @property
    def levels(self) -> Floats:
        """Each gene's mean normalised expression."""
        return np.nanmean(self.moments.means, axis=1)

    @property
    def gene_columns(self) -> dict[str, Floats]:
        """Each gene's λ, under its name in the table of genes."""
        return {"variance_ratio": self.ratio}

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""
        n_genes = len(self.ratio)
        n_donors, n_covariates = self.moments.covariate_means.shape
        n_sets = len(list(_missingness_patterns(self.moments)))
        values_per_gene = 3 * n_donors
        if self.ratio.any():  # every gene has a row in the table of covariances
            values_per_gene += n_donors + n_covariates**2
        columns_per_set = 2 * n_covariates + (6 if self.kinship is None else 2 * n_donors)
        return 8 * (n_genes * values_per_gene + n_sets * n_donors * columns_per_set)

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays to store: the fields of the moments, λ and any kinship."""
        arrays = {field.name: getattr(self.moments, field.name) for field in fields(DonorMoments)}
        arrays["variance_ratio"] = self.ratio
        if self.kinship is not None:
            arrays["kinship"] = self.kinship
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Rebuild the fit from the result of `to_arrays`."""
        moments = DonorMoments(*(arrays[field.name] for field in fields(DonorMoments)))
        return cls(moments, arrays.get("kinship"), arrays["variance_ratio"])


def _missingness_patterns(moments: DonorMoments) -> Iterator[tuple[Indices, Indices]]:
    """Yield each set of genes that lack the same donors, with the donors that they have."""
    is_missing = np.isnan(moments.means)
    pattern_numbers: dict[bytes, int] = {}
    gene_pattern = np.zeros(len(is_missing), int)  # 0 for a gene with all its donors
    for gene in np.flatnonzero(is_missing.any(axis=1)):
        next_number = len(pattern_numbers) + 1
        gene_pattern[gene] = pattern_numbers.setdefault(is_missing[gene].tobytes(), next_number)
    for genes in indices_by_label(gene_pattern).values():
        yield genes, np.flatnonzero(~is_missing[genes[0]])


def _model_of_subset(
    moments: DonorMoments, kinship: Floats | None, genes: Indices, donors: Indices, workers: Workers
) -> LinearModel:
    """Return the model of some of the genes, in some of the donors."""
    kinship_subset = None if kinship is None else kinship[np.ix_(donors, donors)]
    return LinearModel(moments.select(genes, donors), kinship_subset, workers)
