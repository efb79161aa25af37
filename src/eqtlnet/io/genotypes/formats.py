"""Chooses the reader of a genotype file by its name."""

from collections.abc import Sequence
from glob import glob
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from eqtlnet.errors import InputError, examples
from eqtlnet.io.airqtl import airqtl_folder
from eqtlnet.io.columns import TableLike, in_natural_order, require_unique
from eqtlnet.io.genotypes.airqtl import AirqtlGenotypes
from eqtlnet.io.genotypes.bgen import BgenFile
from eqtlnet.io.genotypes.plink import PlinkFiles, plink_paths
from eqtlnet.io.genotypes.several import SeveralFiles
from eqtlnet.io.genotypes.source import GenotypeFile
from eqtlnet.io.genotypes.table import GenotypeTable
from eqtlnet.io.genotypes.vcf import VcfFile
from eqtlnet.io.text import existing_file

GenotypesLike: TypeAlias = TableLike | Sequence[str | Path]
# What lies beside genotypes, and so is matched by a pattern for them.
_COMPANIONS = ".tbi", ".csi", ".bgi", ".sample", ".log", ".nosex", ".md5"


def open_genotypes(genotypes: GenotypesLike) -> GenotypeFile:
    """Paths may be patterns, such as chr*.vcf.gz."""
    if isinstance(genotypes, pd.DataFrame):
        files: list[GenotypeFile] = [GenotypeTable(genotypes)]
    else:
        given = [genotypes] if isinstance(genotypes, str | Path) else genotypes
        files, taken = [], set[Path]()
        for path in (path for each in given for path in _matching(Path(each).expanduser())):
            if path.resolve() not in taken and not path.name.endswith(_COMPANIONS):
                files.append(_reader(path))
                taken.update(each.resolve() for each in files[-1].paths)
        if not files:
            raise InputError(f"--genotypes: {examples(given)} names no file of genotypes")
    for file in files:
        if len(file.samples) == 0:
            raise InputError(f"{file.source}: has no samples")
        require_unique(file.samples, "sample", file.source)
    return files[0] if len(files) == 1 else SeveralFiles(files)


def _matching(path: Path) -> list[Path]:
    if path.exists() or plink_paths(path):
        return [path]
    found = sorted(glob(str(path)), key=in_natural_order)  # noqa: PTH207
    return list(map(Path, found)) or [path]


def _reader(path: Path) -> GenotypeFile:
    if paths := plink_paths(path):
        return PlinkFiles(*paths)
    if folder := airqtl_folder(path):
        return AirqtlGenotypes(folder)
    name = existing_file(path).name.lower()
    if name.endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")):
        return VcfFile(path)
    return BgenFile(path) if name.endswith(".bgen") else GenotypeTable(path)
