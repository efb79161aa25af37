"""Measures bias: the slope of estimated against true effects, by quartile of expression.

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
from eqtlnet.io.cohort_writer import write_cohort
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from validation.markdown import print_header, print_row


def _cohorts(data: Path, work: Path, seed: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the names and input files of cohorts in which every gene has an eQTL."""
    for name, n_cells, reads_per_gene in (("Cells", 30_000, 0.3), ("Pseudobulk", 100, 40)):
        scenario = Scenario(
            n_donors=100,
            n_cells=n_cells,
            n_genes=6000,
            egene_share=1,
            n_regulators=0,
            reads_per_gene=reads_per_gene,
        )
        yield name, write_cohort(simulate_cohort(scenario, seed), work / name)

    simulation = eqtlnet.simulate(
        data / "onek1k_umis" / "cells.h5ad",
        out=work / "mimic",
        n_donors=100,
        n_cells=20_000,
        n_genes=6000,
        n_variants=20_000,
        egene_share=1,
        no_qc=True,
        seed=seed,
        quiet=True,
    )
    yield "Cells that mimic `onek1k_umis`", simulation.inputs


def _slopes_by_quartile(inputs: dict[str, Any], model: str) -> pd.Series:
    """Regress the causal variants' estimates on their true effects, by quartile of gene counts."""
    true_eqtls = pd.read_csv(inputs["expression"].with_name("true_eqtls.tsv"), sep="\t")
    cis = eqtlnet.map(**inputs, model=model, cis_only=True, no_qc=True, window=100_000).cis
    eqtls = cis.merge(true_eqtls, on=["gene_id", "variant_id"], suffixes=("", "_true"))
    cells = anndata.read_h5ad(inputs["expression"])
    gene_totals = pd.Series(np.ravel(cells.X.sum(axis=0)), cells.var_names)
    quartiles = pd.qcut(gene_totals[eqtls["gene_id"]].to_numpy(), 4, labels=False)
    return eqtls.groupby(quartiles).apply(_slope)


def _slope(eqtls: pd.DataFrame) -> float:
    return np.polyfit(eqtls["beta_true"], eqtls["beta"], 1)[0]


def main() -> None:
    """Print the slopes of every model on every cohort."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print_header("Cohort", "Model", "Lowest", "Second", "Third", "Highest")
    with tempfile.TemporaryDirectory() as work:
        for name, inputs in _cohorts(options.data, Path(work), options.seed):
            for model in ("count", "nb", "linear"):
                slopes = _slopes_by_quartile(inputs, model)
                print_row(name, f"`{model}`", *(f"{slope:.2f}" for slope in slopes))


if __name__ == "__main__":
    main()
