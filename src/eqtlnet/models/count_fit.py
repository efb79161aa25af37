"""A group's fitted count model: what is stored, and the scores that it rebuilds."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import linalg

from eqtlnet.arrays import Array, Floats, concatenate_rows, indices_by_label, take_rows
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.workers import Workers
from eqtlnet.models.count_genes import CountBlockFit, CountGenes, fit_count_block
from eqtlnet.models.count_kinship import RelatedVariances
from eqtlnet.models.glmm.donors import DonorDesign
from eqtlnet.models.glmm.solver import MIN_VARIANCE
from eqtlnet.models.protocol import GroupData
from eqtlnet.models.scores.covariance import ScoreCovariance, kinship_basis
from eqtlnet.models.scores.donor_scores import DonorScores, ScoreSet, VarianceFloor, gene_chunks
from eqtlnet.models.weight_profiles import central_profile, cluster_by_profile
from eqtlnet.stats.linalg.basis import within_group_basis

# More bands tighten the screen's bound, but each costs time. Chosen by judgement.
_MAX_FLOOR_BANDS = 12

# A stored array is named by one of these and a field of the record. `CountGenes` has no prefix.
_DESIGN_PREFIX = "design_"
_RELATED_PREFIX = "related_"


@dataclass(frozen=True)
class CountFit:
    """The `ScanFit` of the Poisson and negative binomial models."""

    marker_array: ClassVar[str] = "sampling_variance"

    design: DonorDesign
    genes: CountGenes
    related: RelatedVariances | None  # None without kinship

    @classmethod
    def estimate(cls, group: GroupData, advance: Advance) -> tuple[Self, Array]:
        """Return the fit of the genes that can be fitted, and every gene's status."""
        blocks = group.gene_blocks()
        genes_to_fit = group.genes_to_fit
        kinship = group.kinship
        design = DonorDesign.from_units(blocks.units)
        # With one sample per donor, either a dispersion or a donor effect absorbs the extra noise.
        has_donor_effect = blocks.units.has_donor_effect or not blocks.family_class.has_dispersion
        fit_block = partial(
            fit_count_block,
            design=design,
            has_donor_effect=has_donor_effect,
            keep_residuals=kinship is not None,
        )
        block_fits: list[CountBlockFit] = []
        for block_fit in blocks.stream("fitting", fit_block, genes_to_fit, feeds_later_steps=True):
            block_fits.append(block_fit)
            advance(len(block_fit.status) / len(genes_to_fit))
        genes = concatenate_rows([block_fit.genes for block_fit in block_fits])
        status = np.concatenate([block_fit.status for block_fit in block_fits]).astype(object)

        related = None
        if kinship is not None and len(genes.means) > 0:
            related = RelatedVariances.estimate(
                np.concatenate([block_fit.residuals for block_fit in block_fits]),
                sampling_variance=genes.sampling_variance,
                donor_variance=genes.donor_variance,
                covariates=design.means[:, design.donor_level_columns],
                kinship=kinship,
                workers=blocks.workers,
            )
        return cls(design, genes, related), status

    @property
    def phenotypes(self) -> tuple[Floats, Floats]:
        """Donors' log expression, and their covariates, with the batches moved to the front."""
        expression = self.genes.means / self.genes.gain[:, None]
        covariates = np.roll(self.design.means, self.design.n_batches, axis=1)
        return expression, covariates

    @property
    def levels(self) -> Floats:
        """Each gene's mean log expression."""
        return self.genes.means.mean(axis=1)

    @property
    def gene_columns(self) -> dict[str, Floats]:
        """The genes' variances, under their names in the table of genes."""
        genes = self.genes
        columns = {"donor_variance": genes.donor_variance, "dispersion": genes.dispersion}
        if self.design.n_batches:
            is_above_minimum = genes.batch_variance > MIN_VARIANCE
            columns["batch_variance"] = genes.batch_variance * is_above_minimum
        return columns

    @property
    def scores_nbytes(self) -> int:
        """Roughly the memory that the score sets take."""
        n_genes, n_donors = self.genes.means.shape
        n_columns = len(self.design.within)
        n_values = n_genes * (6 * n_donors + n_columns**2)
        if self.related is not None:  # each band's rotation is held in two forms
            n_values += 2 * len(self.related.profiles) * n_donors**2
        return 8 * n_values

    def score_sets(self, workers: Workers) -> list[ScoreSet]:
        """Return the genes' scores: in one set or, with kinship, in a set for each band."""
        genes = self.genes
        related = self.related
        donors = np.arange(len(self.design.sizes))
        if related is None:
            weights = 1 / (genes.sampling_variance + genes.donor_variance[:, None])
            scores = self._scores(genes, weights, None, np.ones(len(donors)), workers)
            return [ScoreSet(np.arange(len(weights)), donors, scores)]

        score_sets = []
        for band, members in indices_by_label(related.band).items():
            rotation, eigenvalues = kinship_basis(related.profiles[band], related.kinship)
            scale = related.scale[members, None]
            ratio = related.ratio[members, None]
            weights = 1 / (scale * (1 + ratio * eigenvalues))
            band_genes = take_rows(genes, members)
            scores = self._scores(band_genes, weights, rotation, eigenvalues, workers)
            score_sets.append(ScoreSet(members, donors, scores))
        return score_sets

    def to_arrays(self) -> dict[str, Array]:
        """Return the arrays to store: one for each field of the three records."""
        arrays = _fields_as_arrays(self.design, _DESIGN_PREFIX)
        arrays.update(_fields_as_arrays(self.genes))
        if self.related is not None:
            arrays.update(_fields_as_arrays(self.related, _RELATED_PREFIX))
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> Self:
        """Rebuild the fit from the result of `to_arrays`."""
        sizes, means, within, n_batches = _stored_fields(arrays, DonorDesign, _DESIGN_PREFIX)
        design = DonorDesign(sizes, means, within, int(n_batches))
        genes = CountGenes(*_stored_fields(arrays, CountGenes))
        related = None
        if "related_kinship" in arrays:
            related = RelatedVariances(*_stored_fields(arrays, RelatedVariances, _RELATED_PREFIX))
        return cls(design, genes, related)

    def _scores(
        self,
        genes: CountGenes,
        weights: Floats,
        rotation: Floats | None,
        dosage_variance: Floats,
        workers: Workers,
    ) -> DonorScores:
        """Return the scores of genes that share a rotation, given their weights in its basis."""
        design = _OrthonormalDesign.from_design(self.design)
        # A batch effect is a column whose prior precision acts as information within donors.
        multipliers = np.column_stack([genes.information, 1 / genes.batch_variance])
        floor_rows = _FloorRows.from_genes(weights, multipliers)
        covariance = ScoreCovariance.from_weights(
            np.vstack([weights, floor_rows.weights]),
            design.means if rotation is None else rotation.T @ design.means,
            np.array([design.within, design.batch_indicator]),
            within_multipliers=np.vstack([multipliers, floor_rows.multipliers]),
            rotation=rotation,
            dosage_variance=dosage_variance,
            workers=workers,
        )
        scores = np.empty_like(weights)
        rows = np.arange(len(weights))

        def score_chunk(chunk: slice) -> None:
            within_cross = genes.within_cross[chunk] @ design.within_basis
            scores[chunk] = covariance.scores_from_means(
                genes.means[chunk], within_cross, rows[chunk]
            )
            scores[chunk] /= genes.gain[chunk, None]

        workers.run(score_chunk, gene_chunks(*scores.shape))
        return DonorScores.from_rotated(
            scores, covariance, floor=floor_rows.floor, n_cells=self.design.sizes, workers=workers
        )


