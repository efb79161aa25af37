"""The slope of estimated against true effects, by quartile of expression.

python -m validation.effects --data FOLDER_OF_PUBLIC_DATA
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import anndata
import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.io.cohort_files import write_cohort
from eqtlnet.simulation.cohort import Scenario, simulate_cohort


def cohorts(data: Path, work: Path, seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    sizes = {"n_donors": 100, "n_genes": 6000, "egene_share": 1, "n_regulators": 0}
    for name, n_cells, reads in (("Cells", 30_000, 0.3), ("Pseudobulk", 100, 40)):
        scenario = Scenario(**sizes, n_cells=n_cells, reads_per_gene=reads)
        yield name, write_cohort(simulate_cohort(scenario, seed), work / name)
    template = data / "onek1k_umis" / "cells.h5ad"
    sizes = {"n_donors": 100, "n_cells": 20_000, "n_genes": 6000, "n_variants": 20_000}
    mimic = eqtlnet.simulate(
        template, out=work / "mimic", **sizes, egene_share=1, no_qc=True, seed=seed, quiet=True
    )
    yield "Cells that mimic `onek1k_umis`", mimic.inputs


def slopes(inputs: dict[str, Any], model: str) -> pd.Series:
    truth = pd.read_csv(inputs["expression"].with_name("true_eqtls.tsv"), sep="\t")
    cis = eqtlnet.map(**inputs, model=model, cis_only=True, no_qc=True, window=100_000).cis
    found = cis.merge(truth, on=["gene_id", "variant_id"], suffixes=("", "_true"))
    cells = anndata.read_h5ad(inputs["expression"])
    reads = pd.Series(np.ravel(cells.X.sum(axis=0)), cells.var_names)[found["gene_id"]]
    quartiles = found.groupby(pd.qcut(reads.to_numpy(), 4, labels=False))
    return quartiles.apply(lambda own: np.polyfit(own["beta_true"], own["beta"], 1)[0])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Cohort | Model | Lowest | Second | Third | Highest |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as work:
        for name, inputs in cohorts(options.data, Path(work), options.seed):
            for model in ("count", "nb", "linear"):
                found = " | ".join(f"{slope:.2f}" for slope in slopes(inputs, model))
                print(f"| {name} | `{model}` | {found} |", flush=True)
