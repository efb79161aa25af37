"""A single-cell cohort with known cis effects and a known network."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from eqtlnet.arrays import Floats, Indices
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.recipes import CAUSAL_REACH
from eqtlnet.simulation.record import CellEffects, Cohort, interaction_table, numbered

_STATE_MEAN_SD = 0.3
_SPLIT_SHARE = 0.1


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Sizes and effects. Effects and spreads are in natural logs of expression.

    Regulators have a strong cis effect and ``n_targets`` targets each, on other chromosomes.
    Targets regulate nothing, so total and direct effects are the same.

    States are standard normal within donors, whose means differ. A gene's slopes have the spread
    ``state_sd``, and donors' own deviate from them by ``slope_sd``. ``interacting_share`` of the
    eQTLs change by ``interaction_size``, up or down, per unit of the first state.
    """

    n_donors: int = 200
    n_cells: int = 20_000
    n_genes: int = 1_000
    n_variants: int = 50_000
    n_chromosomes: int = 10
    chromosome_length: int = 50_000_000
    ld_length: float = 30
    fst: float = 0
    ancestry_sd: float = 0
    egene_share: float = 0.3
    cis_sd: float = 0.3
    n_regulators: int = 10
    n_targets: int = 10
    donor_sd: float = 0.2
    cell_sd: float = 0.5
    reads_per_gene: float = 2
    n_states: int = 0
    state_sd: float = 0.3
    slope_sd: float = 0
    interacting_share: float = 0
    interaction_size: float = 0.1
    n_batches: int = 0
    batch_sd: float = 0.2


def simulate_cohort(scenario: Scenario, seed: int) -> Cohort:
    rng, s = np.random.default_rng(seed), scenario
    ancestry = rng.integers(2, size=s.n_donors)
    variants, genes = _loci("snp", s.n_variants, s, rng), _loci("gene", s.n_genes, s, rng)
    dosages = np.empty((s.n_variants, s.n_donors), np.int8)
    for rows in variants.groupby("chrom").indices.values():
        dosages[rows] = simulate_dosages(
            len(rows), ancestry, ld_length=s.ld_length, fst=s.fst, rng=rng
        )
    causal = _causal_variants(genes, variants, rng)
    egenes = rng.permutation(np.flatnonzero(causal >= 0))[: round(s.egene_share * s.n_genes)]
    effects = rng.normal(0, s.cis_sd, len(egenes))
    regulators = egenes[: s.n_regulators]
    effects[: len(regulators)] = _signed(0.5, 0.9, len(regulators), rng)
    levels = rng.normal(0, s.donor_sd, (s.n_donors, s.n_genes))
    levels += ancestry[:, None] * rng.normal(0, s.ancestry_sd, s.n_genes)
    levels[:, egenes] += (dosages[causal[egenes]].T - 1) * effects
    regulator, target, effect = _edges(regulators, genes["chrom"].to_numpy(), s.n_targets, rng)
    np.add.at(levels.T, target, levels.T[regulator] * effect[:, None])
    # Every donor has a cell, and their numbers are as unequal as in real cohorts.
    shares = rng.dirichlet(np.full(s.n_donors, 6))
    n_cells = 1 + rng.multinomial(s.n_cells - s.n_donors, shares)
    gene_ids = genes["id"].to_numpy()
    cohort = Cohort(
        donors=numbered("donor", s.n_donors),
        ancestry=ancestry,
        variants=variants.rename(columns={"id": "variant_id"}).assign(ref="A", alt="G"),
        dosages=dosages,
        genes=pd.DataFrame(
            {
                "gene_id": gene_ids,
                "chrom": genes["chrom"],
                "start": genes["pos"],
                "end": genes["pos"] + 20_000,
                "strand": "+",
            }
        ),
        levels=levels + rng.normal(0, 1, s.n_genes),
        donor_of_cell=rng.permutation(np.repeat(np.arange(s.n_donors), n_cells)),
        true_eqtls=pd.DataFrame(
            {
                "gene_id": gene_ids[egenes],
                "variant_id": variants["id"].iloc[causal[egenes]].to_numpy(),
                "beta": effects,
            }
        ),
        cell_sd=s.cell_sd,
        reads=s.reads_per_gene * s.n_genes,
        true_interactions=pd.DataFrame(columns=["gene_id", "variant_id", "state", "beta"]),
        true_edges=pd.DataFrame(
            {"regulator": gene_ids[regulator], "target": gene_ids[target], "effect": effect}
        ),
        counts_seed=int(rng.integers(2**63)),
    )
    if s.n_states:
        cohort = _with_states(cohort, (egenes, causal[egenes]), s, rng)
    return _with_batches(cohort, s, rng) if s.n_batches else cohort


