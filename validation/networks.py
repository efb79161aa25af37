"""The network methods against the truth of simulations.

python -m validation.networks
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import simulate_cohort
from eqtlnet.simulation.structural import Structure, simulate_structure
from eqtlnet.stats.fdr import benjamini_hochberg
from validation.discoveries import NETWORK

PAIR = ["regulator", "target"]
DENSE = replace(NETWORK, chromosome_length=15_000_000, n_variants=60_000)
COHORTS = {
    "200 donors": NETWORK,
    "genes three times as dense": DENSE,
    "the same, with noisy donors": replace(DENSE, donor_sd=0.4),
    "60 donors": replace(NETWORK, n_donors=60),
    "two ancestries": replace(NETWORK, fst=0.05, ancestry_sd=0.3),
}


def told_the_regulators(results: eqtlnet.Results, true: pd.DataFrame) -> int:
    """Count the true edges that Benjamini-Hochberg finds among the true regulators' leads alone."""
    leads = results.genes[results.genes["gene_id"].isin(true["regulator"])]
    pairs = results.trans.merge(leads[["variant_id"]].assign(regulator=leads["gene_id"]))
    pairs = pairs[
        benjamini_hochberg(pairs["pvalue"].to_numpy(), len(leads) * len(results.genes)) <= 0.05
    ]
    return len(pairs.rename(columns={"gene_id": "target"}).merge(true, on=PAIR))


def power(work: Path, seeds: range) -> None:
    methods = ("iv", "2spls", "airqtl")
    print(
        "| Cohort | Told the regulators | "
        + " | ".join(f"`{m}`" for m in methods)
        + " |\n"
        + "|---" * 5
        + "|"
    )
    chances = []
    for name, scenario in COHORTS.items():
        told, counts = 0, np.zeros((len(methods), 2))
        for seed in seeds:
            cohort = simulate_cohort(scenario, seed)
            results = eqtlnet.map(**write_cohort(cohort, work / "cohort"), trans_p=1e-3)
            true = cohort.true_edges
            told += told_the_regulators(results, true)
            for k, method in enumerate(methods):
                edges = eqtlnet.network(results, method=method).edges
                edges["true"] = edges.merge(true, "left", PAIR, indicator=True)["_merge"] == "both"
                counts[k] += edges["true"].sum(), len(edges)
                chances += [edges[["probability", "true"]]] * (method == "iv")
        cells = " | ".join(
            f"{found:,.0f}, {1 - found / max(n, 1):.1%} false" for found, n in counts
        )
        print(f"| {name} | {told:,} | {cells} |", flush=True)
    table = pd.concat(chances)
    print(
        table.groupby(pd.cut(table["probability"], [0, 0.5, 0.7, 0.9, 0.99, 1]), observed=True).agg(
            ["mean", "size"]
        )
    )


def confounding(work: Path, seeds: range) -> None:
    print("\nEdges with hidden confounders, two ancestries and no regulation")
    for seed in seeds:
        scenario = replace(NETWORK, n_genes=1000, n_regulators=0, fst=0.05, ancestry_sd=0.3)
        cohort, rng = simulate_cohort(scenario, seed), np.random.default_rng(seed)
        hidden = rng.normal(size=(scenario.n_donors, 5)) @ rng.normal(
            0, 0.15, (5, scenario.n_genes)
        )
        inputs = write_cohort(replace(cohort, levels=cohort.levels + hidden), work / "cohort")
        results = eqtlnet.map(**inputs, cis_only=True)
        print(
            {m: len(eqtlnet.network(results, method=m).edges) for m in ("iv", "2spls", "signet")},
            flush=True,
        )


def average_precision(edges: pd.DataFrame, by: list[str], true: pd.DataFrame) -> float:
    ranked = edges.assign(size=edges["effect"].abs()).sort_values([*by, "size"], ascending=False)
    is_true = (ranked.merge(true, "left", PAIR, indicator=True)["_merge"] == "both").to_numpy()
    return (is_true.cumsum() / np.arange(1, len(is_true) + 1))[is_true].sum() / len(true)


def direct_effects(seed: int) -> None:
    print("\n| Genes | `2spls` | `signet` | Intervals that cover |\n|---|---|---|---|")
    base = Structure(n_genes=100, n_regulators=100)
    for name, structure in {
        "100": base,
        "100, confounded": replace(base, confounding=0.5),
        "100, weak effects": replace(base, cis_effects=(0.3, 0.6), effects=(0.2, 0.6)),
        "300, confounded": replace(base, n_genes=300, n_regulators=300, confounding=0.5),
    }.items():
        samples = simulate_structure(structure, seed)
        results, true = eqtlnet.map(**samples.inputs, cis_only=True), samples.true_edges
        ours = eqtlnet.network(results, method="2spls").edges
        both = ours.merge(true, on=PAIR, suffixes=("", "_true"))
        covered = both["effect_true"].between(both["lower"], both["upper"]).mean()
        lenient = eqtlnet.network(results, method="2spls", fdr=0.5).edges
        theirs = eqtlnet.network(results, method="signet", bootstrap=10).edges
        areas = [average_precision(each, ["mlog10p"], true) for each in (ours, lenient)]
        published = average_precision(theirs, ["frequency"], true)
        print(f"| {name} | {areas[0]:.3f}, {areas[1]:.3f} | {published:.3f} | {covered:.1%} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/validation"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    power(options.work, range(options.seed, options.seed + 2))
    confounding(options.work, range(options.seed, options.seed + 3))
    direct_effects(options.seed)
