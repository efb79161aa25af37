"""The genotypes of airqtl's input folder."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.airqtl import number_rows, read_labels, read_places, read_positions
from eqtlnet.io.columns import as_ids, find_column, positions, require_column, require_unique
from eqtlnet.io.genotypes.source import Genotypes, StoredGenotypes
from eqtlnet.io.text import existing_file

_FILES = "dg.tsv.gz", "dimd.txt.gz", "dimg.txt.gz", "dgmap.tsv.gz", "dmeta_g.tsv.gz"


class AirqtlGenotypes:
    def __init__(self, folder: Path) -> None:
        self.source, self.paths = str(folder), [existing_file(folder / name) for name in _FILES]
        self._folder, self.samples = folder, read_labels(folder, "dimd")

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """A variant with no position is on the chromosome 0, and so in trans to every gene."""
        ids, source = read_labels(self._folder, "dimg"), str(self.paths[-1])
        table = read_positions(self._folder, "dmeta_g", "variant_id")
        require_unique(listed := as_ids(table.iloc[:, 0]), "variant", source)
        table = table.set_axis(listed).reindex(ids)
        chrom, start = (
            table.iloc[:, require_column(table.columns, k, source)] for k in ("chrom", "start")
        )
        places = [find_column(table.columns, name) for name in ("ref", "alt")]
        alleles = [["."] * len(ids) if k is None else table.iloc[:, k].fillna(".") for k in places]
        variant_id, chrom, ref, alt = (
            pa.array(as_ids(each), pa.string()) for each in (ids, chrom.fillna("0"), *alleles)
        )
        genotypes, done = StoredGenotypes(self.source, scratch), 0
        genotypes.add_labels(variant_id, chrom, positions(start, source).clip(0), [ref, alt])
        columns = read_places(self._folder, "dgmap", len(self.samples), 10**9)[samples]
        misfit = InputError(f"{self.paths[0]}: must have {len(ids):,} rows, and dgmap's columns")
        for rows in number_rows(self.paths[0]):
            if done + len(rows) > len(ids) or rows.shape[1] <= columns.max():
                raise misfit
            calls = rows[:, columns]
            genotypes.add_dosages(np.where(calls == -1, np.nan, calls), variant_id[done:])
            done += len(rows)
            advance(len(rows))
        if done != len(ids):
            raise misfit
        return genotypes
