"""Simulates a single-cell cohort from a few sizes, with known cis effects and a known network."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.recipes import MAX_CAUSAL_DISTANCE
from eqtlnet.simulation.simulated_cohort import (
    CellEffects,
    SimulatedCohort,
    interaction_table,
    numbered_ids,
    signed_uniform,
)

_GENE_LENGTH = 20_000
_GENE_MEAN_SD = 1  # of log expression, among genes
_REGULATOR_CIS_EFFECTS = (0.5, 0.9)  # the range of their sizes, per allele
_EDGE_EFFECTS = (0.3, 0.8)  # the range of their sizes
_CELL_NUMBER_CONCENTRATION = 6  # of a Dirichlet, so that donors' numbers of cells vary by about 40%
_STATE_MEAN_SD = 0.3  # of a state's mean, among donors
_SPLIT_DONOR_FRACTION = 0.1  # the donors whose cells are divided between two batches


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """The sizes and effects of a cohort. Effects and SDs are in natural logs of expression.

    Regulators have a strong cis effect, and targets on other chromosomes. Targets regulate nothing,
    so total and direct effects are the same. States are standard normal within donors, and the
    donors' means differ.
    """

    n_donors: int = 200
    n_cells: int = 20_000
    n_genes: int = 1_000
    n_variants: int = 50_000
    n_chromosomes: int = 10
    chromosome_length: int = 50_000_000
    ld_length: float = 30  # the mean length of a haplotype's runs, in variants
    fst: float = 0  # between the two ancestries
    ancestry_sd: float = 0  # of ancestry's direct effects on the genes
    egene_share: float = 0.3  # the fraction of genes with an eQTL
    cis_sd: float = 0.3  # of the eQTLs' effects per allele
    n_regulators: int = 10
    n_targets: int = 10  # per regulator
    donor_sd: float = 0.2  # of the donors' random intercepts
    cell_sd: float = 0.5  # of the cells' noise
    reads_per_gene: float = 2  # the mean in one cell
    n_states: int = 0
    state_sd: float = 0.3  # of the genes' slopes on a state
    slope_sd: float = 0  # of the donors' random slopes about the gene's
    interacting_share: float = 0  # the fraction of eQTLs that interact with the first state
    interaction_size: float = 0.1  # the change in such an eQTL, up or down, per unit of the state
    n_batches: int = 0
    batch_sd: float = 0.2  # of the batches' random intercepts


class _CisEffects(NamedTuple):
    """The eQTLs, one per eGene. The regulators come first."""

    genes: Indices
    variants: Indices
    effects: Floats


class _TrueEdges(NamedTuple):
    """The network's edges, with genes as indices."""

    regulators: Indices
    targets: Indices
    effects: Floats


def simulate_cohort(scenario: Scenario, seed: int) -> SimulatedCohort:
    """Draw a cohort. Its reads are drawn later, by its method ``counts``."""
    rng = np.random.default_rng(seed)
    ancestry = rng.integers(2, size=scenario.n_donors)
    variants = _draw_positions("snp", scenario.n_variants, scenario, rng)
    genes = _draw_positions("gene", scenario.n_genes, scenario, rng)
    dosages = _draw_genotypes(variants, ancestry, scenario, rng)
    eqtls = _draw_eqtls(genes, variants, scenario, rng)

    levels = rng.normal(0, scenario.donor_sd, (scenario.n_donors, scenario.n_genes))
    levels += ancestry[:, None] * rng.normal(0, scenario.ancestry_sd, scenario.n_genes)
    levels[:, eqtls.genes] += (dosages[eqtls.variants].T - 1) * eqtls.effects
    regulators = eqtls.genes[: scenario.n_regulators]
    edges = _draw_edges(regulators, genes["chrom"].to_numpy(), scenario.n_targets, rng)
    np.add.at(levels.T, edges.targets, levels.T[edges.regulators] * edges.effects[:, None])

    cells_per_donor = _draw_cells_per_donor(scenario, rng)
    levels += rng.normal(0, _GENE_MEAN_SD, scenario.n_genes)
    donor_of_cell = rng.permutation(np.repeat(np.arange(scenario.n_donors), cells_per_donor))
    cohort = SimulatedCohort(
        donors=numbered_ids("donor", scenario.n_donors),
        ancestry=ancestry,
        variants=variants.rename(columns={"id": "variant_id"}).assign(ref="A", alt="G"),
        dosages=dosages,
        genes=_gene_table(genes),
        levels=levels,
        donor_of_cell=donor_of_cell,
        cell_sd=scenario.cell_sd,
        expected_reads=scenario.reads_per_gene * scenario.n_genes,
        true_eqtls=_eqtl_table(eqtls, genes, variants),
        true_interactions=pd.DataFrame(columns=["gene_id", "variant_id", "state", "beta"]),
        true_edges=_edge_table(edges, genes),
        counts_seed=int(rng.integers(2**63)),
    )
    if scenario.n_states:
        cohort = _with_states(cohort, eqtls, scenario, rng)
    if scenario.n_batches:
        cohort = _with_batches(cohort, scenario, rng)
    return cohort


