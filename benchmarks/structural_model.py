"""Simulates bulk samples from a structural equation model, whose direct effects are known.

The model is Y = ΓY + ψx + e. Γ holds the genes' direct effects on each other, ψx their cis effects,
and e is noise of unit variance.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.simulated_cohort import numbered_ids, signed_uniform

_N_CHROMOSOMES = 22
_GENE_SPACING = 2_500_000  # so that the genes' default cis windows do not overlap
_VARIANT_SPACING = 20
_LD_LENGTH = 3  # in variants
_N_HIDDEN_FACTORS = 10


@dataclass(frozen=True, kw_only=True)
class StructuralScenario:
    """The sizes and effects of a network.

    The regulators each have an eQTL. They are cut into chains, and every second chain is closed
    into a loop. The remaining genes have no eQTL, and one regulator each.
    """

    n_donors: int = 500
    n_genes: int = 200
    n_regulators: int = 200
    variants_per_gene: int = 10
    chain_length: int = 5
    cis_effects: tuple[float, float] = (0.4, 0.8)  # their range, per SD of the dosage
    effects: tuple[float, float] = (0.4, 0.9)  # the range of the direct effects' sizes
    confounding: float = 0  # the fraction of the noise's variance that hidden factors make


@dataclass(frozen=True)
class StructuralSamples:
    """Simulated samples, and the network that made them."""

    inputs: dict[str, pd.DataFrame]  # arguments of `map`
    true_edges: pd.DataFrame  # regulator, target, effect


def simulate_structural_model(scenario: StructuralScenario, seed: int) -> StructuralSamples:
    """Draw a network, genotypes and noise, and solve for the expression."""
    rng = np.random.default_rng(seed)
    n_genes = scenario.n_genes
    shuffled_genes = rng.permutation(n_genes)
    one_ancestry = np.zeros(scenario.n_donors, int)
    dosages = simulate_dosages(
        n_genes * scenario.variants_per_gene, one_ancestry, ld_length=_LD_LENGTH, fst=0, rng=rng
    )
    regulators, targets = _draw_topology(shuffled_genes, scenario, rng)
    effects = signed_uniform(scenario.effects, len(targets), rng)
    exogenous = _draw_exogenous(shuffled_genes[: scenario.n_regulators], dosages, scenario, rng)
    direct_effects = sparse.csc_array((effects, (targets, regulators)), (n_genes, n_genes))
    system = sparse.eye_array(n_genes) - direct_effects
    expression = linalg.splu(system.tocsc()).solve(exogenous)

    gene_ids = numbered_ids("gene", n_genes)
    donor_ids = numbered_ids("donor", scenario.n_donors)
    genes, variants = _lay_out_genome(gene_ids, scenario.variants_per_gene)
    inputs = {
        "expression": pd.DataFrame(expression, gene_ids, donor_ids),
        "genotypes": pd.concat([variants, pd.DataFrame(dosages, columns=donor_ids)], axis=1),
        "genes": genes,
    }
    true_edges = pd.DataFrame(
        {"regulator": gene_ids[regulators], "target": gene_ids[targets], "effect": effects}
    )
    return StructuralSamples(inputs, true_edges)


def _draw_topology(
    genes: Indices, scenario: StructuralScenario, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Return each edge's regulator and target. The first of ``genes`` become the regulators."""
    n_chains = scenario.n_regulators // scenario.chain_length
    chains = genes[: n_chains * scenario.chain_length].reshape(-1, scenario.chain_length)
    loops = chains[::2]
    leaves = genes[scenario.n_regulators :]
    leaf_regulators = rng.choice(genes[: scenario.n_regulators], len(leaves))
    regulators = np.concatenate([chains[:, :-1].ravel(), loops[:, -1], leaf_regulators])
    targets = np.concatenate([chains[:, 1:].ravel(), loops[:, 0], leaves])
    return regulators, targets


def _draw_exogenous(
    egenes: Indices, dosages: Array, scenario: StructuralScenario, rng: np.random.Generator
) -> Floats:
    """Return ψx + e, as (genes, donors). An eGene's causal variant is its most variable one."""
    loadings = rng.normal(size=(scenario.n_genes, _N_HIDDEN_FACTORS))
    loadings *= np.sqrt(scenario.confounding) / np.linalg.norm(loadings, axis=1, keepdims=True)
    exogenous = loadings @ rng.normal(size=(_N_HIDDEN_FACTORS, scenario.n_donors))
    exogenous += rng.normal(0, np.sqrt(1 - scenario.confounding), exogenous.shape)
    dosage_sd = dosages.std(axis=1).reshape(scenario.n_genes, -1)
    for gene in egenes:
        causal = dosages[gene * scenario.variants_per_gene + dosage_sd[gene].argmax()]
        exogenous[gene] += rng.uniform(*scenario.cis_effects) * causal / causal.std()
    return exogenous


def _lay_out_genome(
    gene_ids: pd.Index, variants_per_gene: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of genes, which are evenly spaced, and of the variants inside them."""
    n_genes = len(gene_ids)
    genes_per_chromosome = -(-n_genes // _N_CHROMOSOMES)  # rounded up
    chromosome, rank_on_chromosome = np.divmod(np.arange(n_genes), genes_per_chromosome)
    start = (1 + rank_on_chromosome) * _GENE_SPACING
    genes = pd.DataFrame(
        {
            "gene_id": gene_ids,
            "chrom": 1 + chromosome,
            "start": start,
            "end": start + _VARIANT_SPACING * variants_per_gene,
        }
    )
    gene, rank_in_gene = np.divmod(np.arange(n_genes * variants_per_gene), variants_per_gene)
    variants = pd.DataFrame(
        {
            "variant_id": numbered_ids("snp", len(gene)),
            "chrom": 1 + chromosome[gene],
            "pos": start[gene] + _VARIANT_SPACING * rank_in_gene,
        }
    )
    return genes, variants.assign(ref="A", alt="G")
