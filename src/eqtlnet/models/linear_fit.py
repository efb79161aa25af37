"""A group's fitted linear model: the little that is stored, and the scores that it rebuilds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from typing import ClassVar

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
    """Donor-level phenotypes and covariates, neither rotated nor adjusted, and each gene's λ."""

    marker_array: ClassVar[str] = "n_cells"

    moments: DonorMoments
    kinship: Floats | None
    ratio: Floats

    @classmethod
    def estimate(cls, group: GroupData, advance: Advance) -> tuple["LinearFit", Array]:
        """Return the fit of the genes that can be fitted, and every gene's status."""
        moments = group.adjusted_moments()
        kinship = group.kinship
        workers = group.workers
        status = np.full(len(moments.means), "too_few_donors", object)
        ratio = np.zeros(len(status))
        for genes, donors in _patterns(moments):
            if len(donors) < MIN_DONORS:
                continue
            model = _model(moments, kinship, genes, donors, workers)
            if model.df >= MIN_DF:
                fit = model.fit()
                status[genes], ratio[genes] = np.where(fit.varies, "ok", "constant"), fit.ratio
        advance(1)
        fitted = np.flatnonzero(status == "ok")
        return cls(moments.select(fitted), kinship, ratio[fitted]), status

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        return [
            ScoreSet(
                genes,
                donors,
                _model(self.moments, self.kinship, genes, donors, workers).scores(
                    self.ratio[genes]
                ),
            )
            for genes, donors in _patterns(self.moments)
        ]

    @property
    def phenotypes(self) -> tuple[Floats, Floats]:
        """Donors' expression, and their covariates, which end with genotype PCs and factors."""
        return self.moments.means, self.moments.covariate_means

    @property
    def levels(self) -> Floats:
        return np.nanmean(self.moments.means, axis=1)

    @property
    def gene_columns(self) -> dict[str, Floats]:
        return {"variance_ratio": self.ratio}

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""
        n_genes, (n_donors, width) = len(self.ratio), self.moments.covariate_means.shape
        own_rows = n_genes * (n_donors + width**2) if self.ratio.any() else 0
        per_set = n_donors * (2 * width + (6 if self.kinship is None else 2 * n_donors))
        return 8 * (
            3 * n_genes * n_donors + own_rows + per_set * len(list(_patterns(self.moments)))
        )

    def to_arrays(self) -> dict[str, Array]:
        arrays = {field.name: getattr(self.moments, field.name) for field in fields(DonorMoments)}
        arrays["variance_ratio"] = self.ratio
        return arrays if self.kinship is None else arrays | {"kinship": self.kinship}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "LinearFit":
        moments = DonorMoments(*(arrays[field.name] for field in fields(DonorMoments)))
        return cls(moments, arrays.get("kinship"), arrays["variance_ratio"])


def _patterns(moments: DonorMoments) -> Iterator[tuple[Indices, Indices]]:
    """Yield genes that lack the same donors, with the donors that they have."""
    missing, numbers = np.isnan(moments.means), dict[bytes, int]()
    pattern = np.zeros(len(missing), int)
    for gene in np.flatnonzero(missing.any(axis=1)):
        pattern[gene] = numbers.setdefault(missing[gene].tobytes(), len(numbers) + 1)
    for genes in indices_by_label(pattern).values():
        yield genes, np.flatnonzero(~missing[genes[0]])


def _model(
    moments: DonorMoments, kinship: Floats | None, genes: Indices, donors: Indices, workers: Workers
) -> LinearModel:
    own_kinship = None if kinship is None else kinship[np.ix_(donors, donors)]
    return LinearModel(moments.select(genes, donors), own_kinship, workers)
