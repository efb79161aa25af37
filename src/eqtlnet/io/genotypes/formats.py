"""Chooses the reader of a genotype file by its name."""

from collections.abc import Sequence
from glob import glob
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError, counted_causes, examples
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.airqtl import airqtl_folder
from eqtlnet.io.columns import TableLike, in_natural_order, require_unique
from eqtlnet.io.genotypes.airqtl import AirqtlGenotypes
from eqtlnet.io.genotypes.bgen import BgenFile
from eqtlnet.io.genotypes.duplicates import duplicate_rows
from eqtlnet.io.genotypes.plink import PlinkFiles, plink_paths
from eqtlnet.io.genotypes.several import SeveralFiles
from eqtlnet.io.genotypes.sites import SiteFilter
from eqtlnet.io.genotypes.source import GenotypeFile, Genotypes
from eqtlnet.io.genotypes.table import GenotypeTable
from eqtlnet.io.genotypes.vcf import VcfFile
from eqtlnet.io.genotypes.views import SomeGenotypes
from eqtlnet.io.text import existing_file

GenotypesLike: TypeAlias = TableLike | Sequence[str | Path]
# What lies beside genotypes, and so is matched by a pattern for them.
_COMPANIONS = ".tbi", ".csi", ".bgi", ".sample", ".log", ".nosex", ".md5"
_DEFAULT_SITES = SiteFilter()


def open_genotypes(genotypes: GenotypesLike, sites: SiteFilter = _DEFAULT_SITES) -> GenotypeFile:
    """Paths may be patterns, such as chr*.vcf.gz."""
    if isinstance(genotypes, pd.DataFrame):
        files: list[GenotypeFile] = [GenotypeTable(genotypes)]
    else:
        given = [genotypes] if isinstance(genotypes, str | Path) else genotypes
        files, taken = [], set[Path]()
        for path in (path for each in given for path in _matching(Path(each).expanduser())):
            if path.resolve() not in taken and not path.name.endswith(_COMPANIONS):
                files.append(_reader(path, sites))
                taken.update(each.resolve() for each in files[-1].paths)
        if not files:
            raise InputError(f"--genotypes: {examples(given)} names no file of genotypes")
    for file in files:
        if len(file.samples) == 0:
            raise InputError(f"{file.source}: has no samples")
        require_unique(file.samples, "sample", file.source)
    return _WithoutDuplicates(files[0] if len(files) == 1 else SeveralFiles(files))


class _WithoutDuplicates:
    """A file whose variants each come once, since copies would share a variant's PIP."""

    def __init__(self, file: GenotypeFile) -> None:
        self._file = file
        self.source, self.samples, self.paths = file.source, file.samples, file.paths

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        genotypes = self._file.load(samples, scratch, advance)
        if genotypes.n_variants == 0:
            causes = counted_causes(genotypes.left_out)
            raise InputError(
                f"{self.source}: has no biallelic variants to use ({causes or 'it is empty'})"
            )
        duplicates = duplicate_rows(genotypes)
        if len(duplicates) == 0:
            return genotypes
        genotypes.left_out["duplicate"] = len(duplicates)
        return SomeGenotypes(genotypes, np.delete(np.arange(genotypes.n_variants), duplicates))


def _matching(path: Path) -> list[Path]:
    if path.exists() or plink_paths(path):
        return [path]
    found = sorted(glob(str(path)), key=in_natural_order)  # noqa: PTH207
    return list(map(Path, found)) or [path]


def _reader(path: Path, sites: SiteFilter) -> GenotypeFile:
    if paths := plink_paths(path):
        return PlinkFiles(*paths, sites)
    if folder := airqtl_folder(path):
        return AirqtlGenotypes(folder)
    name = existing_file(path).name.lower()
    if name.endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")):
        return VcfFile(path, sites)
    return BgenFile(path) if name.endswith(".bgen") else GenotypeTable(path)
