"""Chooses the reader of a genotype file by its name."""

from pathlib import Path

import pandas as pd

from eqtlnet.errors import InputError
from eqtlnet.io.columns import TableLike, require_unique
from eqtlnet.io.genotypes.plink import PlinkFiles, plink_paths
from eqtlnet.io.genotypes.source import GenotypeFile
from eqtlnet.io.genotypes.table import GenotypeTable
from eqtlnet.io.genotypes.vcf import VcfFile
from eqtlnet.io.text import existing_file


def open_genotypes(genotypes: TableLike) -> GenotypeFile:
    file = _reader(genotypes)
    if len(file.samples) == 0:
        raise InputError(f"{file.source}: has no samples")
    require_unique(file.samples, "sample", file.source)
    return file


def _reader(genotypes: TableLike) -> GenotypeFile:
    if isinstance(genotypes, pd.DataFrame):
        return GenotypeTable(genotypes)
    if paths := plink_paths(Path(genotypes).expanduser()):
        return PlinkFiles(*paths)
    path = existing_file(genotypes)
    if path.name.lower().endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")):
        return VcfFile(path)
    if path.suffix.lower() == ".bgen":
        raise InputError(f"{path}: BGEN is not read; convert it with plink2 --make-pgen")
    return GenotypeTable(path)
