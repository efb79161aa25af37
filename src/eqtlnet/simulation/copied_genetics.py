"""Copies a real cohort's genotypes for simulated donors, and plants cis-eQTLs in the copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.simulation.mimic import TemplateSample, draw_read_model, resample_indices
from eqtlnet.simulation.recipes import EqtlRecipe, GeneEqtls
from eqtlnet.simulation.simulated_cohort import ReadModel
from eqtlnet.simulation.template import CohortTemplate


@dataclass(frozen=True)
class CopiedGenotypes:
    """The genotypes of a simulated cohort, and the real ones that they were copied from."""

    real_calls: Array  # (real variants, real donors), with none missing
    real_variants: Indices  # (new variants,): the row of ``real_calls`` that each copies
    calls: Array  # (new variants, new donors)

    @classmethod
    def draw(
        cls,
        real_calls: Array,
        real_variants: Indices,
        n_donors: int,
        *,
        keep_ld: bool,
        rng: np.random.Generator,
    ) -> "CopiedGenotypes":
        """Give each new donor a real one's genome.

        Without ``keep_ld``, every variant is then shuffled among the donors. That keeps its allele
        frequency, but leaves no genome by which a real donor could be identified.
        """
        real_donors = rng.permutation(resample_indices(real_calls.shape[1], n_donors, rng))
        calls = real_calls[np.ix_(real_variants, real_donors)]
        if not keep_ld:
            rng.permuted(calls, axis=1, out=calls)
        return cls(real_calls, real_variants, calls)


class PlantedEqtls(NamedTuple):
    """A model of reads, and the eQTLs in it."""

    reads: ReadModel
    eqtls: dict[int, GeneEqtls]  # by new gene, for those that have any


def plant_cis_eqtls(
    template: CohortTemplate,
    sample: TemplateSample,
    genotypes: CopiedGenotypes,
    *,
    loci: Indices,
    tss: Indices,
    window: int,
    recipe: EqtlRecipe,
    rng: np.random.Generator,
) -> PlantedEqtls:
    """Draw each new gene's eQTLs among the variants within ``window`` bases of its start.

    ``loci`` (new variants,) and ``tss`` (template's genes,) are positions on one genome-wide axis.
    """
    locus_order = np.argsort(loci, kind="stable")
    eqtls: dict[int, GeneEqtls] = {}

    def draw_genetics() -> Iterator[tuple[int, GeneEqtls, Floats]]:
        """Yield one gene at a time, so that all genes' causal dosages are never in memory."""
        for new_gene, real_gene in enumerate(sample.genes):
            window_edges = tss[real_gene] + np.array([-window, window + 1])
            first, stop = np.searchsorted(loci, window_edges, sorter=locus_order)
            cis_variants = locus_order[first:stop]
            distances = np.abs(loci[cis_variants] - tss[real_gene])
            causal = cis_variants[recipe.choose_variants(distances, rng)]
            if len(causal) == 0:
                continue
            real_dosages = _centre(genotypes.real_calls[genotypes.real_variants[causal]])
            effects, interactions = recipe.draw_effects(template, real_gene, real_dosages, rng)
            eqtls[new_gene] = GeneEqtls(causal, effects, interactions)
            yield new_gene, eqtls[new_gene], _centre(genotypes.calls[causal])

    reads = draw_read_model(template, sample, draw_genetics(), recipe=recipe, rng=rng)
    return PlantedEqtls(reads, eqtls)


def _centre(calls: Array) -> Floats:
    return calls - calls.mean(axis=1, keepdims=True)