def _draw_positions(
    prefix: str, count: int, scenario: Scenario, rng: np.random.Generator
) -> pd.DataFrame:
    """Return the id, chrom and pos of distinct random loci, in genomic order."""
    length = scenario.chromosome_length
    offsets = np.sort(rng.choice(scenario.n_chromosomes * length, count, replace=False))
    return pd.DataFrame(
        {
            "id": numbered_ids(prefix, count),
            "chrom": 1 + offsets // length,
            "pos": 1 + offsets % length,
        }
    )


def _draw_genotypes(
    variants: pd.DataFrame, ancestry: Indices, scenario: Scenario, rng: np.random.Generator
) -> Array:
    """Return calls (variants, donors), with no LD between chromosomes."""
    dosages = np.empty((scenario.n_variants, scenario.n_donors), np.int8)
    for rows in variants.groupby("chrom").indices.values():
        dosages[rows] = simulate_dosages(
            len(rows), ancestry, ld_length=scenario.ld_length, fst=scenario.fst, rng=rng
        )
    return dosages


def _draw_eqtls(
    genes: pd.DataFrame, variants: pd.DataFrame, scenario: Scenario, rng: np.random.Generator
) -> _CisEffects:
    """Choose the eGenes among the genes that have a variant nearby, and give each one eQTL."""
    gene_keys = _genomic_keys(genes)
    windows = [gene_keys - MAX_CAUSAL_DISTANCE, gene_keys + MAX_CAUSAL_DISTANCE]
    start, stop = np.searchsorted(_genomic_keys(variants), windows)
    candidates = rng.integers(start, np.maximum(stop, start + 1))
    n_egenes = round(scenario.egene_share * scenario.n_genes)
    egenes = rng.permutation(np.flatnonzero(stop > start))[:n_egenes]

    effects = rng.normal(0, scenario.cis_sd, len(egenes))
    n_regulators = min(scenario.n_regulators, len(egenes))
    effects[:n_regulators] = signed_uniform(_REGULATOR_CIS_EFFECTS, n_regulators, rng)
    return _CisEffects(egenes, candidates[egenes], effects)


def _genomic_keys(loci: pd.DataFrame) -> Indices:
    """Return a number per locus that sorts in genomic order, with chromosomes far apart."""
    return (loci["chrom"] * 2**40 + loci["pos"]).to_numpy()


def _draw_edges(
    regulators: Indices, chromosome: Indices, n_targets: int, rng: np.random.Generator
) -> _TrueEdges:
    """Give each regulator targets on other chromosomes, none of which is a regulator."""
    can_be_target = ~np.isin(np.arange(len(chromosome)), regulators)
    target_sets = []
    for regulator in regulators:
        candidates = np.flatnonzero(can_be_target & (chromosome != chromosome[regulator]))
        target_sets.append(rng.permutation(candidates)[:n_targets])
    out_degrees = np.array([len(targets) for targets in target_sets], int)
    targets = np.concatenate([np.empty(0, int), *target_sets])
    effects = signed_uniform(_EDGE_EFFECTS, len(targets), rng)
    return _TrueEdges(np.repeat(regulators, out_degrees), targets, effects)


