"""Measures the power and the false discovery rate of eGenes and edges, where the truth is known.

python -m validation.discoveries --data FOLDER_OF_PUBLIC_DATA
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from validation.markdown import print_header, print_row
from validation.options import shared_parser

NETWORK_SCENARIO = Scenario(n_genes=3000, n_variants=200_000, n_regulators=30, n_targets=20)
_SCENARIOS = {
    "200 donors": NETWORK_SCENARIO,
    "60 donors": replace(NETWORK_SCENARIO, n_donors=60),
    "200 donors, genes ten times as dense": replace(
        NETWORK_SCENARIO, chromosome_length=5_000_000, n_variants=20_000
    ),
    "200 donors, two ancestries": replace(NETWORK_SCENARIO, fst=0.05, ancestry_sd=0.3),
}
_N_NULL_GENES = 10_000


def check_null_genes(data: Path, seed: int) -> None:
    """Print how often gene-level p-values are small, for random expression on real LD."""
    rng = np.random.default_rng(seed)
    genotypes = data / "reference_panel" / "1000G_eur_chr22"
    donors = pd.read_csv(f"{genotypes}.fam", sep=r"\s+", header=None)[1]
    positions = pd.read_csv(f"{genotypes}.bim", sep=r"\s+", header=None)[3]
    gene_ids = [f"gene{number}" for number in range(_N_NULL_GENES)]
    gene_starts = rng.choice(positions, _N_NULL_GENES)
    genes = pd.DataFrame({"gene_id": gene_ids, "chrom": 22, "start": gene_starts})
    expression = pd.DataFrame(rng.normal(size=(_N_NULL_GENES, len(donors))), gene_ids, donors)
    results = eqtlnet.map(expression, genotypes, genes, cis_only=True, permutations=1000, seed=seed)

    print_header("Gene-level p-value", "p < 0.05", "p < 0.01")
    for name, column in (("Cauchy", "pvalue_cauchy"), ("1,000 permutations", "pvalue")):
        pvalues = results.genes[column]
        print_row(name, *(f"{(pvalues < level).mean():.3f}" for level in (0.05, 0.01)))


def check_simulated_truth(work: Path, seeds: range) -> None:
    """Print each scenario's power and false discovery proportion, averaged over the seeds."""
    print()
    print_header("Cohort", "eGenes found", "False", "Edges found", "False")
    for name, scenario in _SCENARIOS.items():
        rates_by_seed = []
        for seed in seeds:
            cohort = simulate_cohort(scenario, seed)
            results = eqtlnet.run(**write_cohort(cohort, work / "cohort"), cis_only=True)
            egenes = set(results.genes["gene_id"][results.genes["qvalue"] <= 0.05])
            egene_rates = _power_and_fdp(egenes, set(cohort.true_eqtls["gene_id"]))
            edge_rates = _power_and_fdp(_edge_set(results.edges), _edge_set(cohort.true_edges))
            rates_by_seed.append([*egene_rates, *edge_rates])
        print_row(name, *(f"{rate:.1%}" for rate in np.mean(rates_by_seed, axis=0)))


def _edge_set(edges: pd.DataFrame) -> set[object]:
    return set(zip(edges["regulator"], edges["target"], strict=True))


def _power_and_fdp(discoveries: set[object], truth: set[object]) -> tuple[float, float]:
    """Return the fraction of the truth that is discovered, and the false discovery proportion."""
    power = len(discoveries & truth) / len(truth)
    false_proportion = len(discoveries - truth) / max(len(discoveries), 1)
    return power, false_proportion


def main() -> None:
    """Run both checks."""
    options = shared_parser(__doc__).parse_args()
    check_null_genes(options.data, options.seed)
    check_simulated_truth(options.work, range(options.seed, options.seed + 3))


if __name__ == "__main__":
    main()
