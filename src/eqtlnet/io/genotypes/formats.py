"""Opens genotypes, choosing the reader for each file by the file's name."""

from collections.abc import Sequence
from glob import glob
from pathlib import Path

import numpy as np
import pandas as pd

from eqtlnet.arrays import Indices
from eqtlnet.errors import InputError, format_exclusion_counts, quote_examples
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.input_types import GenotypesLike
from eqtlnet.io.airqtl import find_airqtl_folder
from eqtlnet.io.genotypes.airqtl import AirqtlGenotypeFiles
from eqtlnet.io.genotypes.base import GenotypeFile, Genotypes
from eqtlnet.io.genotypes.bgen import BgenFile
from eqtlnet.io.genotypes.duplicates import find_duplicates
from eqtlnet.io.genotypes.multi_file import MultiFile
from eqtlnet.io.genotypes.plink import PlinkFiles, find_plink_paths
from eqtlnet.io.genotypes.site_filter import SiteFilter
from eqtlnet.io.genotypes.table import GenotypeTable
from eqtlnet.io.genotypes.vcf import VcfFile
from eqtlnet.io.genotypes.views import GenotypeSubset
from eqtlnet.io.tables.columns import natural_sort_key, require_unique
from eqtlnet.io.text_files import existing_file

# Indexes and other files that lie beside genotypes, so that a pattern such as chr* matches them.
_SIDECAR_SUFFIXES = (".tbi", ".csi", ".bgi", ".sample", ".log", ".nosex", ".md5")
_VCF_SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")
_DEFAULT_SITE_FILTER = SiteFilter()


def open_genotypes(
    genotypes: GenotypesLike, site_filter: SiteFilter = _DEFAULT_SITE_FILTER
) -> GenotypeFile:
    """Open a data frame, a path or a list of paths as one input, reading only the headers.

    A path may be a pattern, such as ``chr*.vcf.gz``. ``site_filter`` applies to the formats that
    record a site's quality, which are VCF, BCF and PLINK 2.
    """
    files: list[GenotypeFile]
    if isinstance(genotypes, pd.DataFrame):
        files = [GenotypeTable(genotypes)]
    elif isinstance(genotypes, str | Path):
        files = _open_files([genotypes], site_filter)
    else:
        files = _open_files(genotypes, site_filter)
    for file in files:
        if len(file.samples) == 0:
            raise InputError(f"{file.source}: has no samples")
        require_unique(file.samples, "sample", file.source)
    return _DeduplicatedFile(files[0] if len(files) == 1 else MultiFile(files))


class _DeduplicatedFile:
    """A ``GenotypeFile`` that drops duplicate variants, which would split a variant's PIP."""

    def __init__(self, file: GenotypeFile) -> None:
        self._file = file
        self.source = file.source
        self.samples = file.samples
        self.paths = file.paths

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the file's distinct variants, and refuse a file that has no variant to use."""
        genotypes = self._file.load(samples, scratch, advance)
        if genotypes.n_variants == 0:
            reasons = format_exclusion_counts(genotypes.exclusion_counts) or "it is empty"
            raise InputError(f"{self.source}: has no biallelic variants to use ({reasons})")
        duplicates = find_duplicates(genotypes)
        if len(duplicates) == 0:
            return genotypes
        genotypes.exclusion_counts["duplicate"] = len(duplicates)
        return GenotypeSubset(genotypes, np.delete(np.arange(genotypes.n_variants), duplicates))


def _open_files(patterns: Sequence[str | Path], site_filter: SiteFilter) -> list[GenotypeFile]:
    """Open what the patterns match. A PLINK fileset is opened once, though three files match."""
    files: list[GenotypeFile] = []
    opened_paths: set[Path] = set()
    for pattern in patterns:
        for path in _expand_pattern(Path(pattern).expanduser()):
            if path.resolve() in opened_paths or path.name.endswith(_SIDECAR_SUFFIXES):
                continue
            file = _open_file(path, site_filter)
            files.append(file)
            opened_paths.update(member.resolve() for member in file.paths)
    if not files:
        raise InputError(f"--genotypes: {quote_examples(patterns)} names no file of genotypes")
    return files


def _expand_pattern(pattern: Path) -> list[Path]:
    """Return the paths that a pattern matches, with chr2 before chr10.

    A pattern that matches nothing is returned as it is, so that opening it reports a missing file.
    """
    if pattern.exists() or find_plink_paths(pattern) is not None:
        return [pattern]
    matches = sorted(glob(str(pattern)), key=natural_sort_key)  # noqa: PTH207
    if not matches:
        return [pattern]
    return [Path(match) for match in matches]


def _open_file(path: Path, site_filter: SiteFilter) -> GenotypeFile:
    """Open one file, PLINK prefix or airqtl folder. A file of no known format is a table."""
    plink_paths = find_plink_paths(path)
    if plink_paths is not None:
        return PlinkFiles(plink_paths, site_filter)
    folder = find_airqtl_folder(path)
    if folder is not None:
        return AirqtlGenotypeFiles(folder)
    name = existing_file(path).name.lower()
    if name.endswith(_VCF_SUFFIXES):
        return VcfFile(path, site_filter)
    if name.endswith(".bgen"):
        return BgenFile(path)
    return GenotypeTable(path)
