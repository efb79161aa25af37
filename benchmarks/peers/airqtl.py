"""The input folder and the command line of airqtl 1.0.1."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

from eqtlnet.simulation.simulated_cohort import SimulatedCohort

LAST_FILE = "dmeta_e.tsv.gz"  # a folder that has this file is complete


def write_folder(
    folder: Path,
    cohort: SimulatedCohort,
    counts: sparse.csr_matrix,
    *,
    cell_covariates: pd.DataFrame | None = None,
    donor_covariates: pd.DataFrame | None = None,
) -> None:
    """Write airqtl's input folder, with cells sorted by donor as its own QC step leaves them.

    ``counts`` is (cells, genes). The two tables are covariates, of which columns of
    floats are continuous and all others discrete.
    """
    folder.mkdir(parents=True, exist_ok=True)
    cell_order = np.argsort(cohort.donor_of_cell, kind="stable")
    _write_table(folder / "dimd.txt.gz", cohort.donors)
    _write_table(folder / "dimc.txt.gz", cohort.cells.index[cell_order])
    _write_table(folder / "dime.txt.gz", cohort.genes["gene_id"])
    _write_table(folder / "dimg.txt.gz", cohort.variants["variant_id"])
    _write_table(folder / "dg.tsv.gz", cohort.dosages)
    _write_table(folder / "dd.tsv.gz", cohort.donor_of_cell[cell_order])
    _write_table(folder / "dgmap.tsv.gz", np.arange(len(cohort.donors)))
    with gzip.open(folder / "de.mtx.gz", "wb", compresslevel=1) as file:
        io.mmwrite(file, counts[cell_order].astype(np.int32))

    _write_covariates(
        folder, "dcc", None if cell_covariates is None else cell_covariates.iloc[cell_order]
    )
    _write_covariates(folder, "dcd", donor_covariates)

    variants = cohort.variants.set_index("variant_id")
    variants = variants.rename(columns={"chrom": "chr", "pos": "start"})
    _write_table(folder / "dmeta_g.tsv.gz", variants[["chr", "start"]], header=True, index=True)
    genes = cohort.genes.set_index("gene_id").rename(columns={"chrom": "chr", "end": "stop"})
    _write_table(folder / LAST_FILE, genes.assign(strand="+"), header=True, index=True)


def command(python: str, folder: Path, out: Path, *flags: object) -> list[str]:
    """Return the words that run airqtl's scan on its input folder."""
    return [python, "-m", "airqtl", "eqtl", "association", *map(str, (*flags, folder, out))]


def _write_covariates(folder: Path, prefix: str, covariates: pd.DataFrame | None) -> None:
    """Write a file of continuous and a file of discrete covariates, even if they are empty."""
    if covariates is None:
        covariates = pd.DataFrame()
    continuous = covariates.select_dtypes("float")
    discrete = covariates.select_dtypes(exclude="float")
    _write_table(folder / f"{prefix}c.tsv.gz", continuous, header=True)
    _write_table(folder / f"{prefix}d.tsv.gz", discrete, header=True)


def _write_table(path: Path, values: object, *, header: bool = False, index: bool = False) -> None:
    """Write anything that makes a DataFrame as a lightly compressed TSV file."""
    compression = {"method": "gzip", "compresslevel": 1}
    pd.DataFrame(values).to_csv(path, sep="\t", compression=compression, header=header, index=index)
