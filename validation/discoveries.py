"""Error rates of eGenes and edges, against the truth.

python -m validation.discoveries --data FOLDER_OF_PUBLIC_DATA
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort
from validation.options import shared_parser

NETWORK = Scenario(n_genes=3000, n_variants=200_000, n_regulators=30, n_targets=20)
SCENARIOS = {
    "200 donors": NETWORK,
    "60 donors": replace(NETWORK, n_donors=60),
    "200 donors, genes ten times as dense": replace(
        NETWORK, chromosome_length=5_000_000, n_variants=20_000
    ),
    "200 donors, two ancestries": replace(NETWORK, fst=0.05, ancestry_sd=0.3),
}


def null_genes_on_real_ld(data: Path, seed: int) -> None:
    prefix, rng = data / "reference_panel" / "1000G_eur_chr22", np.random.default_rng(seed)
    donors = pd.read_csv(f"{prefix}.fam", sep=r"\s+", header=None)[1]
    places = pd.read_csv(f"{prefix}.bim", sep=r"\s+", header=None)[3]
    ids = [f"gene{number}" for number in range(10_000)]
    genes = pd.DataFrame({"gene_id": ids, "chrom": 22, "start": rng.choice(places, len(ids))})
    expression = pd.DataFrame(rng.normal(size=(len(ids), len(donors))), ids, donors)
    results = eqtlnet.map(expression, prefix, genes, cis_only=True, permutations=1000, seed=seed)
    print("| Gene-level p-value | p < 0.05 | p < 0.01 |\n|---|---|---|")
    for name, column in (("Cauchy", "pvalue_cauchy"), ("1,000 permutations", "pvalue")):
        shares = [f"{(results.genes[column] < level).mean():.3f}" for level in (0.05, 0.01)]
        print(f"| {name} | {' | '.join(shares)} |")


def simulated_truth(work: Path, seeds: range) -> None:
    print("\n| Cohort | eGenes found | False | Edges found | False |\n|---|---|---|---|---|")
    for name, scenario in SCENARIOS.items():
        shares = []
        for seed in seeds:
            cohort = simulate_cohort(scenario, seed)
            results = eqtlnet.run(**write_cohort(cohort, work / "cohort"), cis_only=True)
            egenes = set(results.genes["gene_id"][results.genes["qvalue"] <= 0.05])
            edges, true = (
                set(zip(table["regulator"], table["target"], strict=True))
                for table in (results.edges, cohort.true_edges)
            )
            shares.append([*score(egenes, set(cohort.true_eqtls["gene_id"])), *score(edges, true)])
        print(
            f"| {name} | " + " | ".join(f"{share:.1%}" for share in np.mean(shares, axis=0)) + " |"
        )


def score(found: set[object], true: set[object]) -> tuple[float, float]:
    return len(found & true) / len(true), len(found - true) / max(len(found), 1)


if __name__ == "__main__":
    options = shared_parser(__doc__).parse_args()
    null_genes_on_real_ld(options.data, options.seed)
    simulated_truth(options.work, range(options.seed, options.seed + 3))
