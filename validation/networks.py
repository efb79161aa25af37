"""Compares the network methods' edges with the truth of simulations.

python -m validation.networks
"""

import argparse
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import eqtlnet
from benchmarks.structural_model import StructuralScenario, simulate_structural_model
from eqtlnet.arrays import Mask
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import simulate_cohort
from eqtlnet.stats.fdr import benjamini_hochberg
from validation.discoveries import NETWORK_SCENARIO
from validation.markdown import print_header, print_row

_EDGE_KEY = ["regulator", "target"]
_DENSE_SCENARIO = replace(NETWORK_SCENARIO, chromosome_length=15_000_000, n_variants=60_000)
_SCENARIOS = {
    "200 donors": NETWORK_SCENARIO,
    "genes three times as dense": _DENSE_SCENARIO,
    "the same, with noisy donors": replace(_DENSE_SCENARIO, donor_sd=0.4),
    "60 donors": replace(NETWORK_SCENARIO, n_donors=60),
    "two ancestries": replace(NETWORK_SCENARIO, fst=0.05, ancestry_sd=0.3),
}
_PROBABILITY_BIN_EDGES = [0, 0.5, 0.7, 0.9, 0.99, 1]


def _is_true_edge(edges: pd.DataFrame, true_edges: pd.DataFrame) -> Mask:
    """Return, for each edge, whether it is among the true edges."""
    matches = edges.merge(true_edges, how="left", on=_EDGE_KEY, indicator=True)
    return (matches["_merge"] == "both").to_numpy()


def _count_oracle_edges(results: eqtlnet.Results, true_edges: pd.DataFrame) -> int:
    """Count the true edges that a test finds if it is told which genes are regulators.

    The test is Benjamini-Hochberg at 5%, over the trans pairs of those genes' lead variants.
    """
    regulators = results.genes[results.genes["gene_id"].isin(true_edges["regulator"])]
    lead_variants = regulators[["variant_id"]].assign(regulator=regulators["gene_id"])
    pairs = results.trans.merge(lead_variants).rename(columns={"gene_id": "target"})
    n_tests = len(regulators) * len(results.genes)
    qvalues = benjamini_hochberg(pairs["pvalue"].to_numpy(), n_tests)
    return len(pairs[qvalues <= 0.05].merge(true_edges, on=_EDGE_KEY))


def check_power(work: Path, seeds: range) -> None:
    """Print each method's true and false edges, and the calibration of ``iv``'s probabilities."""
    methods = ("iv", "2spls", "airqtl")
    print_header("Cohort", "Told the regulators", *(f"`{method}`" for method in methods))
    iv_edges = []
    for name, scenario in _SCENARIOS.items():
        n_oracle_edges = 0
        n_edges = Counter[str]()
        n_true = Counter[str]()
        for seed in seeds:
            cohort = simulate_cohort(scenario, seed)
            results = eqtlnet.map(**write_cohort(cohort, work / "cohort"), trans_p=1e-3)
            n_oracle_edges += _count_oracle_edges(results, cohort.true_edges)
            for method in methods:
                edges = eqtlnet.network(results, method=method).edges
                is_true = _is_true_edge(edges, cohort.true_edges)
                n_edges[method] += len(edges)
                n_true[method] += int(is_true.sum())
                if method == "iv":
                    iv_edges.append(edges[["probability"]].assign(true=is_true))
        summaries = [_describe_edges(n_true[method], n_edges[method]) for method in methods]
        print_row(name, f"{n_oracle_edges:,}", *summaries)

    all_iv_edges = pd.concat(iv_edges)
    bins = pd.cut(all_iv_edges["probability"], _PROBABILITY_BIN_EDGES)
    print(all_iv_edges.groupby(bins, observed=True).agg(["mean", "size"]))


def _describe_edges(n_true: int, n_edges: int) -> str:
    return f"{n_true:,}, {1 - n_true / max(n_edges, 1):.1%} false"


def check_confounding(work: Path, seeds: range) -> None:
    """Print each method's number of edges where hidden factors, and no gene, drive expression."""
    print("\nEdges with hidden confounders, two ancestries and no regulation")
    scenario = replace(NETWORK_SCENARIO, n_genes=1000, n_regulators=0, fst=0.05, ancestry_sd=0.3)
    n_factors = 5
    for seed in seeds:
        cohort = simulate_cohort(scenario, seed)
        rng = np.random.default_rng(seed)
        factors = rng.normal(size=(scenario.n_donors, n_factors))
        loadings = rng.normal(0, 0.15, (n_factors, scenario.n_genes))
        confounded = replace(cohort, levels=cohort.levels + factors @ loadings)
        results = eqtlnet.map(**write_cohort(confounded, work / "cohort"), cis_only=True)
        n_edges = {
            method: len(eqtlnet.network(results, method=method).edges)
            for method in ("iv", "2spls", "signet")
        }
        print(n_edges, flush=True)


def _average_precision(edges: pd.DataFrame, score_column: str, true_edges: pd.DataFrame) -> float:
    """Return the area under the precision-recall curve. The size of the effect breaks ties."""
    edges = edges.assign(size=edges["effect"].abs())
    ranked = edges.sort_values([score_column, "size"], ascending=False)
    is_true = _is_true_edge(ranked, true_edges)
    precision = is_true.cumsum() / np.arange(1, len(is_true) + 1)
    return precision[is_true].sum() / len(true_edges)


def check_direct_effects(seed: int) -> None:
    """Print how well the two-stage methods tell direct edges from indirect, in chains and loops."""
    print()
    print_header("Genes", "`2spls`", "`signet`", "Intervals that cover")
    base = StructuralScenario(n_genes=100, n_regulators=100)
    structures = {
        "100": base,
        "100, confounded": replace(base, confounding=0.5),
        "100, weak effects": replace(base, cis_effects=(0.3, 0.6), effects=(0.2, 0.6)),
        "300, confounded": replace(base, n_genes=300, n_regulators=300, confounding=0.5),
    }
    for name, structure in structures.items():
        samples = simulate_structural_model(structure, seed)
        true_edges = samples.true_edges
        results = eqtlnet.map(**samples.inputs, cis_only=True)
        default_edges = eqtlnet.network(results, method="2spls").edges
        lenient_edges = eqtlnet.network(results, method="2spls", fdr=0.5).edges
        signet_edges = eqtlnet.network(results, method="signet", bootstrap=10).edges

        default_area = _average_precision(default_edges, "mlog10p", true_edges)
        lenient_area = _average_precision(lenient_edges, "mlog10p", true_edges)
        signet_area = _average_precision(signet_edges, "frequency", true_edges)
        matches = default_edges.merge(true_edges, on=_EDGE_KEY, suffixes=("", "_true"))
        coverage = matches["effect_true"].between(matches["lower"], matches["upper"]).mean()
        print_row(
            name, f"{default_area:.3f}, {lenient_area:.3f}", f"{signet_area:.3f}", f"{coverage:.1%}"
        )


def main() -> None:
    """Run all three checks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/validation"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    check_power(options.work, range(options.seed, options.seed + 2))
    check_confounding(options.work, range(options.seed, options.seed + 3))
    check_direct_effects(options.seed)


if __name__ == "__main__":
    main()
