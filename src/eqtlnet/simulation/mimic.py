"""Draws cohorts that mimic a real one, from its template."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, indices_by_label
from eqtlnet.simulation.recipes import EqtlRecipe, GeneEqtls
from eqtlnet.simulation.simulated_cohort import (
    CellEffects,
    ReadModel,
    SimulatedCohort,
    interaction_table,
    numbered_ids,
)
from eqtlnet.simulation.template import CohortTemplate


@dataclass(frozen=True)
class CohortSize:
    """How large a simulated cohort is to be. None keeps the real cohort's number."""

    n_donors: int | None
    n_cells: int | None
    n_genes: int | None
    n_variants: int | None


@dataclass(frozen=True)
class TemplateSample:
    """Which of the template's genes and cells a simulation copies."""

    genes: Indices  # (new genes,): the template's gene that each copies
    cells: Indices  # (new cells,): the template's cell that each copies
    donor: Indices  # (new cells,): each one's new donor

    @classmethod
    def draw(
        cls, template: CohortTemplate, size: CohortSize, rng: np.random.Generator
    ) -> "TemplateSample":
        """Draw the donors, cells and genes of a cohort of this size.

        Each new donor takes its cells, with replacement, from one real donor.
        """
        cells_of_donor = indices_by_label(template.donor_of_cell)
        real_donors = resample_indices(len(cells_of_donor), size.n_donors, rng)
        n_donors = len(real_donors)
        cells_per_donor = np.array([len(cells_of_donor[donor]) for donor in real_donors])
        if size.n_cells is not None:
            proportions = cells_per_donor / cells_per_donor.sum()
            cells_per_donor = 1 + rng.multinomial(size.n_cells - n_donors, proportions)
        cells = [
            rng.choice(cells_of_donor[donor], n_cells)
            for donor, n_cells in zip(real_donors, cells_per_donor, strict=True)
        ]
        genes = resample_indices(len(template.mean), size.n_genes, rng)
        return cls(genes, np.concatenate(cells), np.arange(n_donors).repeat(cells_per_donor))


def resample_indices(n_available: int, n_draws: int | None, rng: np.random.Generator) -> Indices:
    """Draw ascending indices, which repeat only if too few are available. None takes each once."""
    if n_draws is None:
        n_draws = n_available
    n_full_copies, n_extra = divmod(n_draws, n_available)
    full_copies = np.tile(np.arange(n_available), n_full_copies)
    extra = rng.choice(n_available, n_extra, replace=False)
    return np.sort(np.append(full_copies, extra))


def draw_read_model(
    template: CohortTemplate,
    sample: TemplateSample,
    genetics: Iterable[tuple[int, GeneEqtls, Floats]],
    *,
    recipe: EqtlRecipe,
    rng: np.random.Generator,
) -> ReadModel:
    """Draw the new donors' expression, and return the model of their cells' reads.

    ``genetics`` yields the index of a new gene, its eQTLs, and their centred dosages (variants, new
    donors).
    """
    genes = sample.genes
    n_donors = int(sample.donor.max()) + 1
    donor_sd, cell_sd = (sd[genes] for sd in recipe.noise(template))
    # The shift keeps the mean of the exponential at 1.
    levels = template.mean[genes] + donor_sd * (
        rng.normal(size=(n_donors, len(genes))) - donor_sd / 2
    )
    slopes = np.tile(template.state_effects[genes].T, (n_donors, 1, 1))
    for gene, eqtls, dosages in genetics:
        levels[:, gene] += eqtls.effects @ dosages
        slopes[..., gene] += dosages.T @ eqtls.interactions
    states = (template.states - template.states.mean(axis=0))[sample.cells]
    return ReadModel(
        levels=levels,
        donor_of_cell=sample.donor,
        cell_effects=[CellEffects(states, slopes)] if states.size else [],
        cell_sd=cell_sd,
        expected_reads=template.reads[sample.cells],
        counts_seed=int(rng.integers(2**63)),
    )


def assemble_cohort(
    reads: ReadModel,
    eqtls: dict[int, GeneEqtls],
    *,
    genes: pd.DataFrame,
    variants: pd.DataFrame,
    dosages: Array,
    states: dict[str, Floats],
) -> SimulatedCohort:
    """Add ids and the tables of true effects to a model of reads.

    The keys of ``eqtls`` are rows of ``genes``, and their variants are rows of ``variants``.
    """
    n_per_gene = [len(gene_eqtls.variants) for gene_eqtls in eqtls.values()]
    gene_of_eqtl = np.repeat(np.array(list(eqtls), int), n_per_gene)
    all_eqtls = _concatenate_eqtls(eqtls.values(), len(states))
    true_eqtls = pd.DataFrame(
        {
            "gene_id": genes["gene_id"].to_numpy()[gene_of_eqtl],
            "variant_id": variants["variant_id"].to_numpy()[all_eqtls.variants],
            "beta": all_eqtls.effects,
        }
    )
    n_donors = dosages.shape[1]
    return SimulatedCohort(
        **vars(reads),
        donors=numbered_ids("donor", n_donors),
        ancestry=np.zeros(n_donors, int),
        variants=variants,
        dosages=dosages,
        genes=genes,
        cell_columns=states,
        true_eqtls=true_eqtls,
        true_interactions=interaction_table(true_eqtls, list(states), all_eqtls.interactions),
        true_edges=pd.DataFrame(columns=["regulator", "target", "effect"]),
    )


def _concatenate_eqtls(by_gene: Iterable[GeneEqtls], n_states: int) -> GeneEqtls:
    """Join the genes' eQTLs, of which there may be none."""
    empty = GeneEqtls(np.empty(0, int), np.empty(0), np.empty((0, n_states)))
    parts = [empty, *by_gene]
    return GeneEqtls(
        variants=np.concatenate([part.variants for part in parts]),
        effects=np.concatenate([part.effects for part in parts]),
        interactions=np.concatenate([part.interactions for part in parts]),
    )
