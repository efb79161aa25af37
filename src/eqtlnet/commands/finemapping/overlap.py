"""Finds the eQTL signals that are in LD with traits' GWAS hits, and tests how often that is."""

from typing import Any, NamedTuple

import numpy as np

from eqtlnet.arrays import Floats, Indices, Mask
from eqtlnet.finemapping.ld import clump, r2_with_variant
from eqtlnet.stats.contingency import fisher_test
from eqtlnet.workflow.reopening.stored_study import StoredStudy

# LD is not looked for beyond this many bases. Chosen by judgement: it bounds the genotypes that are
# read, and strong LD seldom reaches further.
_MAX_LD_DISTANCE = 1_000_000
_R2_TOLERANCE = 1e-9  # so that identical variants pass a threshold of 1, despite rounding


class HitOverlaps(NamedTuple):
    """The overlaps of one group's signals with the hits."""

    rows: list[dict[str, Any]]  # of the table ``overlap``: one per signal and trait
    is_overlapped: Mask  # for each hit, whether some signal's lead is in LD with it


class GwasHits:
    """The hits of all traits, in order along the genome. LD is that of the study's donors.

    ``variants_by_trait`` gives each trait's hits as indices of variants, strongest first. A variant
    that is a hit of two traits counts as two hits.
    """

    def __init__(
        self, study: StoredStudy, variants_by_trait: dict[str, Indices], min_r2: float
    ) -> None:
        self._study = study
        self._min_r2 = min_r2
        variants_by_trait = {trait: hits for trait, hits in variants_by_trait.items() if len(hits)}
        self._trait_names = list(variants_by_trait)
        hits_per_trait = [len(hits) for hits in variants_by_trait.values()]
        traits = np.repeat(np.array(self._trait_names, object), hits_per_trait)
        variants = np.concatenate([np.empty(0, int), *variants_by_trait.values()])

        genome_order = np.argsort(study.variant_index.loci[variants], kind="stable")
        self._traits = traits[genome_order]
        self._variants = variants[genome_order]
        self._loci = study.variant_index.loci[self._variants]
        strongest_first = np.argsort(genome_order)
        self._is_index_hit = clump(strongest_first, self._linked_hits_of_same_trait)

    def overlaps(self, signal_rows: list[dict[str, Any]]) -> HitOverlaps:
        """Find, for each signal's lead, every trait's hit that is in closest LD with it."""
        rows = []
        is_overlapped = np.zeros(len(self._variants), bool)
        for signal in signal_rows:
            hits, r2 = self._linked_hits(signal["variant"])
            is_overlapped[hits] = True
            # In ascending order of LD, so that each trait is left with its closest hit.
            closest_by_trait = {self._traits[hits[k]]: k for k in np.argsort(r2, kind="stable")}
            hit_labels = self._study.with_variant_labels(
                [{"variant": self._variants[hits[k]]} for k in closest_by_trait.values()]
            )
            for (trait, k), label in zip(closest_by_trait.items(), hit_labels, strict=True):
                rows.append({**signal, "trait": trait, "hit_id": label["variant_id"], "r2": r2[k]})
        return HitOverlaps(rows, is_overlapped)

    def trait_tests(self, is_overlapped: Mask) -> list[dict[str, Any]]:
        """Test whether each trait's hits overlap signals more often than other traits' hits do.

        Only the index hit of each clump counts, since hits in LD are not independent.
        """
        traits = self._traits[self._is_index_hit]
        has_overlap = is_overlapped[self._is_index_hit]
        return [
            {"test": "trait", "trait": name, **fisher_test(traits == name, has_overlap)}
            for name in self._trait_names
        ]

    def _linked_hits(self, variant: int) -> tuple[Indices, Floats]:
        """Return the indices of the hits that are in LD with a variant, and their r² with it."""
        locus = self._study.variant_index.loci[variant]
        bounds = [locus - _MAX_LD_DISTANCE, locus + _MAX_LD_DISTANCE + 1]
        start, stop = np.searchsorted(self._loci, bounds)
        nearby_hits = np.arange(start, stop)
        if len(nearby_hits) == 0:
            return nearby_hits, np.empty(0)
        hits_and_variant = np.append(self._variants[nearby_hits], variant)
        distinct_variants, dosage_rows = np.unique(hits_and_variant, return_inverse=True)
        dosages = self._study.genotypes.dosages(distinct_variants)
        r2 = r2_with_variant(dosages, dosage_rows[-1])[dosage_rows[:-1]]
        is_linked = r2 >= self._min_r2 - _R2_TOLERANCE
        return nearby_hits[is_linked], r2[is_linked]

    def _linked_hits_of_same_trait(self, hit: int) -> Indices:
        """Return the hits that are clumped with one, if that is an index hit."""
        linked_hits, _ = self._linked_hits(self._variants[hit])
        return linked_hits[self._traits[linked_hits] == self._traits[hit]]
