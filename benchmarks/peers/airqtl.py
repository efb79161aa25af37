"""airqtl 1.0.1."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import io, sparse

from eqtlnet.simulation.record import Cohort


def write_folder(
    folder: Path,
    cohort: Cohort,
    counts: sparse.csr_matrix,
    *,
    by_cell: pd.DataFrame | None = None,
    by_donor: pd.DataFrame | None = None,
) -> None:
    """Write airqtl's input folder, with cells sorted by donor as its own QC step leaves them."""
    folder.mkdir(parents=True, exist_ok=True)
    order = np.argsort(cohort.donor_of_cell, kind="stable")
    genes, variants = cohort.genes, cohort.variants
    fast = {"method": "gzip", "compresslevel": 1}

    def save(name: str, values: object, **layout: bool) -> None:
        layout = {"header": False, "index": False} | layout
        pd.DataFrame(values).to_csv(folder / name, sep="\t", compression=fast, **layout)

    save("dimd.txt.gz", cohort.donors)
    save("dimc.txt.gz", cohort.cells.index[order])
    save("dime.txt.gz", genes["gene_id"])
    save("dimg.txt.gz", variants["variant_id"])
    save("dg.tsv.gz", cohort.dosages)
    save("dd.tsv.gz", cohort.donor_of_cell[order])
    save("dgmap.tsv.gz", np.arange(len(cohort.donors)))
    with gzip.open(folder / "de.mtx.gz", "wb", compresslevel=1) as file:
        io.mmwrite(file, counts[order].astype(np.int32))
    by_cell = pd.DataFrame() if by_cell is None else by_cell.iloc[order]
    for level, table in (("c", by_cell), ("d", pd.DataFrame() if by_donor is None else by_donor)):
        save(f"dc{level}c.tsv.gz", table.select_dtypes("float"), header=True)
        save(f"dc{level}d.tsv.gz", table.select_dtypes(exclude="float"), header=True)
    places = variants.set_index("variant_id").rename(columns={"chrom": "chr", "pos": "start"})
    save("dmeta_g.tsv.gz", places[["chr", "start"]], header=True, index=True)
    places = genes.set_index("gene_id").rename(columns={"chrom": "chr", "end": "stop"})
    save("dmeta_e.tsv.gz", places.assign(strand="+"), header=True, index=True)


def command(python: str, folder: Path, out: Path, *options: object) -> list[str]:
    return [python, "-m", "airqtl", "eqtl", "association", *map(str, (*options, folder, out))]
