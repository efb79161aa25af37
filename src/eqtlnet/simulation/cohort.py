"""A single-cell cohort with known cis effects and a known network."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from eqtlnet.arrays import Array, Floats, Indices, slices
from eqtlnet.simulation.genotypes import simulate_dosages

_CAUSAL_REACH = 100_000


@dataclass(frozen=True, kw_only=True)
class Scenario:
    """Sizes and effects. Effects and spreads are in natural logs of expression.

    Regulators have a strong cis effect and ``n_targets`` targets each, on other chromosomes.
    Targets regulate nothing, so total and direct effects are the same.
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


@dataclass(frozen=True)
class Cohort:
    """``dosages`` is (variants, donors), and ``levels`` is log expression (donors, genes)."""

    scenario: Scenario
    donors: pd.Index
    ancestry: Indices
    variants: pd.DataFrame
    dosages: Array
    genes: pd.DataFrame
    levels: Floats
    donor_of_cell: Indices
    true_eqtls: pd.DataFrame
    true_edges: pd.DataFrame
    counts_seed: int

    @property
    def cells(self) -> pd.DataFrame:
        donor = pd.Categorical.from_codes(self.donor_of_cell, self.donors)
        return pd.DataFrame({"donor": donor}, _numbered("cell", len(donor)))

    def counts(self) -> Iterator[sparse.csr_matrix]:
        """Draw the cells' reads, some rows at a time, the same on every call."""
        scenario, rng = self.scenario, np.random.default_rng(self.counts_seed)
        rates = np.exp(self.levels).astype(np.float32)
        rates *= scenario.reads_per_gene / rates.mean(axis=1, keepdims=True)
        for cells in slices(len(self.donor_of_cell), 4_000_000 // scenario.n_genes):
            means = rates[self.donor_of_cell[cells]]
            means *= rng.lognormal(-0.045, 0.3, (len(means), 1))
            if scenario.cell_sd:
                noise = rng.standard_normal(means.shape, np.float32) - scenario.cell_sd / 2
                means *= np.exp(scenario.cell_sd * noise)
            yield sparse.csr_matrix(rng.poisson(means).astype(np.float32))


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
    return Cohort(
        scenario=s,
        donors=_numbered("donor", s.n_donors),
        ancestry=ancestry,
        variants=variants.rename(columns={"id": "variant_id"}).assign(ref="A", alt="G"),
        dosages=dosages,
        genes=pd.DataFrame(
            {
                "gene_id": gene_ids,
                "chrom": genes["chrom"],
                "start": genes["pos"],
                "end": genes["pos"] + 20_000,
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
        true_edges=pd.DataFrame(
            {"regulator": gene_ids[regulator], "target": gene_ids[target], "effect": effect}
        ),
        counts_seed=int(rng.integers(2**63)),
    )


def _numbered(prefix: str, count: int) -> pd.Index:
    return pd.Index([f"{prefix}{number}" for number in range(1, count + 1)], dtype=object)


def _signed(low: float, high: float, count: int, rng: np.random.Generator) -> Floats:
    return rng.uniform(low, high, count) * rng.choice([-1, 1], count)


def _loci(prefix: str, count: int, scenario: Scenario, rng: np.random.Generator) -> pd.DataFrame:
    length = scenario.chromosome_length
    places = np.sort(rng.choice(scenario.n_chromosomes * length, count, replace=False))
    return pd.DataFrame(
        {"id": _numbered(prefix, count), "chrom": 1 + places // length, "pos": 1 + places % length}
    )


def _causal_variants(
    genes: pd.DataFrame, variants: pd.DataFrame, rng: np.random.Generator
) -> Indices:
    """Choose a variant near each gene, or -1 if there is none."""
    of_genes, of_variants = (
        (each["chrom"] * 2**40 + each["pos"]).to_numpy() for each in (genes, variants)
    )
    first, last = np.searchsorted(of_variants, [of_genes - _CAUSAL_REACH, of_genes + _CAUSAL_REACH])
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
