"""Checks the far tail of the null distribution on random genotypes, and draws a QQ plot.

The figure is the fraction of trans p-values under a level, divided by that level.

python -m validation.calibration --data FOLDER_OF_PUBLIC_DATA
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import anndata
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import eqtlnet
from eqtlnet.arrays import Floats
from eqtlnet.io.cohort_writer import write_cohort, write_plink
from eqtlnet.simulation.genotypes import simulate_dosages
from eqtlnet.simulation.scenario import Scenario, simulate_cohort
from validation.markdown import print_header, print_row
from validation.options import shared_parser

_MODELS = ("count", "linear")
# At each level, the least and greatest ratio of observed to expected p-values that passes. The
# ranges are chosen by judgement; the second is wider, since fewer p-values reach that level.
_TOLERATED_RATIOS = {1e-4: (0.7, 1.3), 1e-6: (0.5, 1.6)}


class NullDataset(NamedTuple):
    """Expression to test against random genotypes."""

    name: str
    donors: pd.Index
    n_variants: int  # how many random variants to test
    map_arguments: dict[str, Any]


def write_random_genotypes(bed: Path, donors: pd.Index, n_variants: int, seed: int) -> Path:
    """Write independent variants on 22 chromosomes, with MAFs uniform from 0.05 to 0.5."""
    rng = np.random.default_rng(seed)
    one_ancestry = np.zeros(len(donors), int)
    dosages = simulate_dosages(n_variants, one_ancestry, ld_length=1, fst=0, rng=rng)
    indices = np.arange(n_variants)
    chromosomes = 1 + indices * 22 // n_variants
    variants = pd.DataFrame({"variant_id": indices, "chrom": chromosomes, "pos": indices})
    write_plink(bed, variants.assign(ref="A", alt="G"), dosages, donors=donors)
    return bed


def _datasets(data: Path, work: Path, seed: int) -> Iterator[NullDataset]:
    """Yield simulated cells, real cells and real pseudobulk. Each may overwrite the one before."""
    for n_donors, n_cells in ((40, 20_000), (100, 50_000), (1000, 100_000)):
        cohort = simulate_cohort(Scenario(n_donors=n_donors, n_cells=n_cells), seed)
        inputs = write_cohort(cohort, work / "cohort")
        yield NullDataset(f"simulated, {n_donors} donors", cohort.donors, 1_000_000, inputs)

    cells = anndata.read_h5ad(data / "onek1k_umis" / "cells.h5ad")
    donors = cells.obs["donor"].cat.categories
    # The genes lie far from every random variant, so that all pairs are trans.
    genes = pd.DataFrame({"gene_id": cells.var_names, "chrom": 1, "start": 10**8})
    inputs = {"expression": cells, "genes": genes, "no_qc": True}
    yield NullDataset("onek1k_umis", donors, 1_000_000, inputs)
    adjusted = inputs | {"adjust": "sex,age,cell_type"}
    yield NullDataset("onek1k_umis, covariates", donors, 1_000_000, adjusted)

    folder = data / "onek1k_cd4"
    inputs = {"expression": folder / "CD4_NC.N100.bed.gz"}
    donors = pd.read_csv(inputs["expression"], sep="\t", nrows=0).columns[4:]
    yield NullDataset("onek1k_cd4", donors, 100_000, inputs)
    adjusted = inputs | {"covariates": folder / "donor_features.all.6PC.tsv", "factors": 10}
    yield NullDataset("onek1k_cd4, covariates and factors", donors, 100_000, adjusted)


def _null_pvalues(dataset: NullDataset, model: str, work: Path, seed: int) -> tuple[Floats, int]:
    """Return the sorted trans p-values that a scan keeps, and the number of tests that it made."""
    genotypes = write_random_genotypes(
        work / "random.bed", dataset.donors, dataset.n_variants, seed
    )
    results = eqtlnet.map(**dataset.map_arguments | {"genotypes": genotypes}, model=model)
    return np.sort(results.trans["pvalue"]), results.record["groups"][0]["n_trans_tests"]


def _plot_tail(axes: plt.Axes, pvalues: Floats, n_tests: int, label: str) -> None:
    """Draw a QQ curve through some of the smallest p-values, which are sorted."""
    ranks = np.unique(np.geomspace(1, len(pvalues), 300).astype(int))
    expected = -np.log10((ranks - 0.5) / n_tests)
    observed = -np.log10(pvalues[ranks - 1])
    axes.plot(expected, observed, label=label)


def main() -> None:
    """Print the table, save calibration.png, and fail if any ratio is out of range."""
    options = shared_parser(__doc__).parse_args()
    figure, axes = plt.subplots(figsize=(6, 6))
    print_header("Expression", "Model", "Tests", "p < 1e-4", "p < 1e-6")
    is_calibrated = True
    for dataset in _datasets(options.data, options.work, options.seed):
        for model in _MODELS:
            pvalues, n_tests = _null_pvalues(dataset, model, options.work, options.seed + 1)
            ratios = []
            for level, (lowest, highest) in _TOLERATED_RATIOS.items():
                ratio = (pvalues < level).sum() / n_tests / level
                if not lowest <= ratio <= highest:
                    is_calibrated = False
                ratios.append(f"{ratio:.2f}")
            print_row(dataset.name, model, f"{n_tests:.1e}", *ratios)
            _plot_tail(axes, pvalues, n_tests, label=f"{dataset.name}, {model}")
    axes.axline((4, 4), slope=1, color="black", linewidth=0.5)
    axes.set(xlabel="expected -log10 p", ylabel="observed -log10 p")
    axes.legend(fontsize="small")
    figure.savefig(options.work / "calibration.png")
    raise SystemExit(0 if is_calibrated else 1)


if __name__ == "__main__":
    main()
