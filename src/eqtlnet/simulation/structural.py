"""Samples from a structural model, Y = ΓY + ψx + e, whose direct effects are known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse import linalg

from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.record import numbered

_SPACING, _CHROMOSOMES = 2_500_000, 22


@dataclass(frozen=True, kw_only=True)
class Structure:
    """Genes are cut into chains, of which every other one is closed into a loop.

    Genes past ``n_regulators`` have no eQTL, and one regulator each. ``confounding`` is the share
    of the noise that 10 hidden factors make.
    """

    n_donors: int = 500
    n_genes: int = 200
    n_regulators: int = 200
    variants_per_gene: int = 10
    chain_length: int = 5
    cis_effects: tuple[float, float] = (0.4, 0.8)  # per SD of the dosage
    effects: tuple[float, float] = (0.4, 0.9)
    confounding: float = 0


@dataclass(frozen=True)
class Samples:
    """``inputs`` are arguments of `map`."""

    inputs: dict[str, pd.DataFrame]
    true_edges: pd.DataFrame


def simulate_structure(s: Structure, seed: int) -> Samples:
    rng = np.random.default_rng(seed)
    ids = numbered("gene", s.n_genes)
    donors = numbered("donor", s.n_donors)
    count, order = s.n_genes * s.variants_per_gene, rng.permutation(s.n_genes)
    x = simulate_dosages(count, np.zeros(s.n_donors, int), ld_length=3, fst=0, rng=rng)
    chains = order[: s.n_regulators // s.chain_length * s.chain_length].reshape(-1, s.chain_length)
    regulator = np.concatenate(
        [
            chains[:, :-1].ravel(),
            chains[::2, -1],
            rng.choice(order[: s.n_regulators], s.n_genes - s.n_regulators),
        ]
    )
    target = np.concatenate([chains[:, 1:].ravel(), chains[::2, 0], order[s.n_regulators :]])
    effect = rng.uniform(*s.effects, len(target)) * rng.choice([-1, 1], len(target))
    loads = rng.normal(size=(s.n_genes, 10))
    loads *= np.sqrt(s.confounding) / np.linalg.norm(loads, axis=1, keepdims=True)
    own = loads @ rng.normal(size=(10, s.n_donors))
    own += rng.normal(0, np.sqrt(1 - s.confounding), own.shape)
    spreads = x.std(axis=1).reshape(s.n_genes, -1)
    for gene in order[: s.n_regulators]:
        causal = x[gene * s.variants_per_gene + spreads[gene].argmax()]
        own[gene] += rng.uniform(*s.cis_effects) * causal / causal.std()
    system = sparse.eye_array(s.n_genes) - sparse.csc_array(
        (effect, (target, regulator)), (s.n_genes,) * 2
    )
    chromosome, rank = np.divmod(np.arange(s.n_genes), -(-s.n_genes // _CHROMOSOMES))
    genes = pd.DataFrame({"gene_id": ids, "chrom": 1 + chromosome, "start": (1 + rank) * _SPACING})
    gene, place = np.divmod(np.arange(count), s.variants_per_gene)
    variants = pd.DataFrame({"variant_id": numbered("snp", count), "chrom": 1 + chromosome[gene]})
    variants = variants.assign(pos=genes["start"].to_numpy()[gene] + 20 * place, ref="A", alt="G")
    inputs = {
        "expression": pd.DataFrame(linalg.splu(system.tocsc()).solve(own), ids, donors),
        "genotypes": pd.concat([variants, pd.DataFrame(x, columns=donors)], axis=1),
        "genes": genes.assign(end=genes["start"] + 20 * s.variants_per_gene),
    }
    return Samples(
        inputs, pd.DataFrame({"regulator": ids[regulator], "target": ids[target], "effect": effect})
    )
