"""Reads VCF and BCF, using a donor's dosage (DS) where there is one and otherwise the call (GT)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from eqtlnet.arrays import Array, Floats, Indices
from eqtlnet.errors import InputError
from eqtlnet.execute.progress import Advance
from eqtlnet.execute.scratch import Scratch
from eqtlnet.io.chromosomes import is_autosome, is_x
from eqtlnet.io.genotypes.base import MISSING_CALL, Genotypes
from eqtlnet.io.genotypes.parsed import ParsedGenotypes, VariantRecord
from eqtlnet.io.genotypes.ploidy import MAX_HAPLOID_DOSAGE, double_haploid_dosages
from eqtlnet.io.genotypes.site_filter import (
    FAILED_FILTER,
    MULTIALLELIC,
    POORLY_IMPUTED,
    R2_KEYS,
    SiteFilter,
)

_CYVCF2_MISSING_CALL = 3  # in ``gt_types``, when the reader is opened with ``gts012``
_CYVCF2_PADDING = -2  # fills up a call that has fewer alleles than the record's other calls
# The first bytes of a BGZF file, and the empty block that ends it (SAM specification, section 4.1).
_BGZF_MAGIC = bytes.fromhex("1f8b0804")
_BGZF_END_MARKER = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")


class _MixedPloidyDosages(NamedTuple):
    """A record's dosages on a chromosome where donors may be haploid. Arrays are (samples,)."""

    dosages: Floats  # DS as it is in the file
    calls: Floats  # GT as 0, 1 or 2, and NaN where there is no call
    ploidy: Floats  # the number of alleles in GT, and NaN where GT does not tell


class VcfFile:
    """The ``GenotypeFile`` for VCF and BCF. It needs no index."""

    def __init__(self, path: Path, site_filter: SiteFilter) -> None:
        self._site_filter = site_filter
        self.source = str(path)
        self.paths = [path]
        _refuse_truncated_bgzf(path)
        self.samples = pd.Index(self._open().samples, dtype=object)

    def load(self, samples: Indices, scratch: Scratch, advance: Advance) -> Genotypes:
        """Read the biallelic sites that pass the filter, with every dosage from 0 to 2."""
        genotypes = ParsedGenotypes(self.source, scratch)
        parser = _RecordParser(self.source, self._site_filter, genotypes.exclusion_counts)
        records = parser.parse(self._open(self.samples[samples].tolist()))
        genotypes.add_records(records, len(samples), advance, _stack_dosages)
        if parser.has_x_dosages:
            return double_haploid_dosages(genotypes, require_ploidy=not parser.has_x_calls)
        return genotypes

    def _open(self, sample_ids: list[str] | None = None) -> Any:
        """Return a cyvcf2 reader of these samples, or by default of all samples."""
        from cyvcf2 import VCF
        from cyvcf2.cyvcf2 import set_htslib_log_level

        set_htslib_log_level(0)
        try:
            reader = VCF(self.source, gts012=True, strict_gt=True)
            n_file_samples = len(reader.samples)  # this decodes the ids, which can fail too
        except Exception as error:  # cyvcf2 raises plain Exception
            raise InputError(f"{self.source}: has no valid VCF header") from error
        if sample_ids is not None and len(sample_ids) < n_file_samples:
            for name in sample_ids:
                # htslib takes a comma-separated list, which a leading ^ turns into an exclusion.
                if "," in name or name.startswith("^"):
                    raise InputError(
                        f"{self.source}: htslib cannot select the sample {name!r}; rename it"
                    )
            reader.set_samples(sample_ids)
        return reader


def _refuse_truncated_bgzf(path: Path) -> None:
    """Look for BGZF's end marker, since a file cut between blocks decompresses without error."""
    with path.open("rb") as file:
        if file.read(len(_BGZF_MAGIC)) != _BGZF_MAGIC:
            return
        file.seek(max(0, path.stat().st_size - len(_BGZF_END_MARKER)))
        if file.read() != _BGZF_END_MARKER:
            raise InputError(f"{path}: is truncated; bgzip's end marker is missing")


