"""BGEN, whose second allele is taken as alt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.columns import as_ids
from eqtlnet.io.genotypes.sites import MULTIALLELIC
from eqtlnet.io.genotypes.source import Genotypes, Row, StoredGenotypes
from eqtlnet.io.text import text_lines

_DECIMALS = 4  # finer than the usual 8 bits of a probability, and half the memory of a float


class BgenFile:
    def __init__(self, path: Path) -> None:
        self.source, self.paths, listed = str(path), [path], path.with_suffix(".sample")
        with self._opened() as file:
            count, has_ids = file.header.nsamples, file.header.has_sample_ids
            ids = file.samples if has_ids else None
        if listed.exists():  # two lines of header, and then a family's id and the person's
            rows = [line.split() for line in text_lines(listed) if line.strip()]
            place = int(bool(rows) and [k.upper() for k in rows[0][1:2]] == ["ID_2"])
            ids = [row[place] for row in rows[2:] if len(row) > place]
            self.paths.append(listed)
        if ids is None or len(ids) != count:
            raise InputError(f"{path}: needs {listed.name} beside it, with {count:,} samples' ids")
        self.samples = as_ids(ids)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = StoredGenotypes(self.source, scratch)
        genotypes.add_rows(self._rows(samples, genotypes), len(samples), advance, _rounded)
        return genotypes

    def _rows(self, samples: Indices, genotypes: Genotypes) -> Iterator[Row]:
        with self._opened() as file:
            for variant in file:
                if len(alleles := variant.alleles) != 2:
                    genotypes.left_out[MULTIALLELIC] += 1
                    continue
                if (ploidy := variant.ploidy).min() == 2 == ploidy.max():
                    dosages = variant.alt_dosage
                else:
                    dosages = _with_haploids(variant.probabilities, ploidy, variant.is_phased)
                name = variant.rsid if variant.rsid not in ("", ".") else variant.varid
                yield name, variant.chrom, variant.pos, *alleles, dosages[samples]

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        from bgen import BgenReader

        try:
            with BgenReader(self.source, delay_parsing=True) as file:
                yield file
        except Exception as error:  # C++ errors come as several kinds
            raise InputError(f"{self.source}: is not a whole BGEN file ({error})") from error


def _rounded(rows: Sequence[Array]) -> Array:
    return np.array(rows).round(_DECIMALS)


def _with_haploids(chances: Any, ploidy: Indices, is_phased: bool) -> Any:
    """One copy counts as two."""
    if ploidy.max() > 2:
        raise ValueError("a sample has more than two copies")
    dosages = 2 * chances[:, 1] if chances.shape[1] > 1 else np.full(len(ploidy), np.nan)
    if ploidy.max() == 2:
        both = chances[:, 1] + (chances[:, 3] if is_phased else 2 * chances[:, 2])
        dosages = np.where(ploidy == 2, both, dosages)
    return dosages.astype(np.float32)
