"""Cohorts drawn from a template of a real one."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices, positions_by_label
from eqtlnet.simulation.recipes import Eqtls, Recipe
from eqtlnet.simulation.record import CellEffects, Cohort, Reads, interaction_table, numbered
from eqtlnet.simulation.template import Template


@dataclass(frozen=True)
class Resample:
    """The template's genes and cells that a simulation copies, and the cells' new donors."""

    genes: Indices
    cells: Indices
    donor: Indices

    @classmethod
    def draw(
        cls, template: Template, sizes: dict[str, int | None], rng: np.random.Generator
    ) -> "Resample":
        """A size of None is the template's. Each new donor takes cells from one real one."""
        own = positions_by_label(template.donor)
        models = resampled(len(own), sizes["donors"], rng)
        counts = np.array([len(own[model]) for model in models])
        if sizes["cells"] is not None:
            counts = 1 + rng.multinomial(sizes["cells"] - len(models), counts / counts.sum())
        cells = [rng.choice(own[model], count) for model, count in zip(models, counts, strict=True)]
        genes = resampled(len(template.mean), sizes["genes"], rng)
        return cls(genes, np.concatenate(cells), np.arange(len(models)).repeat(counts))


def resampled(available: int, wanted: int | None, rng: np.random.Generator) -> Indices:
    """Return ascending places, which repeat only where too few are available."""
    rounds, rest = divmod(available if wanted is None else wanted, available)
    return np.sort(
        np.append(np.tile(np.arange(available), rounds), rng.choice(available, rest, False))
    )


def draw_reads(
    template: Template,
    sample: Resample,
    genetics: Iterable[tuple[int, Eqtls, Floats]],
    *,
    recipe: Recipe,
    rng: np.random.Generator,
) -> Reads:
    """``genetics`` yields a new gene, its eQTLs, and their centred dosages in the new donors."""
    genes, n_donors = sample.genes, int(sample.donor.max()) + 1
    donor_sd, cell_sd = (each[genes] for each in recipe.noise(template))
    levels = template.mean[genes] + donor_sd * (
        rng.normal(size=(n_donors, len(genes))) - donor_sd / 2
    )
    slopes = np.tile(template.state_effects[genes].T, (n_donors, 1, 1))
    for gene, eqtls, x in genetics:
        levels[:, gene] += eqtls.effects @ x
        slopes[..., gene] += x.T @ eqtls.interactions
    states = (template.states - template.states.mean(axis=0))[sample.cells]
    return Reads(
        levels=levels,
        donor_of_cell=sample.donor,
        cell_effects=[CellEffects(states, slopes)] * bool(states.size),
        cell_sd=cell_sd,
        reads=template.reads[sample.cells],
        counts_seed=int(rng.integers(2**63)),
    )


def labelled_cohort(
    reads: Reads,
    eqtls: dict[int, Eqtls],
    *,
    genes: pd.DataFrame,
    variants: pd.DataFrame,
    dosages: Array,
    states: dict[str, Floats],
) -> Cohort:
    none = Eqtls(np.empty(0, int), np.empty(0), np.empty((0, len(states))))
    gene = np.repeat(np.array(list(eqtls), int), [len(each.variants) for each in eqtls.values()])
    variant, effects, interactions = (
        np.concatenate([getattr(each, name) for each in (none, *eqtls.values())])
        for name in vars(none)
    )
    truth = pd.DataFrame(
        {
            "gene_id": genes["gene_id"].to_numpy()[gene],
            "variant_id": variants["variant_id"].to_numpy()[variant],
            "beta": effects,
        }
    )
    return Cohort(
        **vars(reads),
        donors=numbered("donor", dosages.shape[1]),
        ancestry=np.zeros(dosages.shape[1], int),
        variants=variants,
        dosages=dosages,
        genes=genes,
        cell_columns=states,
        true_eqtls=truth,
        true_interactions=interaction_table(truth, list(states), interactions),
        true_edges=pd.DataFrame(columns=["regulator", "target", "effect"]),
    )
