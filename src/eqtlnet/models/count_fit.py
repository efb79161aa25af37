"""Count models, as a linear mixed model of the donors' working responses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
from scipy import linalg

from eqtlnet.arrays import Array, Floats, concatenate_rows, indices_by_label, take_rows
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.models.count_kinship import RelatedVariances
from eqtlnet.models.glmm.blocks import GeneBlock
from eqtlnet.models.glmm.donors import DonorDesign, DonorLevels, response_gain
from eqtlnet.models.glmm.solver import MIN_VARIANCE
from eqtlnet.models.protocol import GroupData
from eqtlnet.models.scores.covariance import ScoreCovariance, kinship_basis
from eqtlnet.models.scores.donor_scores import DonorScores, ScoreSet, VarianceFloor, gene_parts
from eqtlnet.models.weight_profiles import central_profile, similar_profiles
from eqtlnet.stats.linalg.basis import within_group_basis

_MOST_BANDS = 12
_LARGEST_VARIANCE = 1e6  # of a donor in whom the covariates leave no expected count


@dataclass(frozen=True)
class CountGenes:
    """Per gene: what the donors' levels are, and how well they are known.

    Attributes
    ----------
    means, sampling_variance
        (genes, donors): the working response in natural logs, and its variance about the truth.
    within_cross, information
        The response's products with the design within donors, and the multiple of the design's.
    gain
        How far the response moves per unit of the true level. Scores are divided by it.
    """

    means: Floats
    sampling_variance: Floats
    within_cross: Floats
    information: Floats
    donor_variance: Floats
    batch_variance: Floats
    dispersion: Floats
    gain: Floats


@dataclass(frozen=True)
class CountFit:
    marker_array: ClassVar[str] = "sampling_variance"

    design: DonorDesign
    genes: CountGenes
    related: RelatedVariances | None

    @classmethod
    def estimate(cls, group: GroupData, advance: Advance) -> tuple["CountFit", Array]:
        """Return the fit of those of the genes that can be fitted, and the status of each."""
        blocks = group.gene_blocks()
        genes = group.genes_to_fit
        kinship = group.kinship
        design, parts = DonorDesign.from_units(blocks.units), []
        own = design.means[:, design.donor_level_columns]
        with_effect = not blocks.family_class.has_dispersion or blocks.units.has_donor_effect
        free_share = 1 - own.shape[1] / len(own)

        def reduce(block: GeneBlock) -> tuple[CountGenes, Floats, Array]:
            fit = block.fit()
            with np.errstate(all="ignore"):
                levels = DonorLevels.from_fit(block, fit)
                sampling = np.minimum(levels.sampling_variance, _LARGEST_VARIANCE)
                start = fit.parameters.variances[:, 0]
                variance = _donor_variance(levels.residuals**2 / free_share, sampling, start)
                gain = response_gain(block.units, fit, 1 / (sampling + variance[:, None]))
            cross = levels.information[:, None] * (levels.effects @ design.within)
            record = CountGenes(
                levels.residuals + levels.effects @ design.means.T,
                sampling,
                cross + levels.within_score,
                levels.information,
                variance * with_effect,
                fit.parameters.variances[:, 1].clip(MIN_VARIANCE),
                levels.dispersion,
                gain,
            )
            status = np.where(np.ptp(levels.residuals, axis=1) > 1e-6, "ok", "constant")
            status = np.where(fit.is_converged & np.isfinite(variance), status, "not_converged")
            ok = status == "ok"
            return (
                take_rows(record, ok),
                levels.residuals[ok if kinship is not None else []],
                status,
            )

        for part in blocks.stream("fitting", reduce, genes, feeds_later_steps=True):
            parts.append(part)
            advance(len(part[2]) / len(genes))
        records, residuals, statuses = zip(*parts, strict=True)
        found, related = concatenate_rows(records), None
        if kinship is not None and len(found.means):
            related = RelatedVariances.estimate(
                np.concatenate(residuals),
                (found.sampling_variance, found.donor_variance),
                own,
                kinship,
                blocks.workers,
            )
        return cls(design, found, related), np.concatenate(statuses).astype(object)

    @property
    def phenotypes(self) -> tuple[Floats, Floats]:
        means = self.genes.means / self.genes.gain[:, None]
        return means, np.roll(self.design.means, self.design.n_batches, axis=1)

    @property
    def levels(self) -> Floats:
        return self.genes.means.mean(axis=1)

    @property
    def gene_columns(self) -> dict[str, Floats]:
        genes = self.genes
        columns = {"donor_variance": genes.donor_variance, "dispersion": genes.dispersion}
        if self.design.n_batches:
            columns["batch_variance"] = genes.batch_variance * (genes.batch_variance > MIN_VARIANCE)
        return columns

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""
        (n_genes, n_donors), width = self.genes.means.shape, len(self.design.within)
        rotations = 0 if self.related is None else 2 * len(self.related.profiles) * n_donors**2
        return 8 * (n_genes * (6 * n_donors + width**2) + rotations)

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        genes, related = self.genes, self.related
        donors = np.arange(len(self.design.sizes))
        if related is None:
            weights = 1 / (genes.sampling_variance + genes.donor_variance[:, None])
            scores = self._scores(genes, weights, None, np.ones(len(donors)), workers)
            return [ScoreSet(np.arange(len(weights)), donors, scores)]
        sets = []
        for band, own in indices_by_label(related.band).items():
            rotation, spread = kinship_basis(related.profiles[band], related.kinship)
            weights = 1 / (related.scale[own, None] * (1 + related.ratio[own, None] * spread))
            scores = self._scores(take_rows(genes, own), weights, rotation, spread, workers)
            sets.append(ScoreSet(own, donors, scores))
        return sets

    def to_arrays(self) -> dict[str, Array]:
        records: dict[str, Any] = {"design_": self.design, "": self.genes, "related_": self.related}
        return {
            prefix + field.name: np.asarray(getattr(record, field.name))
            for prefix, record in records.items()
            if record is not None
            for field in fields(record)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "CountFit":
        def values(prefix: str, record: type) -> list[Array]:
            return [arrays[prefix + field.name] for field in fields(record)]

        sizes, means, within, n_batches = values("design_", DonorDesign)
        related = None
        if "related_kinship" in arrays:
            related = RelatedVariances(*values("related_", RelatedVariances))
        design = DonorDesign(sizes, means, within, int(n_batches))
        return cls(design, CountGenes(*values("", CountGenes)), related)

    def _scores(
        self,
        genes: CountGenes,
        weights: Floats,
        rotation: Floats | None,
        dosage_variance: Floats,
        workers: Workers,
    ) -> DonorScores:
        design, fixed = self.design, slice(self.design.n_fixed)
        basis, share = within_group_basis(
            design.means[:, fixed], design.sizes, design.within[fixed, fixed]
        )
        basis = linalg.block_diag(basis, np.eye(design.n_batches))
        varying = basis * np.append(share > 0, np.ones(design.n_batches))
        # A batch effect is a column whose variance acts as information within donors.
        prior = np.diag(np.arange(basis.shape[1]) >= len(share))
        amounts = np.column_stack([genes.information, 1 / genes.batch_variance])
        floor, least_weights, least_amounts = _floor(weights, amounts)
        columns = design.means @ basis
        covariance = ScoreCovariance.from_weights(
            np.vstack([weights, least_weights]),
            columns if rotation is None else rotation.T @ columns,
            np.array([varying.T @ design.within @ varying, prior]),
            amounts=np.vstack([amounts, least_amounts]),
            rotation=rotation,
            dosage_variance=dosage_variance,
            workers=workers,
        )
        scores, rows = np.empty_like(weights), np.arange(len(weights))

        def score_part(part: slice) -> None:
            cross = genes.within_cross[part] @ varying
            scores[part] = covariance.scores_of(genes.means[part], cross, rows[part])
            scores[part] /= genes.gain[part, None]

        workers.run(score_part, gene_parts(*scores.shape))
        return DonorScores.from_rotated(
            scores, covariance, floor=floor, n_cells=design.sizes, workers=workers
        )


def _donor_variance(squares: Floats, sampling: Floats, variance: Floats) -> Floats:
    """Return the variance left between donors, by Fisher scoring from the Poisson fit's."""
    for _ in range(4):
        weights = (sampling + variance[:, None]) ** -2
        variance = (np.vecdot(weights, squares - sampling) / weights.sum(axis=1)).clip(0)
    return variance


def _floor(weights: Floats, amounts: Floats) -> tuple[VarianceFloor, Floats, Floats]:
    """Return a floor, and the weights and amounts of its rows, which follow the genes' own.

    M grows with every weight and amount, so if a gene has at least c times those of a row, its M
    is at least c times that row's.
    """
    bands = similar_profiles(weights, _MOST_BANDS)
    band, ratio = np.zeros(len(weights), int), np.zeros(len(weights))
    profiles = np.array([central_profile(weights[genes]) for genes in bands])
    least = np.zeros((len(bands), amounts.shape[1]))
    for number, genes in enumerate(bands):
        band[genes], ratio[genes] = number, (weights[genes] / profiles[number]).min(axis=1)
        least[number] = (amounts[genes] / ratio[genes, None]).min(axis=0)
    rows = len(weights) + np.arange(len(bands), dtype=np.int32)
    return VarianceFloor(rows, band, ratio), profiles, least