class _RecordParser:
    """Turns cyvcf2's records into ``VariantRecord``s, and counts the records that it excludes.

    Attributes
    ----------
    has_x_dosages
        Whether any record on X so far has had DS.
    has_x_calls
        Whether any of those records has had GT too, which gives the donors' ploidy.
    """

    def __init__(
        self, source: str, site_filter: SiteFilter, exclusion_counts: Counter[str]
    ) -> None:
        self._source = source
        self._site_filter = site_filter
        self._exclusion_counts = exclusion_counts
        self._may_be_haploid_by_chromosome: dict[str, bool] = {}
        self.has_x_dosages = False
        self.has_x_calls = False

    def parse(self, reader: Any) -> Iterator[VariantRecord]:
        """Yield the biallelic records that pass the site filter."""
        record = None
        try:
            for record in reader:
                if not record.FORMAT:  # cyvcf2 would crash on a line that ends before its alleles
                    raise InputError(f"{self._source}: the line at {record.POS} is cut short")
                alts = record.ALT
                reason = MULTIALLELIC if len(alts) > 1 else self._quality_failure(record)
                if reason is not None:
                    self._exclusion_counts[reason] += 1
                    continue
                variant_id = record.ID or "."
                alt = alts[0] if alts else "."
                yield variant_id, record.CHROM, record.POS, record.REF, alt, self._dosages(record)
        except InputError:
            raise
        except Exception as error:  # cyvcf2 raises plain Exception
            if record is None:
                culprit = "first record"
            else:
                culprit = f"record after {record.CHROM}:{record.POS}"
            raise InputError(f"{self._source}: the {culprit} is malformed or cut short") from error

    def _quality_failure(self, record: Any) -> str | None:
        """Return the reason for which FILTER or INFO excludes a record, or None if neither does."""
        filters = record.FILTER
        if filters and self._site_filter.fails_filter(filters.split(";")):
            return FAILED_FILTER
        for key in R2_KEYS:
            r2 = record.INFO.get(key)
            if r2 is not None:
                # A key that the header does not declare comes as text, which may be no number.
                with suppress(ValueError, TypeError):
                    is_poorly_imputed = self._site_filter.is_poorly_imputed(float(r2))
                    return POORLY_IMPUTED if is_poorly_imputed else None
        return None

    def _dosages(self, record: Any) -> Array | _MixedPloidyDosages:
        """Return a record's genotypes in one of the three forms that ``_stack_dosages`` takes."""
        format_keys = record.FORMAT
        has_calls = "GT" in format_keys
        if "DS" not in format_keys:
            if not has_calls:
                raise InputError(
                    f"{self._source}: {record.CHROM}:{record.POS} has neither GT nor DS"
                )
            return record.gt_types.astype(np.int8)
        dosages = record.format("DS")
        if dosages.dtype.kind != "f":
            raise InputError(f"{self._source}: its header must declare DS with Type=Float")
        dosages = dosages[:, 0].copy()
        if self._may_be_haploid(record):
            is_on_x = is_x(record.CHROM)
            self.has_x_dosages |= is_on_x
            self.has_x_calls |= is_on_x and has_calls
            if has_calls:
                return _MixedPloidyDosages(dosages, _calls(record), _ploidy(record))
            all_missing = np.full(len(dosages), np.nan)
            return _MixedPloidyDosages(dosages, calls=all_missing, ploidy=all_missing)
        if has_calls:
            is_missing = np.isnan(dosages)
            if is_missing.any():
                dosages[is_missing] = _calls(record)[is_missing]
        return dosages

    def _may_be_haploid(self, record: Any) -> bool:
        """Tell whether some donors may have one copy of the record's chromosome.

        An autosome is judged by its first record with DS. That is enough for haploid organisms, as
        in a yeast cross, where every record is haploid.
        """
        chromosome = record.CHROM
        by_chromosome = self._may_be_haploid_by_chromosome
        if chromosome not in by_chromosome:
            has_haploid_call = "GT" in record.FORMAT and bool((_ploidy(record) == 1).any())
            by_chromosome[chromosome] = has_haploid_call or not is_autosome(chromosome)
        return by_chromosome[chromosome]


def _calls(record: Any) -> Floats:
    """Return each donor's GT as 0, 1 or 2, or NaN. A haploid call is 0 or 2."""
    codes = record.gt_types
    return np.where(codes == _CYVCF2_MISSING_CALL, np.nan, codes)


def _ploidy(record: Any) -> Floats:
    """Return the number of alleles in each GT, or NaN for a lone ".", which fits any ploidy."""
    alleles = record.genotype.array()[:, :-1]  # the last column is the phase
    n_alleles = (alleles != _CYVCF2_PADDING).sum(axis=1)
    is_lone_dot = (n_alleles <= 1) & (alleles[:, 0] < 0)
    return np.where(is_lone_dot, np.nan, n_alleles)


def _stack_dosages(records: Sequence[Array | _MixedPloidyDosages]) -> Array:
    """Stack records' genotypes into a matrix (variants, samples) of dosages from 0 to 2.

    A record comes as int8 calls in cyvcf2's coding, as float dosages of diploid donors, or as
    ``_MixedPloidyDosages``.
    """
    mixed = [record for record in records if isinstance(record, _MixedPloidyDosages)]
    rescaled = iter(_to_diploid_scale(mixed) if mixed else ())
    rows = [
        next(rescaled) if isinstance(record, _MixedPloidyDosages) else record for record in records
    ]
    dosages = np.array(rows)
    has_only_calls = np.array([row.dtype == np.int8 for row in rows])
    dosages[has_only_calls[:, None] & (dosages == _CYVCF2_MISSING_CALL)] = MISSING_CALL
    return dosages


def _to_diploid_scale(records: list[_MixedPloidyDosages]) -> Floats:
    """Return dosages (variants, samples) in which one copy counts as two, as it does in calls.

    A donor with no call takes its ploidy from the previous record that has one, or else from the
    next. A missing dosage is replaced by the call.
    """
    dosages = np.array([record.dosages for record in records])
    calls = np.array([record.calls for record in records])
    ploidy = np.array([record.ploidy for record in records])
    # htslib's missing value is a signalling NaN, which would warn in arithmetic. NumPy's is quiet.
    dosages[np.isnan(dosages)] = np.nan
    is_already_doubled = (dosages[ploidy == 1] > MAX_HAPLOID_DOSAGE).any()
    if not is_already_doubled:
        ploidy = pd.DataFrame(ploidy).ffill().bfill().to_numpy()
        dosages[(ploidy == 1) & (dosages <= MAX_HAPLOID_DOSAGE)] *= 2
    return np.where(np.isnan(dosages), calls, dosages).astype(np.float32)
