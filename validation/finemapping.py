"""Fine-mappers on the same simulated genes, on real LD.

python -m validation.finemapping --data FOLDER_OF_PUBLIC_DATA --rscript Rscript --l0learn PYTHON
"""

import argparse
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import eqtlnet
from benchmarks.loci import ARCHITECTURES, Loci, common_calls
from eqtlnet.arrays import Array, Mask
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort

HERITABILITIES, WIDTH = (0.02, 0.05, 0.1, 0.2), 150
BINS = [0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def f1(calls: Mask, causal: Mask) -> float:
    return 2 * (calls & causal).sum() / (calls.sum() + causal.sum())


def f1_by_gene(calls: Mask, causal: Mask) -> float:
    return float(np.mean([f1(*own) for own in zip(calls, causal, strict=True) if own[1].any()]))


def one_condition(loci: Loci, folder: Path, peers: dict[str, str]) -> dict[str, Array]:
    results, found = eqtlnet.map(**loci.write(folder), threads=1), {"causal": loci.causal}
    table = eqtlnet.finemap(results, quiet=True, threads=1).finemap
    found |= {name: loci.laid_out(table, name) for name in ("pip", "credible_set")}
    found["Default"] = loci.laid_out(table, "selected") > 0
    table = eqtlnet.finemap(results, method="l0l1", quiet=True, threads=1).finemap
    found["`l0l1`"] = loci.laid_out(table, "selected") > 0
    found["Single variants"] = loci.laid_out(results.cis, "mlog10p") > -np.log10(0.05 / WIDTH)
    return found | {name: loci.by_peer(folder, name, program)[0] for name, program in peers.items()}


def compare(found: dict[str, Array], conditions: pd.DataFrame) -> None:
    names = [name for name in found if name not in ("causal", "pip", "credible_set")]
    print("| Genes | " + " | ".join(names) + " |\n" + "|---" * (1 + len(names)) + "|")
    rows = [("All", slice(None), f1), ("All, mean over genes", slice(None), f1_by_gene)]
    for column in conditions:
        rows += [
            (f"{column} {k}", own, f1) for k, own in conditions.groupby(column).indices.items()
        ]
    cuts = np.arange(0.02, 0.9, 0.02)
    for label, own, score in rows:
        causal = np.concatenate(found["causal"][own])
        calls = {name: np.concatenate(found[name][own]) for name in names}
        cut = max(cuts, key=lambda cut: score(calls["susie"] > cut, causal))
        calls = {name: each > (cut if name == "susie" else 0) for name, each in calls.items()}
        print(f"| {label} | " + " | ".join(f"{score(calls[n], causal):.3f}" for n in names) + " |")
        if label in ("All", "h² 0.02"):
            shares = (calls[name][~causal.any(axis=1)].any(axis=1).mean() for name in names)
            print("| …null genes called | " + " | ".join(f"{s:.1%}" for s in shares) + " |")


def soundness(name: str, table: pd.DataFrame, null_called: float) -> None:
    """``table`` has gene_id, pip, credible_set and causal."""
    holding = table.groupby(["gene_id", "credible_set"])["causal"].any()
    bins = table.groupby(pd.cut(table["pip"], BINS), observed=True)[["pip", "causal"]].mean()
    print(f"\n{name}: {holding.mean():.1%} of {len(holding):,} sets hold a causal variant")
    print(f"{null_called:.1%} of null genes get a call\n{bins.round(3).T.to_string()}")


def count_model(work: Path, seed: int) -> None:
    scenario = Scenario(
        n_genes=4000,
        n_variants=400_000,
        chromosome_length=200_000_000,
        egene_share=0.6,
        n_regulators=0,
    )
    cohort = simulate_cohort(scenario, seed)
    results = eqtlnet.finemap(eqtlnet.map(**write_cohort(cohort, work / "cells"), cis_only=True))
    table, truth = results.finemap, cohort.true_eqtls.set_index("gene_id")["variant_id"]
    null = results.genes["gene_id"][~results.genes["gene_id"].isin(truth.index)]
    table["causal"] = table["gene_id"].map(truth) == table["variant_id"]
    soundness("Cells", table, null.isin(table["gene_id"][table["selected"]]).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("build/validation"))
    parser.add_argument("--rscript", default="Rscript", help="of an R with susieR and glmnet")
    parser.add_argument("--l0learn", help="the Python of an environment with L0Learn")
    parser.add_argument("--genes", type=int, default=150, help="per condition")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    calls = common_calls(options.data / "reference_panel" / "1000G_eur_chr22")
    peers = dict.fromkeys(("susie", "lasso", "net"), options.rscript)
    peers |= {"l0learn": options.l0learn} if options.l0learn else {}
    conditions, found = list(product(ARCHITECTURES, HERITABILITIES)), defaultdict(list)

    def run(number: int) -> dict[str, Array]:
        rng = np.random.default_rng([options.seed, number])
        loci = Loci.draw(calls, (options.genes, WIDTH), conditions[number], rng)
        return one_condition(loci, options.work / f"loci-{number}", peers)

    with ThreadPoolExecutor(2) as pool:
        for own in pool.map(run, range(len(conditions))):
            for name, values in own.items():
                found[name].append(values)
    every = {name: np.array(values) for name, values in found.items()}
    compare(every, pd.DataFrame(conditions, columns=["", "h²"]))
    table = pd.DataFrame({name: every[name].ravel() for name in ("pip", "credible_set", "causal")})
    table = table.assign(gene_id=table.index // WIDTH).replace({"credible_set": {0: np.nan}})
    soundness("Samples", table, every["Default"].any(axis=2)[~every["causal"].any(axis=2)].mean())
    count_model(options.work, options.seed)


if __name__ == "__main__":
    main()
