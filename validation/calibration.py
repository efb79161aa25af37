"""The share of small p-values under random genotypes, over the nominal share, with QQ plots.

python -m validation.calibration --data FOLDER_OF_PUBLIC_DATA
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_files import write_cohort, write_plink
from eqtlnet.simulation.cohort import Scenario, simulate_cohort
from eqtlnet.simulation.genotypes import simulate_dosages
from validation.options import shared_parser

MODELS = ("count", "linear")
LIMITS = {1e-4: (0.7, 1.3), 1e-6: (0.5, 1.6)}


def random_genotypes(bed: Path, donors: pd.Index, count: int, seed: int) -> Path:
    """Write independent variants, with minor frequencies uniform from 0.05 to 0.5."""
    rng, one_ancestry = np.random.default_rng(seed), np.zeros(len(donors), int)
    dosages = simulate_dosages(count, one_ancestry, ld_length=1, fst=0, rng=rng)
    number = np.arange(count)
    variants = pd.DataFrame(
        {"variant_id": number, "chrom": 1 + number * 22 // count, "pos": number}
    )
    write_plink(bed, variants.assign(ref="A", alt="G"), dosages, donors=donors)
    return bed


def studies(
    data: Path, work: Path, seed: int
) -> Iterator[tuple[str, pd.Index, int, dict[str, Any]]]:
    """Yield a name, the donors, how many variants to test, and the other arguments of map."""
    for n_donors, n_cells in ((40, 20_000), (100, 50_000), (1000, 100_000)):
        cohort = simulate_cohort(Scenario(n_donors=n_donors, n_cells=n_cells), seed)
        inputs = write_cohort(cohort, work / "cohort")
        yield f"simulated, {n_donors} donors", cohort.donors, 1_000_000, inputs
    umis = anndata.read_h5ad(data / "onek1k_umis" / "cells.h5ad")
    genes = pd.DataFrame({"gene_id": umis.var_names, "chrom": 1, "start": 10**8})
    inputs = {"expression": umis, "genes": genes, "no_qc": True}
    donors = umis.obs["donor"].cat.categories
    yield "onek1k_umis", donors, 1_000_000, inputs
    yield "onek1k_umis, covariates", donors, 1_000_000, inputs | {"adjust": "sex,age,cell_type"}
    folder = data / "onek1k_cd4"
    inputs = {"expression": folder / "CD4_NC.N100.bed.gz"}
    donors = pd.read_csv(inputs["expression"], sep="\t", nrows=0).columns[4:]
    yield "onek1k_cd4", donors, 100_000, inputs
    covariates = {"covariates": folder / "donor_features.all.6PC.tsv", "factors": 10}
    yield "onek1k_cd4, covariates and factors", donors, 100_000, inputs | covariates


def main() -> None:
    options = shared_parser(__doc__).parse_args()
    figure, axes = plt.subplots(figsize=(6, 6))
    print("| Expression | Model | Tests | p < 1e-4 | p < 1e-6 |\n|---|---|---|---|---|")
    calibrated = True
    everything = studies(options.data, options.work, options.seed)
    for name, donors, count, inputs, model in ((*s, m) for s in everything for m in MODELS):
        genotypes = random_genotypes(options.work / "random.bed", donors, count, options.seed + 1)
        results = eqtlnet.map(**inputs | {"genotypes": genotypes}, model=model)
        pvalues = np.sort(results.trans["pvalue"])
        tests = results.record["groups"][0]["n_trans_tests"]
        ratios = {level: (pvalues < level).sum() / tests / level for level in LIMITS}
        calibrated &= all(low <= ratios[level] <= high for level, (low, high) in LIMITS.items())
        print(
            f"| {name} | {model} | {tests:.1e} | "
            + " | ".join(f"{each:.2f}" for each in ratios.values())
            + " |"
        )
        ranks = np.unique(np.geomspace(1, len(pvalues), 300).astype(int))
        axes.plot(
            -np.log10((ranks - 0.5) / tests),
            -np.log10(pvalues[ranks - 1]),
            label=f"{name}, {model}",
        )
    axes.axline((4, 4), slope=1, color="black", linewidth=0.5)
    axes.set(xlabel="expected -log10 p", ylabel="observed -log10 p")
    axes.legend(fontsize="small")
    figure.savefig(options.work / "calibration.png")
    raise SystemExit(not calibrated)


if __name__ == "__main__":
    main()
