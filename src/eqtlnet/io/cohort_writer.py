"""Writes a simulated cohort in the formats that users bring: .h5ad, PLINK 1 and tables."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, chunk_slices, round_up
from eqtlnet.io.h5ad_writer import write_h5ad
from eqtlnet.simulation.simulated_cohort import SimulatedCohort

# PLINK 1's magic number, and the flag for a file that is ordered by variant.
_BED_HEADER = bytes([0x6C, 0x1B, 0x01])
# The two bits for 0, 1 and 2 copies of alt, and last, where an index of -1 finds it, for missing.
_BED_CODES = np.array([0b11, 0b10, 0b00, 0b01], np.uint8)
_CALLS_PER_BYTE = 4
_CALLS_PER_BLOCK = 4_000_000


def write_cohort(cohort: SimulatedCohort, folder: Path) -> dict[str, Any]:
    """Write a cohort's inputs and its true effects, and return the inputs as arguments of `map`."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {
        "expression": folder / "cells.h5ad",
        "genotypes": folder / "genotypes.bed",
        "genes": folder / "genes.tsv",
    }
    _write_cells(cohort, paths["expression"])
    write_plink(paths["genotypes"], cohort.variants, cohort.dosages, donors=cohort.donors)
    tables = {
        "genes": cohort.genes,
        "true_eqtls": cohort.true_eqtls,
        "true_interactions": cohort.true_interactions,
        "true_edges": cohort.true_edges,
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    return paths


def write_plink(bed: Path, variants: pd.DataFrame, dosages: Array, *, donors: pd.Index) -> None:
    """Write hard calls (variants, donors) as .bed, .bim and .fam. A negative call is missing."""
    bim = variants.assign(cm=0)[["chrom", "variant_id", "cm", "pos", "alt", "ref"]]
    bim.to_csv(bed.with_suffix(".bim"), sep="\t", header=False, index=False)
    bed.with_suffix(".fam").write_text("".join(f"0\t{donor}\t0\t0\t0\t-9\n" for donor in donors))
    n_donors = len(donors)
    n_padding = round_up(n_donors, _CALLS_PER_BYTE) - n_donors
    with bed.open("wb") as file:
        file.write(_BED_HEADER)
        for block in chunk_slices(len(dosages), _CALLS_PER_BLOCK // n_donors):
            codes = np.pad(_BED_CODES[np.maximum(dosages[block], -1)], [(0, 0), (0, n_padding)])
            packed = codes[:, ::4] | codes[:, 1::4] << 2 | codes[:, 2::4] << 4 | codes[:, 3::4] << 6
            file.write(packed.tobytes())


def _write_cells(cohort: SimulatedCohort, path: Path) -> None:
    """Write the cells' counts as they are drawn, so that they are never all in memory."""
    import anndata

    genes = pd.DataFrame(index=pd.Index(cohort.genes["gene_id"].tolist(), dtype=object))
    write_h5ad(path, anndata.AnnData(obs=cohort.cells, var=genes), cohort.counts())
