"""Reads BGEN files. A variant's second allele is taken as ``alt``."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.genotypes.base import Genotypes
from eqtlnet.io.genotypes.parsed import ParsedGenotypes, VariantRecord
from eqtlnet.io.genotypes.site_filter import MULTIALLELIC
from eqtlnet.io.tables.columns import as_ids
from eqtlnet.io.text_files import text_lines

# Four decimals are finer than the usual 8 bits of a BGEN probability, and they let the dosages be
# stored as int16, in half the memory of float32.
_DOSAGE_DECIMALS = 4


class BgenFile:
    """The ``GenotypeFile`` for BGEN. Ids come from a ``.sample`` file, or else from the header."""

    def __init__(self, path: Path) -> None:
        self.source = str(path)
        self.paths = [path]
        with self._open() as reader:
            n_samples = reader.header.nsamples
            ids = reader.samples if reader.header.has_sample_ids else None
        sample_path = path.with_suffix(".sample")
        if sample_path.exists():
            ids = _read_sample_file(sample_path)
            self.paths.append(sample_path)
        if ids is None or len(ids) != n_samples:
            raise InputError(
                f"{path}: needs {sample_path.name} beside it, with {n_samples:,} samples' ids"
            )
        self.samples = as_ids(ids)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read every biallelic variant's dosages."""
        genotypes = ParsedGenotypes(self.source, scratch)
        records = self._records(samples, genotypes.exclusion_counts)
        genotypes.add_records(records, len(samples), advance, _stack_dosages)
        return genotypes

    def _records(self, samples: Indices, exclusion_counts: Counter[str]) -> Iterator[VariantRecord]:
        """Yield the biallelic variants, and count the others in ``exclusion_counts``."""
        with self._open() as reader:
            for variant in reader:
                alleles = variant.alleles
                if len(alleles) != 2:
                    exclusion_counts[MULTIALLELIC] += 1
                    continue
                ploidy = variant.ploidy
                if ploidy.min() == 2 and ploidy.max() == 2:
                    dosages = variant.alt_dosage
                else:
                    dosages = _mixed_ploidy_dosages(
                        variant.probabilities, ploidy, variant.is_phased
                    )
                variant_id = variant.rsid
                if variant_id in ("", "."):
                    variant_id = variant.varid
                ref, alt = alleles
                yield variant_id, variant.chrom, variant.pos, ref, alt, dosages[samples]

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """Yield a reader, and report any error that arises while it is open as a damaged file."""
        from bgen import BgenReader

        try:
            with BgenReader(self.source, delay_parsing=True) as reader:
                yield reader
        except Exception as error:  # the library's C++ errors arrive as several types
            raise InputError(f"{self.source}: is not a whole BGEN file ({error})") from error


def _read_sample_file(path: Path) -> list[str]:
    """Return the ids in an Oxford ``.sample`` file, which has two header lines.

    If the second column is ``ID_2``, it holds the individual's id and the first holds the family's.
    """
    rows = [line.split() for line in text_lines(path) if line.strip()]
    header = rows[0] if rows else []
    has_family_ids = len(header) > 1 and header[1].upper() == "ID_2"
    id_column = 1 if has_family_ids else 0
    return [row[id_column] for row in rows[2:] if len(row) > id_column]


def _stack_dosages(dosages: Sequence[Array]) -> Array:
    return np.array(dosages).round(_DOSAGE_DECIMALS)


def _mixed_ploidy_dosages(probabilities: Array, ploidy: Indices, is_phased: bool) -> Floats:
    """Return a variant's dosages from 0 to 2, counting a haploid sample's one copy as two.

    The columns of ``probabilities`` (samples, outcomes) depend on the sample:

    - haploid: P(ref), P(alt)
    - diploid and unphased: P(ref/ref), P(ref/alt), P(alt/alt)
    - diploid and phased: P(ref), P(alt) for the first haplotype, and then for the second
    """
    if ploidy.max() > 2:
        raise ValueError("a sample has more than two copies")
    if probabilities.shape[1] > 1:
        dosages = 2 * probabilities[:, 1]
    else:
        dosages = np.full(len(ploidy), np.nan)
    if ploidy.max() == 2:
        if is_phased:
            diploid_dosages = probabilities[:, 1] + probabilities[:, 3]
        else:
            diploid_dosages = probabilities[:, 1] + 2 * probabilities[:, 2]
        dosages = np.where(ploidy == 2, diploid_dosages, dosages)
    return dosages.astype(np.float32)