class _OrthonormalDesign(NamedTuple):
    """A `DonorDesign` whose fixed effects are replaced by k orthonormal combinations of them.

    The batches follow unchanged, so the new design has k + batches terms.
    """

    means: Floats  # (donors, terms)
    within: Floats  # (terms, terms): the cross-products within donors
    within_basis: Floats  # (columns, terms): converts such products; 0 for a donor-level term
    batch_indicator: Array  # (terms, terms): a diagonal that is true for the batches

    @classmethod
    def from_design(cls, design: DonorDesign) -> "_OrthonormalDesign":
        """Change the basis of a design's fixed effects."""
        fixed = slice(design.n_fixed)
        fixed_basis, within_fraction = within_group_basis(
            design.means[:, fixed], design.sizes, design.within[fixed, fixed]
        )
        basis = linalg.block_diag(fixed_basis, np.eye(design.n_batches))
        within_basis = basis * np.append(within_fraction > 0, np.ones(design.n_batches))
        is_batch = np.arange(basis.shape[1]) >= len(within_fraction)
        return cls(
            means=design.means @ basis,
            within=within_basis.T @ design.within @ within_basis,
            within_basis=within_basis,
            batch_indicator=np.diag(is_batch),
        )


class _FloorRows(NamedTuple):
    """Rows that follow the genes' in the table of covariances, each to bound a band from below.

    M grows with every weight and multiplier. So if all of a gene's are at least c times those of a
    row, the gene's M is at least c times that row's.
    """

    floor: VarianceFloor
    weights: Floats  # (bands, donors)
    multipliers: Floats  # (bands, 2)

    @classmethod
    def from_genes(cls, weights: Floats, multipliers: Floats) -> "_FloorRows":
        """Find the rows for genes' weights (genes, donors) and multipliers (genes, 2)."""
        n_genes = len(weights)
        bands = cluster_by_profile(weights, _MAX_FLOOR_BANDS)
        profiles = np.array([central_profile(weights[genes]) for genes in bands])
        gene_band = np.zeros(n_genes, int)
        ratio = np.zeros(n_genes)
        min_multipliers = np.zeros((len(bands), multipliers.shape[1]))
        for band, genes in enumerate(bands):
            gene_band[genes] = band
            ratio[genes] = (weights[genes] / profiles[band]).min(axis=1)
            min_multipliers[band] = (multipliers[genes] / ratio[genes, None]).min(axis=0)
        rows = n_genes + np.arange(len(bands), dtype=np.int32)
        return cls(VarianceFloor(rows, gene_band, ratio), profiles, min_multipliers)


def _fields_as_arrays(record: Any, prefix: str = "") -> dict[str, Array]:
    """Return a dataclass's fields under their stored names."""
    names = [field.name for field in fields(record)]
    return {prefix + name: np.asarray(getattr(record, name)) for name in names}


def _stored_fields(arrays: Mapping[str, Array], record_type: type, prefix: str = "") -> list[Array]:
    """Return the stored arrays of a dataclass's fields, in their order."""
    return [arrays[prefix + field.name] for field in fields(record_type)]