def _draw_cells_per_donor(scenario: Scenario, rng: np.random.Generator) -> Indices:
    """Give every donor a cell, and divide the others as unequally as in real cohorts."""
    proportions = rng.dirichlet(np.full(scenario.n_donors, _CELL_NUMBER_CONCENTRATION))
    return 1 + rng.multinomial(scenario.n_cells - scenario.n_donors, proportions)


def _with_states(
    cohort: SimulatedCohort, eqtls: _CisEffects, scenario: Scenario, rng: np.random.Generator
) -> SimulatedCohort:
    """Add the states, each donor's slopes on them, and the eQTLs' interactions."""
    n_states = scenario.n_states
    names = list(numbered_ids("state", n_states))
    states = rng.normal(size=(scenario.n_cells, n_states))
    states += rng.normal(0, _STATE_MEAN_SD, (scenario.n_donors, n_states))[cohort.donor_of_cell]
    slopes = rng.normal(0, scenario.slope_sd, (scenario.n_donors, n_states, scenario.n_genes))
    slopes += rng.normal(0, scenario.state_sd, (n_states, scenario.n_genes))

    n_interacting = round(scenario.interacting_share * len(eqtls.genes))
    size = scenario.interaction_size
    interactions = np.zeros((len(eqtls.genes), n_states))
    interactions[:n_interacting, 0] = signed_uniform((size, size), n_interacting, rng)
    slopes[:, 0, eqtls.genes] += cohort.dosages[eqtls.variants].T * interactions[:, 0]
    return replace(
        cohort,
        cell_columns=dict(zip(names, states.T, strict=True)),
        cell_effects=[CellEffects(states, slopes)],
        true_interactions=interaction_table(cohort.true_eqtls, names, interactions),
    )


def _with_batches(
    cohort: SimulatedCohort, scenario: Scenario, rng: np.random.Generator
) -> SimulatedCohort:
    """Give every donor a batch, and split some over two, so that the effects are crossed."""
    n_batches = scenario.n_batches
    donor = cohort.donor_of_cell
    is_split_donor = rng.random(scenario.n_donors) < _SPLIT_DONOR_FRACTION
    is_in_next_batch = is_split_donor[donor] & (rng.random(scenario.n_cells) < 0.5)
    batch = np.where(is_in_next_batch, donor + 1, donor) % n_batches
    indicators = np.eye(n_batches, dtype=bool)[batch]
    effects = rng.normal(0, scenario.batch_sd, (1, n_batches, scenario.n_genes))
    return replace(
        cohort,
        cell_columns=cohort.cell_columns
        | {"batch": numbered_ids("batch", n_batches).values[batch]},
        cell_effects=[*cohort.cell_effects, CellEffects(indicators, effects)],
    )


def _gene_table(genes: pd.DataFrame) -> pd.DataFrame:
    """Return the genes' annotation, with each gene starting at its drawn position."""
    return pd.DataFrame(
        {
            "gene_id": genes["id"].to_numpy(),
            "chrom": genes["chrom"],
            "start": genes["pos"],
            "end": genes["pos"] + _GENE_LENGTH,
            "strand": "+",
        }
    )


def _eqtl_table(eqtls: _CisEffects, genes: pd.DataFrame, variants: pd.DataFrame) -> pd.DataFrame:
    """Return the true eQTLs, by id."""
    return pd.DataFrame(
        {
            "gene_id": genes["id"].to_numpy()[eqtls.genes],
            "variant_id": variants["id"].iloc[eqtls.variants].to_numpy(),
            "beta": eqtls.effects,
        }
    )


def _edge_table(edges: _TrueEdges, genes: pd.DataFrame) -> pd.DataFrame:
    """Return the true edges, by id."""
    ids = genes["id"].to_numpy()
    return pd.DataFrame(
        {"regulator": ids[edges.regulators], "target": ids[edges.targets], "effect": edges.effects}
    )