def _with_states(
    cohort: Cohort, eqtls: tuple[Indices, Indices], s: Scenario, rng: np.random.Generator
) -> Cohort:
    (genes, variants), names = eqtls, list(numbered("state", s.n_states))
    states = rng.normal(size=(s.n_cells, s.n_states))
    states += rng.normal(0, _STATE_MEAN_SD, (s.n_donors, s.n_states))[cohort.donor_of_cell]
    slopes = rng.normal(0, s.slope_sd, (s.n_donors, s.n_states, s.n_genes))
    slopes += rng.normal(0, s.state_sd, (s.n_states, s.n_genes))
    effects, count = np.zeros((len(genes), s.n_states)), round(s.interacting_share * len(genes))
    effects[:count, 0] = _signed(s.interaction_size, s.interaction_size, count, rng)
    slopes[:, 0, genes] += cohort.dosages[variants].T * effects[:, 0]
    return replace(
        cohort,
        cell_columns=dict(zip(names, states.T, strict=True)),
        cell_effects=[CellEffects(states, slopes)],
        true_interactions=interaction_table(cohort.true_eqtls, names, effects),
    )


def _with_batches(cohort: Cohort, s: Scenario, rng: np.random.Generator) -> Cohort:
    """Give every donor a batch, and split some over two, so that the effects are crossed."""
    donor = cohort.donor_of_cell
    moved = (rng.random(s.n_donors) < _SPLIT_SHARE)[donor] & (rng.random(s.n_cells) < 0.5)
    batch = (donor + moved) % s.n_batches
    effects = rng.normal(0, s.batch_sd, (1, s.n_batches, s.n_genes))
    return replace(
        cohort,
        cell_columns=cohort.cell_columns | {"batch": numbered("batch", s.n_batches).values[batch]},
        cell_effects=[
            *cohort.cell_effects,
            CellEffects(np.eye(s.n_batches, dtype=bool)[batch], effects),
        ],
    )


def _signed(low: float, high: float, count: int, rng: np.random.Generator) -> Floats:
    return rng.uniform(low, high, count) * rng.choice([-1, 1], count)


def _loci(prefix: str, count: int, scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    length = scenario.chromosome_length
    places = np.sort(rng.choice(scenario.n_chromosomes * length, count, replace=False))
    return pd.DataFrame(
        {"id": numbered(prefix, count), "chrom": 1 + places // length, "pos": 1 + places % length}
    )


def _causal_variants(
    genes: pd.DataFrame, variants: pd.DataFrame, rng: np.random.Generator
) -> Indices:
    """Choose a variant near each gene, or -1 if there is none."""
    of_genes, of_variants = (
        (each["chrom"] * 2**40 + each["pos"]).to_numpy() for each in (genes, variants)
    )
    first, last = np.searchsorted(of_variants, [of_genes - CAUSAL_REACH, of_genes + CAUSAL_REACH])
    return np.where(last > first, rng.integers(first, np.maximum(last, first + 1)), -1)


def _edges(
    regulators: Indices, chromosome: Indices, n_targets: int, rng: np.random.Generator
) -> tuple[Indices, Indices, Floats]:
    free = ~np.isin(np.arange(len(chromosome)), regulators)
    targets = [
        rng.permutation(np.flatnonzero(free & (chromosome != chromosome[r])))[:n_targets]
        for r in regulators
    ]
    regulator = np.repeat(regulators, np.array([len(each) for each in targets], int))
    return (
        regulator,
        np.concatenate([regulators[:0], *targets]),
        _signed(0.3, 0.8, len(regulator), rng),
    )
