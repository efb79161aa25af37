"""Matches the variants and the donors of several studies to each other."""

import numpy as np
import pandas as pd
import pyarrow as pa

from eqtlnet.arrays import Floats, Indices
from eqtlnet.commands.compare.cohorts import StudyLink
from eqtlnet.errors import InputError
from eqtlnet.io.gwas.summary_statistics import parse_alleles
from eqtlnet.results.pair_writer import PairLabels
from eqtlnet.study.matching.variants import VariantMatcher
from eqtlnet.workflow.reopening.stored_study import StoredStudy

# Two samples with one id are one person if, at about this many variants, their dosages differ on
# average by less than the limit. Both were chosen by judgement: the limit allows for errors of
# genotyping and imputation, and unrelated people differ by far more at common variants.
_N_COMPARED_VARIANTS = 500
_MAX_MEAN_DOSAGE_DIFFERENCE = 0.1


class VariantCatalogue:
    """Gives a common index to the variants of all studies, and another to their donors.

    The studies' variants are numbered end to end, and then a variant that an earlier study has too
    takes that study's index. Donors are numbered likewise. ``links`` has the result for each study.
    """

    def __init__(self, studies: list[StoredStudy]) -> None:
        self._studies = studies
        self._variant_offsets = np.cumsum([0, *(study.genotypes.n_variants for study in studies)])
        self._sample_offsets = np.cumsum([0, *(len(study.sample_ids) for study in studies)])
        self.links: list[StudyLink] = []
        for study_index in range(len(studies)):
            self.links.append(self._link_study(study_index))

    def labels(self, gene_ids: list[str]) -> PairLabels:
        """Return the labels of pairs that have common indices of variants, and these genes."""
        names = [name for study in self._studies for name in study.genotypes.chromosomes]
        chromosomes = pd.Index(names, object).unique()

        def label_variants(ascending_indices: Indices) -> "pa.Table":
            """Label each variant as the first study that has it does."""
            offsets = self._variant_offsets
            bounds = np.searchsorted(ascending_indices, offsets)
            parts = []
            for k, study in enumerate(self._studies):
                variants = ascending_indices[bounds[k] : bounds[k + 1]] - offsets[k]
                labels = study.genotypes.labels(variants)
                common_codes = chromosomes.get_indexer(study.genotypes.chromosomes)
                chrom = pa.array(common_codes[labels["chrom"].to_numpy()], pa.int32())
                parts.append(labels.set_column(1, "chrom", chrom))
            return pa.concat_tables(parts)

        return PairLabels(
            pa.array(gene_ids, pa.string()), pa.array(list(chromosomes)), label_variants
        )

    def _link_study(self, study_index: int) -> StudyLink:
        """Match a study to all earlier ones, whose links must be known."""
        study = self._studies[study_index]
        n_variants = study.genotypes.n_variants
        link = StudyLink(
            self._variant_offsets[study_index] + np.arange(n_variants),
            np.ones(n_variants),
            self._sample_offsets[study_index] + np.arange(len(study.sample_ids)),
        )
        n_matches = 0
        # Backwards, so that the first study to have a variant has the last word.
        for earlier_index in reversed(range(study_index)):
            earlier_study = self._studies[earlier_index]
            earlier_link = self.links[earlier_index]
            variants, earlier_variants, signs = _match_variants(study, earlier_study)
            link.variant_indices[variants] = earlier_link.variant_indices[earlier_variants]
            link.allele_signs[variants] = signs * earlier_link.allele_signs[earlier_variants]
            samples, earlier_samples = _match_donors(
                study, earlier_study, variants, earlier_variants, signs
            )
            link.donor_indices[samples] = earlier_link.donor_indices[earlier_samples]
            n_matches += len(variants)
        if study_index > 0 and n_matches == 0:
            raise InputError(
                f"{study.results.path}: shares no variant with {self._studies[0].results.path}, by "
                "position or id"
            )
        return link


def _match_variants(study: StoredStudy, other: StoredStudy) -> tuple[Indices, Indices, Floats]:
    """Match two studies' variants one to one, by position or, if that finds too few, by id.

    Returns
    -------
    variants, other_variants
        The indices of the shared variants in each study.
    signs
        1 where the two studies have the same alt, and -1 where the alleles are swapped.
    """
    rows = study.genotypes.label_frame(np.arange(study.genotypes.n_variants))
    rows["effect_allele"] = parse_alleles(rows["alt"])
    rows["other_allele"] = parse_alleles(rows["ref"])
    matcher = VariantMatcher(other.genotypes, other.variant_index, other.chromosome_numbers)
    pairs = matcher.match_rows(rows, "position").query("sign != 0")
    # If under half of the smaller study matches, the two may be on different builds.
    if 2 * len(pairs) < min(len(rows), other.genotypes.n_variants):
        pairs_by_id = matcher.match_rows(rows, "id").query("sign != 0")
        pairs = max(pairs, pairs_by_id, key=len)
    is_ambiguous = pairs["row"].duplicated(keep=False) | pairs["variant"].duplicated(keep=False)
    pairs = pairs[~is_ambiguous]
    return pairs["row"].to_numpy(), pairs["variant"].to_numpy(), pairs["sign"].to_numpy()


def _match_donors(
    study: StoredStudy,
    other: StoredStudy,
    variants: Indices,
    other_variants: Indices,
    signs: Floats,
) -> tuple[Indices, Indices]:
    """Return the indices, in each study, of the samples that are the same people.

    Two studies can use one id for two people, so their genotypes must agree too. The last three
    arguments are the result of `_match_variants`.
    """
    samples = np.flatnonzero(study.sample_ids.isin(other.sample_ids))
    other_samples = other.sample_ids.get_indexer(study.sample_ids)[samples]
    if len(samples) == 0 or len(variants) == 0:
        return np.empty(0, int), np.empty(0, int)
    compared = slice(None, None, max(1, len(variants) // _N_COMPARED_VARIANTS))
    dosages = study.genotypes.dosages(variants[compared])[:, samples].astype(float)
    other_dosages = other.genotypes.dosages_in_any_order(other_variants[compared])
    other_dosages = other_dosages[:, other_samples].astype(float)
    is_called = (dosages >= 0) & (other_dosages >= 0)
    # Measured from the heterozygote, a swap of alleles is a change of sign.
    differences = np.abs(dosages - 1 - signs[compared, None] * (other_dosages - 1)) * is_called
    is_same_person = differences.sum(axis=0) < _MAX_MEAN_DOSAGE_DIFFERENCE * is_called.sum(axis=0)
    return samples[is_same_person], other_samples[is_same_person]
